//! One agent: what it has spent, its policy, and revoking it.

mod editor;
pub mod exceptions;
mod form;
mod presets;

use axum::{
    extract::{Path, Query, State},
    response::Response,
};
use form::PolicyForm;
use leptos::prelude::*;
use presets::Preset;
use purser_domain::{ids::AgentId, money::Micros, network::Realm, policy::Protocol};
use purser_gateway::{
    HolderHandle,
    agents::{Access, Agent, Spending},
    holders::Wallet,
    passes::Pass,
};
use serde::Deserialize;

use super::{
    agents::{full_name, standing_badge},
    scripts,
};
use crate::{
    islands::{Form, Look},
    ui::{Card, Fact, Heading, Icon, LinkButton, LinkRow, Notice, Rows, Section, Tone, scope_fields, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

/// The protocols that this version can carry out, each with its form value and label.
const PROTOCOLS: [(Protocol, &str, &str); 2] = [
    (Protocol::X402, "x402", "Buy from sites that charge (x402)"),
    (Protocol::Send, "send", "Send money to an address"),
];

#[derive(Deserialize)]
pub struct Arrival {
    preset: Option<Preset>,
    done: Option<String>,
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Path(id): Path<AgentId>,
    Query(arrival): Query<Arrival>,
) -> Result<Response> {
    let agent = holder.agent(&id).await?;
    let (spending, wallets) = (holder.spending_of(&agent).await?, holder.wallets().await?);
    let leases = holder.leases_of(&agent.id).await?;
    let access = holder.access_of_agents().await?.remove(&agent.id);
    let notice = match (arrival.preset, arrival.done.as_deref()) {
        (Some(_), _) => Some((Tone::Warn, "Not saved yet. Check the values below, then save.")),
        (_, Some("connected")) => Some((
            Tone::Good,
            "Connected. This agent can see its wallets, and cannot pay until you allow it.",
        )),
        (_, Some("attached")) => {
            Some((Tone::Good, "Connected again, with its policy and spending as they were."))
        }
        (_, Some("saved")) => Some((Tone::Good, "Policy saved.")),
        _ => None,
    };
    Ok(Page::in_tab(Tab::Agents, agent.name.clone()).render(&app, || {
        view! {
            <div class="flex items-start justify-between gap-3">
                <Heading title=full_name(&agent, access.as_ref()) lead=format!("Connected {}", words::ago(agent.created_at, holder.now())) />
                <span class="mt-1">{standing_badge(&agent, access.as_ref(), holder.now())}</span>
            </div>
            {notice.map(|(tone, text)| view! { <Notice tone>{text}</Notice> })}
            {usage(&holder, &agent, spending)}
            {agent.revoked_at.is_none().then(|| exceptions::show(&holder, &agent, &leases))}
            {agent.revoked_at.is_none().then(|| controls(&holder, &agent, &wallets, arrival.preset, access.as_ref()))}
            {connection(&agent, access.as_ref())}
        }
    }))
}

fn usage(holder: &HolderHandle, agent: &Agent, spending: Spending) -> Vec<AnyView> {
    let (currency, policy) = (holder.holder().currency, &agent.policy);
    let uses = |realm| {
        holder
            .settings()
            .networks
            .iter()
            .any(|network| network.realm == realm && policy.networks.contains(&network.id))
    };
    let realms = [(Realm::Main, "Spent"), (Realm::Test, "Spent in test money")].into_iter();
    let shown = realms
        .filter(|(realm, _)| (policy.spending && uses(*realm)) || spending.of(*realm).month > Micros::ZERO);
    shown
        .map(|(realm, title)| {
            let of = |used, limit| format!("{} of {}", currency.show(used), currency.show(limit));
            let (day, month) =
                (of(spending.of(realm).day, policy.per_day), of(spending.of(realm).month, policy.per_month));
            view! {
                <Section title>
                    <Rows>
                        <Fact name="Last 24 hours">{day}</Fact>
                        <Fact name="Last 30 days">{month}</Fact>
                    </Rows>
                </Section>
            }
            .into_any()
        })
        .collect()
}

fn controls(
    holder: &HolderHandle,
    agent: &Agent,
    wallets: &[Wallet],
    preset: Option<Preset>,
    access: Option<&Access>,
) -> AnyView {
    let pass = if let Some(Access::Key(pass)) = access { Some(pass) } else { None };
    let (path, settings) = (format!("/agents/{}", agent.id), holder.settings());
    let policy = preset.map_or_else(|| agent.granted.clone(), |preset| preset.applied_to(&agent.granted));
    let presets = (preset.is_none() && agent.granted.per_payment == Micros::ZERO).then(|| {
        let links = Preset::ALL.map(|(name, label)| view! { <LinkButton href=format!("{path}?preset={name}") look=Look::Plain>{label}</LinkButton> });
        view! { <Section title="Start from a preset">{links}</Section> }
    });
    let fields = vec![
        editor::spending_and_limits(policy.clone(), &settings.ceilings, holder.holder().currency),
        editor::purposes(&policy, pass.is_some()),
        pass.map_or_else(|| scope_fields(&policy, wallets, &settings.networks), pass_scope),
        editor::pace_and_expiry(&policy),
    ];
    let revision = agent.policy_revision;
    view! {
    {presets}
    <Form action=path label="Save policy" needs_script=true>
        <input type="hidden" name="revision" value=revision />
        {fields}
        <p class="px-1 text-sm text-muted">"Allowing more needs your passkey. Allowing less does not."</p>
    </Form>
    }
    .into_any()
}

/// A key's wallet and network are its pass's.
fn pass_scope(pass: &Pass) -> AnyView {
    let (href, name) = (format!("/passes/{}", pass.id), pass.name.clone());
    view! {
        <input type="hidden" name="wallets" value=pass.wallet.to_string() />
        <input type="hidden" name="networks" value=pass.network.to_string() />
        <Rows><LinkRow href icon=Icon::Card name detail="Its pass, whose limits also apply" /></Rows>
    }
    .into_any()
}

fn connection(agent: &Agent, access: Option<&Access>) -> Option<AnyView> {
    let (renewal, about) = match (access?, agent.revoked_at) {
        (Access::Client { is_disconnected: true, .. }, _) => (
            None,
            "Its client signed out, or an old token of its was used again. Connect the client again to carry on with this policy. Revoking rules that out.",
        ),
        (_, Some(_)) => return None,
        (access, None) => (
            if let Access::Script { expires_at } = access {
                Some(scripts::renewal(&agent.id, *expires_at))
            } else {
                None
            },
            "It loses access at once, and its waiting requests are cancelled. A payment that is already signed may still be collected.",
        ),
    };
    let action = format!("/agents/{}/revoke", agent.id);
    let forms = view! {
        {renewal}
        <Section title="Disconnect">
            <Card>
                <Form action label="Revoke this agent" look=Look::Danger><p class="text-sm text-muted">{about}</p></Form>
            </Card>
        </Section>
    };
    Some(forms.into_any())
}

pub async fn save(
    SignedIn(holder): SignedIn,
    Path(id): Path<AgentId>,
    posted: Posted<PolicyForm>,
) -> Result<Done> {
    let agent = holder.agent(&id).await?;
    let policy = posted.fields.apply_to(&agent.granted, holder.holder().currency)?;
    holder.set_policy(&agent.id, posted.fields.revision, &policy, posted.proof()).await?;
    Ok(Done::to(format!("/agents/{}?done=saved", agent.id)))
}
