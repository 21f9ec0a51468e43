//! One agent: what it has spent, its policy, and revoking it.

mod editor;
pub mod exceptions;
mod form;
pub mod outline;
pub mod presets;

use axum::{
    extract::{Path, Query, State},
    response::Response,
};
use form::PolicyForm;
use leptos::prelude::*;
use presets::Preset;
use purser_domain::{
    ids::{AgentId, RequestId},
    money::Micros,
    policy::{Policy, Protocol},
};
use purser_gateway::{
    HolderHandle,
    agents::{Access, Agent},
    holders::Wallet,
    passes::Pass,
    payments::Imitation,
};
use serde::Deserialize;

use super::{
    agents::{full_name, last_use, meters, standing_badge},
    request::summary,
    scripts,
};
use crate::{
    islands::{Form, Look, Outline, Preview},
    ui::{Card, Heading, Icon, LinkButton, LinkRow, Notice, Rows, Section, Tone, scope_fields},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

/// Each with its form value and label.
const PROTOCOLS: [(Protocol, &str, &str); 5] = [
    (Protocol::X402, "x402", "Buy from sites that charge (x402)"),
    (Protocol::Send, "send", "Send money to an address"),
    (Protocol::Swap, "swap", "Ask to swap one coin for another"),
    (Protocol::Bridge, "bridge", "Ask to move USDC between networks"),
    (Protocol::Escrow, "escrow", "Hire agents through escrow, on Cardano"),
];

#[derive(Deserialize)]
pub struct Arrival {
    preset: Option<Preset>,
    /// A refused request, for the form to be filled in to allow.
    allow: Option<RequestId>,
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
    let access = holder.access_of(&[&agent.id]).await?.remove(&agent.id);
    let (used_at, is_key) =
        (holder.last_uses(&[&agent.id]).await?.remove(&agent.id), matches!(access, Some(Access::Key(_))));
    let (draft, imitations) = match (arrival.preset, &arrival.allow) {
        (Some(preset), _) => (preset.applied_to(&agent.granted), Vec::new()),
        (_, Some(refused)) => {
            let refused = holder.request(refused).await?;
            (holder.policy_admitting(&agent, &refused).await?, holder.imitations(&refused).await?)
        }
        _ => (agent.granted.clone(), Vec::new()),
    };
    let first = outline::of(&holder, &agent, &draft).await?;
    let notice = match arrival.done.as_deref() {
        Some("connected") if agent.policy.spending => Some("Connected. Ask it to buy something."),
        Some("connected") => {
            Some("Connected. This agent can see its wallets, and cannot pay until you allow it.")
        }
        Some("attached") => Some("Connected again, with its policy and spending as they were."),
        Some("saved") => Some("Policy saved."),
        _ => None,
    };

    Ok(Page::in_tab(Tab::Agents, agent.name.clone()).render(&app, || {
    let is_connected = agent.revoked_at.is_none();
    let (meters, sentences) = (meters(&holder, &agent, spending, true), outline::sentences(&holder, &agent.policy, &wallets, is_key));
    let (sentences, switch) = ((is_connected || access.as_ref().is_some_and(Access::is_disconnected)).then(|| view! { <p class="text-sm">{sentences.join(" ")}</p> }), pause_switch(&agent));
    let activity = format!("/activity?agent={}", agent.id);
    view! {
        <div class="flex items-start justify-between gap-3">
            <Heading title=full_name(&agent, access.as_ref()) lead=last_use(&agent, used_at, holder.now()) />
            <span class="mt-1">{standing_badge(&agent, access.as_ref(), holder.now())}</span>
        </div>
        {notice.map(|text| view! { <Notice tone=Tone::Good>{text}</Notice> })}
        <Card>
            {meters}
            {sentences}
            <div class="flex items-end gap-3">
                <div class="flex-1"><LinkButton href=activity look=Look::Plain>"Its activity"</LinkButton></div>
                {switch}
            </div>
        </Card>
        {is_connected.then(|| exceptions::show(&holder, &agent, &leases))}
        {is_connected.then(|| controls(&holder, &agent, &wallets, (draft, first), &imitations, access.as_ref()))}
        {connection(&agent, access.as_ref())}
    }
}))
}

/// An agent that was never allowed anything has nothing to resume.
fn pause_switch(agent: &Agent) -> Option<AnyView> {
    let (verb, label) = if agent.granted.spending { ("pause", "Pause") } else { ("resume", "Resume") };
    let (action, needs_script) = (format!("/agents/{}/{verb}", agent.id), !agent.granted.spending);
    (agent.revoked_at.is_none() && (agent.granted.spending || agent.granted.per_payment > Micros::ZERO)).then(
        || {
            view! { <div class="flex-1"><Form action label look=Look::Plain needs_script>""</Form></div> }
                .into_any()
        },
    )
}

fn controls(
    holder: &HolderHandle,
    agent: &Agent,
    wallets: &[Wallet],
    (draft, first): (Policy, Outline),
    imitations: &[Imitation],
    access: Option<&Access>,
) -> AnyView {
    let pass = if let Some(Access::Key(pass)) = access { Some(pass) } else { None };
    let (path, settings) = (format!("/agents/{}", agent.id), holder.settings());
    let presets = Preset::OPEN.map(|(_, name, label)| view! { <LinkButton href=format!("{path}?preset={name}#policy") look=Look::Plain>{label}</LinkButton> });
    let unsaved = (draft != agent.granted).then(|| view! { <Notice tone=Tone::Warn>"Filled in for you, and not saved yet. Check it, then save."</Notice> });
    let fields = vec![
        editor::spending_and_limits(draft.clone(), &settings.ceilings, holder.holder().currency),
        editor::purposes(&draft, pass.is_some()),
        pass.map_or_else(|| scope_fields(&draft, wallets, &settings.networks), pass_scope),
        editor::pace_and_expiry(&draft),
    ];
    let (revision, action) = (agent.policy_revision, format!("{path}/preview"));
    view! {
        <h2 id="policy" class="mt-2 scroll-mt-4 text-xl font-semibold tracking-tight">"Change its policy"</h2>
        {imitations.iter().map(summary::warning).collect::<Vec<_>>()}
        {unsaved}
        <Section title="Start from a preset"><div class="grid grid-cols-2 gap-3">{presets}</div></Section>
        <Form action=path label="Save policy" needs_script=true>
            <input type="hidden" name="revision" value=revision />
            {fields}
            <Preview action first />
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
    let access = access.filter(|access| agent.revoked_at.is_none() || access.is_disconnected())?;
    let about = match access {
        Access::Client { is_disconnected: true, .. } => {
            "Its client signed out, an old token of its was used again, or the server was restored. Connect the client again to carry on with this policy. Revoking rules that out."
        }
        Access::Script { is_disconnected: true, .. } => {
            "The server was restored from a backup. Make a new token to carry on with this policy. Revoking rules that out."
        }
        _ => {
            "It loses access at once, and its waiting requests are cancelled. A payment that is already signed may still be collected."
        }
    };
    let renewal = if let Access::Script { expires_at, .. } = access {
        Some(scripts::renewal(&agent.id, *expires_at))
    } else {
        None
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
