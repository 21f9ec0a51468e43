//! A pass's agent keys.

use axum::extract::Path;
use leptos::prelude::*;
use purser_domain::ids::{AgentId, PassId};
use purser_gateway::{
    HolderHandle,
    agents::Agent,
    passes::{KeyLimits, MAX_KEYS, Pass},
};
use serde::Deserialize;

use super::{Limits, limit_fields};
use crate::{
    islands::{Form, Look},
    ui::{Card, Fold, Icon, Item, Section, TextField, read_optional_amount},
    web::{Done, Posted, Result, Secret, SignedIn},
};

pub(super) fn section(holder: &HolderHandle, pass: &Pass, keys: &[Agent]) -> AnyView {
    let (currency, path, rules) = (holder.holder().currency, format!("/passes/{}/keys", pass.id), pass.rules);
    let row = |key: &Agent| {
        let detail = match key.policy.expires_at {
            Some(expiry) if expiry <= holder.now() => "Expired".to_owned(),
            _ => format!("Up to {} a day", currency.show(key.policy.per_day)),
        };
        let (href, action) = (format!("/agents/{}", key.id), format!("{path}/{}/off", key.id));
        view! { <Item icon=Icon::Key name=key.name.clone() detail href><Form action label="Switch off" look=Look::Small>""</Form></Item> }
    };
    let (rows, is_first): (Vec<_>, _) = (keys.iter().map(row).collect(), keys.is_empty());
    let form = if keys.len() < MAX_KEYS {
        view! {
            <Fold label="Connect an agent" is_open=is_first>
                <Form action=path label="Make its key" needs_script=true>
                        <TextField name="name" label="Agent's name" placeholder="Research agent" />
                        {limit_fields("", rules.per_payment, rules.per_day, None)}
                        <TextField name="ask_above" label="Ask me above" inputmode="decimal" placeholder="No threshold" hint="You are always asked before its first payment to a merchant." />
                    </Form>
                </Fold>
        }.into_any()
    } else {
        view! { <p class="text-sm text-muted">"A pass has at most 5 keys. Switch one off to make another."</p> }.into_any()
    };
    view! { <Section title="Agent keys"><Card>{rows}{form}</Card></Section> }.into_any()
}

#[derive(Deserialize)]
pub struct NewKey {
    name: String,
    ask_above: String,
}

pub async fn create(
    SignedIn(holder): SignedIn,
    Path(id): Path<PassId>,
    posted: Posted<NewKey>,
) -> Result<Secret> {
    let currency = holder.holder().currency;
    let (typed, ask_above) = (
        posted.also::<Limits>()?.read(currency, None)?,
        read_optional_amount("Ask me above", &posted.fields.ask_above, currency)?,
    );
    let limits = KeyLimits {
        per_payment: typed.per_payment,
        per_day: typed.per_day,
        ask_above,
        expires_at: typed.expires_at,
    };
    let policy = holder.pass(&id).await?.key_policy(limits);
    let (_, key) = holder.create_key(&id, &posted.fields.name, &policy, posted.proof()).await?;
    let advice =
        "Copy it now: it is not shown again. Keep it in the agent's secret store, and never in a prompt.";
    Ok(Secret::to_copy(&key, advice.into(), ("Done", format!("/passes/{id}"))))
}

pub async fn switch_off(
    SignedIn(holder): SignedIn,
    Path((pass, key)): Path<(PassId, AgentId)>,
) -> Result<Done> {
    holder.revoke_agent(&key).await?;
    Ok(Done::to(format!("/passes/{}", holder.pass(&pass).await?.id)))
}
