//! The fields of the policy form.

use leptos::prelude::*;
use purser_domain::{
    money::Currency,
    policy::{Ceilings, Mode, OverLimit, Payees, Policy},
};

use super::PROTOCOLS;
use crate::ui::{Card, Choice, Group, TextField, amount_text, last_day_text};

pub fn spending_and_limits(policy: Policy, ceilings: &Ceilings, currency: Currency) -> AnyView {
    let ceilings = format!(
        "Whatever you set, this server allows at most {} a payment, and {} in 24 hours across all your agents.",
        currency.show(ceilings.per_payment),
        currency.show(ceilings.per_day)
    );
    let Policy {
        spending, mode, per_payment, per_day, per_month, ask_above, ask_new_payee, over_limit, ..
    } = policy;
    view! {
        <Card>
            <Choice name="spending" checked=spending label="Allow spending" hint="While this is off, every request is refused." />
        </Card>
        <Group legend=format!("Limits, in {}", currency.code())>
            <div class="flex gap-3">
                <TextField name="per_payment" label="Per payment" inputmode="decimal" value=amount_text(per_payment) />
                <TextField name="per_day" label="Per 24 hours" inputmode="decimal" value=amount_text(per_day) />
                <TextField name="per_month" label="Per 30 days" inputmode="decimal" value=amount_text(per_month) />
            </div>
            <p class="text-xs text-muted">{ceilings}</p>
            <Choice name="ask_over_limit" checked=over_limit == OverLimit::Ask label="Over a limit, ask me" hint="Otherwise the request is refused." />
        </Group>
        <Group legend="Approval">
            <Choice kind="radio" name="mode" value="always_ask" checked=mode == Mode::AlwaysAsk label="Ask me before every payment" />
            <Choice kind="radio" name="mode" value="autonomous" checked=mode == Mode::Autonomous label="Pay without asking, within the limits" />
            <div class="flex flex-col gap-3 border-l-2 border-line pl-4 ml-2">
                <TextField name="ask_above" label="But ask above" inputmode="decimal" placeholder="No threshold" value=ask_above.map(amount_text).unwrap_or_default() />
                <Choice name="ask_new_payee" checked=ask_new_payee label="And ask before paying someone new" />
            </div>
        </Group>
    }
    .into_any()
}

pub fn purposes(policy: &Policy, is_key: bool) -> AnyView {
    let (any, listed) = match &policy.payees {
        Payees::Any => (true, String::new()),
        Payees::Only(listed) => {
            (false, listed.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
        }
    };
    let protocols = PROTOCOLS.map(|(protocol, value, label)| {
        let checked = policy.protocols.contains(&protocol);
        view! { <Choice name="protocols" value checked label /> }
    });
    view! {
        {(!is_key).then(|| view! { <Group legend="What it may do">{protocols}</Group> })}
        <Group legend="Whom it may pay">
            <Choice kind="radio" name="any_payee" value="true" checked=any label="Anyone" />
            <Choice kind="radio" name="any_payee" value="false" checked=!any label="Only these" />
            <textarea name="payees" rows="3" aria-label="Sites and addresses" placeholder="One site, address or merchant id a line" autocapitalize="none" spellcheck="false" class="w-full rounded-xl border border-edge bg-card p-3">
                {listed}
            </textarea>
        </Group>
    }
    .into_any()
}

pub fn pace_and_expiry(policy: &Policy) -> AnyView {
    let (per_minute, last_day) = (policy.per_minute.to_string(), last_day_text(policy.expires_at));
    view! {
        <Group legend="How fast, and until when">
            <div class="flex gap-3">
                <TextField name="per_minute" label="Payments a minute" inputmode="numeric" value=per_minute />
                <TextField name="last_day" kind="date" label="Last day (optional)" value=last_day />
            </div>
        </Group>
    }
    .into_any()
}
