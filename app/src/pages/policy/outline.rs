//! A policy in plain sentences, and what it would have done.

use axum::extract::Path;
use purser_domain::{
    ids::AgentId,
    money::{Currency, Micros},
    policy::{Mode, OverLimit, Payee, Payees, Policy, Protocol, Rehearsal, Share},
};
use purser_gateway::{
    HolderHandle,
    agents::{Agent, MOST_REHEARSED},
    holders::Wallet,
};

use super::form::PolicyForm;
use crate::{
    islands::Outline,
    ui::{last_day_text, words},
    web::{Posted, Result, SignedIn},
};

/// How much, and when it asks.
pub(super) fn amounts(policy: &Policy, currency: Currency) -> Vec<String> {
    let [payment, day, month] =
        [policy.per_payment, policy.per_day, policy.per_month].map(|limit| currency.show(limit));
    let exceptions = [
        policy.ask_above.map(|threshold| format!("above {}", currency.show(threshold))),
        policy.ask_new_payee.then(|| "for a new payee".to_owned()),
    ];
    let asking = match (policy.mode, words::list(exceptions.into_iter().flatten())) {
        (Mode::AlwaysAsk, _) => "It asks you before every payment.".to_owned(),
        (Mode::Autonomous, never) if never.is_empty() => "It pays without asking you.".to_owned(),
        (Mode::Autonomous, exceptions) => format!("It pays without asking you, except {exceptions}."),
    };
    vec![asking, format!("It may spend {payment} at a time, {day} in 24 hours and {month} in 30 days.")]
}

/// Why a policy lets nothing through, if it does not.
fn dead_end(holder: &HolderHandle, policy: &Policy, is_key: bool) -> Option<&'static str> {
    let has_no_room = [policy.per_payment, policy.per_day, policy.per_month].contains(&Micros::ZERO)
        && policy.over_limit == OverLimit::Deny;
    let may_exchange = [Protocol::Swap, Protocol::Bridge].iter().any(|own| policy.protocols.contains(own));
    let causes = [
        (!policy.spending, "spending is off"),
        (policy.expires_at.is_some_and(|expiry| expiry <= holder.now()), "its last day has passed"),
        (has_no_room || policy.per_minute == 0, "one of its limits is zero"),
        (policy.protocols.is_empty() && !is_key, "it may neither buy nor send"),
        (policy.payees == Payees::Only([].into()) && (is_key || !may_exchange), "it has no payee"),
        (policy.wallets.is_empty() || policy.networks.is_empty(), "it has no wallet or no network"),
    ];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

pub(super) fn sentences(
    holder: &HolderHandle,
    policy: &Policy,
    wallets: &[Wallet],
    is_key: bool,
) -> Vec<String> {
    if let Some(cause) = dead_end(holder, policy, is_key) {
        return vec![format!("It can pay nothing, because {cause}.")];
    }
    let payees = match &policy.payees {
        Payees::Any if is_key => "any merchant".to_owned(),
        Payees::Any => "anyone".to_owned(),
        Payees::Only(listed) if listed.len() > 3 => format!("only the {} payees on its list", listed.len()),
        Payees::Only(listed) => {
            let name = |payee: &Payee| match payee {
                Payee::Site(site) => site.to_string(),
                Payee::Address(address) => address.short(),
                Payee::Merchant(id) => format!("merchant {id}"),
            };
            format!("only {}", words::list(listed.iter().map(name)))
        }
    };
    let may = |protocol| policy.protocols.contains(&protocol) && !is_key;
    let action = match [is_key || may(Protocol::X402) || may(Protocol::Escrow), may(Protocol::Send)] {
        _ if policy.payees == Payees::Only([].into()) => None,
        [true, true] => Some("buy from and send money to"),
        [false, true] => Some("send money to"),
        [true, false] => Some("buy from"),
        [false, false] => None,
    };
    let from = words::list(
        wallets.iter().filter(|wallet| policy.wallets.contains(&wallet.id)).map(|wallet| wallet.name.clone()),
    );
    let on = words::list(
        policy.networks.iter().map(|network| holder.settings().networks.name_of(network).to_string()),
    );
    let mut sentences = amounts(policy, holder.holder().currency);
    sentences.push(format!(
        "Past a limit, {}.",
        if policy.over_limit == OverLimit::Ask { "it asks you" } else { "it is refused" }
    ));
    sentences.push(match action {
        Some(action) => format!("It may {action} {payees}, with {from} on {on}."),
        None => format!("It may pay nobody, and may use {from} on {on}."),
    });
    let moves: Vec<_> = [(Protocol::Swap, "swap"), (Protocol::Bridge, "bridge")]
        .into_iter()
        .filter(|(protocol, _)| may(*protocol))
        .map(|(_, verb)| verb.to_owned())
        .collect();
    sentences.extend(
        (!moves.is_empty())
            .then(|| format!("It may {}, and always asks you first.", words::list(moves.into_iter()))),
    );
    sentences
        .extend(policy.expires_at.map(|_| format!("This ends after {}.", last_day_text(policy.expires_at))));
    sentences
}

fn past(Rehearsal { allowed, asked, refused }: Rehearsal, currency: Currency) -> Vec<String> {
    let part = |(Share { requests, value }, verb): (Share, &str)| {
        (requests > 0).then(|| format!("{verb} {requests} ({})", currency.show(value)))
    };
    let parts = [(allowed, "paid on its own for"), (asked, "asked you about"), (refused, "refused")]
        .into_iter()
        .filter_map(part);
    vec![match allowed.requests + asked.requests + refused.requests {
        0 => "This agent has made no requests to try it on.".to_owned(),
        count => {
            let which = if count >= MOST_REHEARSED { "its latest" } else { "its" };
            format!(
                "Of {which} {}, this policy would have {}.",
                words::count(count, "request"),
                words::list(parts)
            )
        }
    }]
}

/// The sentences are left out while the policy is the one that the page already states.
pub(super) async fn of(holder: &HolderHandle, agent: &Agent, policy: &Policy) -> Result<Outline> {
    let is_key = holder.is_key(&agent.id).await?;
    let mut parts = Vec::new();
    if *policy != agent.granted {
        parts.push(("Once you save".to_owned(), sentences(holder, policy, &holder.wallets().await?, is_key)));
    }
    parts.push((
        "Tried on the last 30 days".to_owned(),
        past(holder.rehearse(agent, policy).await?, holder.holder().currency),
    ));
    Ok(Outline(parts))
}

pub async fn preview(
    SignedIn(holder): SignedIn,
    Path(id): Path<AgentId>,
    posted: Posted<PolicyForm>,
) -> Result<Outline> {
    let agent = holder.agent(&id).await?;
    of(&holder, &agent, &posted.fields.apply_to(&agent.granted, holder.holder().currency)?).await
}
