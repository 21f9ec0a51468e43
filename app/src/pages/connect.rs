//! Connecting an agent: type its code, see who is asking, and choose what it may see.

use std::collections::BTreeSet;

use axum::{
    Extension,
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::{AgentId, ConnectionId, WalletId},
    network::NetworkId,
    policy::Policy,
};
use purser_gateway::{
    Caller, Error, HolderHandle,
    agents::Agent,
    oauth::{Connection, Whereabouts, is_local},
};
use serde::Deserialize;

use super::policy::presets::{self, Preset};
use crate::{
    islands::{Form, Look},
    ui::{Card, Choice, Fact, Group, Heading, Notice, Rows, Section, Tone, scope_fields, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

const NEVER_A_SENT_CODE: &str =
    "Only enter a code that you see on your own screen. Never enter one that someone sent you.";

pub async fn code_page(State(app): State<App>, SignedIn(holder): SignedIn) -> Response {
    Page::in_tab(Tab::Agents, "Connect an agent").render(&app, || { let steps = super::clients::steps(&holder);
        view! {
            <Heading title="Connect an agent" />
            <Section title="Enter the code that it shows">
                <Card>
                    <Form action="/connect" label="Continue">
                        <input name="code" aria-label="Code" placeholder="ABCD-1234" required autocomplete="off" autocapitalize="characters" spellcheck="false" class="h-16 w-full rounded-xl border border-edge bg-card text-center font-mono text-2xl uppercase tracking-widest" />
                        <p class="text-sm text-muted">{NEVER_A_SENT_CODE}</p>
                    </Form>
                </Card>
            </Section>
            <Section title="No code yet?">{steps}</Section>
            <p class="text-center text-sm text-muted">"A script, or a client with no sign-in? "<a href="/scripts" class="font-medium text-brand underline">"Make a token"</a></p>
            <p class="text-center text-sm text-muted">"An agent that pays merchants by key? "<a href="/passes" class="font-medium text-brand underline">"Make a pass"</a></p>
        }
    })
}

#[derive(Deserialize)]
pub struct Typed {
    code: String,
}

pub async fn enter_code(SignedIn(holder): SignedIn, posted: Posted<Typed>) -> Result<Done> {
    Ok(Done::to(format!("/connect/{}", holder.enter_code(&posted.fields.code).await?)))
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
    Path(id): Path<ConnectionId>,
) -> Result<Response> {
    let connection = holder.connection(&id).await?;
    let (policy, wallets) = (holder.default_policy().await?, holder.wallets().await?);
    let (path, earlier) = (format!("/connect/{}", connection.id), holder.earlier_agents(&connection).await?);
    Ok(Page::in_tab(Tab::Agents, "Connect an agent").render(&app, move || {
        let scope = (scope_fields(&policy, &wallets, &holder.settings().networks), presets::choice(&holder, &policy));
        let (label, look, lead) = match earlier.is_empty() {
            true => ("Connect", Look::Primary, "A new agent sees the balances that you choose. It cannot pay until you allow it."),
            false => ("Connect as a new agent", Look::Plain, "If it carries on as an earlier agent, it can at once spend all that one could."),
        };
        let whereabouts = holder.whereabouts(&connection, &caller);
        let attaching = if matches!(whereabouts, Whereabouts::AnotherNetwork) { Look::Plain } else { Look::Primary };
        view! {
            <Heading title=format!("Connect {}?", connection.client.name) lead />
            {provenance(&holder, &connection, whereabouts)}
            {(!earlier.is_empty()).then(|| attach_form(&holder, format!("{path}/attach"), &earlier, attaching))}
            <div class="flex flex-col gap-3">
                <Form action=path.clone() label look needs_script=true>{scope}</Form>
                <Form action=format!("{path}/deny") label="Decline" look=Look::Plain>""</Form>
            </div>
        }
    }))
}

/// What would give away a code that a stranger sent.
fn provenance(holder: &HolderHandle, connection: &Connection, whereabouts: Whereabouts) -> AnyView {
    let (place, tone, warning) = match whereabouts {
        Whereabouts::ThisBrowser => ("This browser", Tone::Warn, None),
        Whereabouts::ThisNetwork => ("This network, in another browser", Tone::Warn, None),
        Whereabouts::Unknown => ("Purser cannot tell", Tone::Warn, None),
        Whereabouts::AnotherNetwork => (
            "Another network",
            Tone::Bad,
            Some(
                "This began on another network. That is normal only if one of your devices is on mobile data or a VPN.",
            ),
        ),
    };
    let local = is_local(&connection.redirect_uri).then_some(
        "It returns to a program on the computer where it began, and any program there could use this name.",
    );
    let facts = [
        ("Client", connection.client.label()),
        ("Returns to", connection.redirect_uri.to_string()),
        ("Began", words::ago(connection.created_at, holder.now())),
        ("In", connection.browser.clone()),
        ("From", place.to_owned()),
    ];
    let facts = facts.map(|(name, value)| view! { <Fact name>{value}</Fact> });
    view! {
        <Rows>{facts}</Rows>
        <Notice tone>
            <p class="font-semibold">"Never enter a code that someone sent you. If you did not start this yourself, decline."</p>
            {warning.map(|warning| view! { <p>{warning}</p> })}
            {local.map(|local| view! { <p>{local}</p> })}
        </Notice>
    }
    .into_any()
}

fn attach_form(holder: &HolderHandle, action: String, earlier: &[Agent], look: Look) -> AnyView {
    let choice = |(index, agent): (usize, &Agent)| {
        let powers = match agent.policy.spending {
            true => format!("can spend up to {} a day", holder.holder().currency.show(agent.policy.per_day)),
            false => "spending is off".to_owned(),
        };
        let standing =
            if agent.revoked_at.is_some() { "Disconnected" } else { "Its present connection ends" };
        let hint =
            format!("{standing} · first connected {} · {powers}", words::ago(agent.created_at, holder.now()));
        view! { <Choice kind="radio" name="agent" value=agent.id.to_string() checked=index == 0 label=agent.name.clone() hint /> }
    };
    let choices: Vec<_> = earlier.iter().enumerate().map(choice).collect();
    view! {
        <Form action label="Carry on as this agent" look needs_script=true>
            <Group legend="It has connected before. Keep its policy and spending?">{choices}</Group>
        </Form>
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Scope {
    #[serde(default)]
    wallets: BTreeSet<WalletId>,
    #[serde(default)]
    networks: BTreeSet<NetworkId>,
    #[serde(default)]
    preset: Preset,
}

impl Scope {
    pub fn policy(self) -> Result<Policy> {
        if self.wallets.is_empty() || self.networks.is_empty() {
            return Err(Error::invalid("Choose at least one wallet and one network.").into());
        }
        Ok(self.preset.applied_to(&Policy::closed(self.wallets, self.networks)))
    }
}

pub async fn approve(
    SignedIn(holder): SignedIn,
    Path(id): Path<ConnectionId>,
    posted: Posted<Scope>,
) -> Result<Done> {
    let proof = posted.proof();
    let agent = holder.approve_connection(&id, &posted.fields.policy()?, proof).await?;
    Ok(Done::to(format!("/agents/{agent}?done=connected")))
}

#[derive(Deserialize)]
pub struct Earlier {
    agent: AgentId,
}

pub async fn attach(
    SignedIn(holder): SignedIn,
    Path(id): Path<ConnectionId>,
    posted: Posted<Earlier>,
) -> Result<Done> {
    holder.attach_connection(&id, &posted.fields.agent, posted.proof()).await?;
    Ok(Done::to(format!("/agents/{}?done=attached", posted.fields.agent)))
}

pub async fn deny(SignedIn(holder): SignedIn, Path(id): Path<ConnectionId>) -> Result<Done> {
    holder.deny_connection(&id).await?;
    Ok(Done::to("/agents"))
}
