//! Connecting an agent: type its code, see who is asking, and choose what it may see.

use std::collections::BTreeSet;

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::{ConnectionId, WalletId},
    network::NetworkId,
    policy::Policy,
};
use purser_gateway::Error;
use serde::Deserialize;

use crate::{
    islands::{Form, Look},
    ui::{Card, Fact, Heading, Notice, Rows, Section, Snippet, Tone, scope_fields, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

const NEVER_A_SENT_CODE: &str =
    "Only enter a code that you see on your own screen. Never enter one that someone sent you.";

pub async fn code_page(State(app): State<App>, SignedIn(holder): SignedIn) -> Response {
    let mcp_url = holder.settings().public_url.mcp();
    Page::in_tab(Tab::Agents, "Connect an agent").render(&app, || {
        view! {
            <Heading title="Connect an agent" />
            <Section title="1. Add Purser to your AI client">
                <Card>
                    <p class="text-sm text-muted">"Add a remote MCP server, or custom connector, with this address. The client then opens a page that shows a code."</p>
                    <Snippet text=mcp_url />
                </Card>
            </Section>
            <Section title="2. Enter the code">
                <Card>
                    <Form action="/connect" label="Continue">
                        <input name="code" aria-label="Code" placeholder="ABCD-1234" required autocomplete="off" autocapitalize="characters" spellcheck="false" class="h-16 w-full rounded-xl border border-edge bg-card text-center font-mono text-2xl uppercase tracking-widest" />
                        <p class="text-sm text-muted">{NEVER_A_SENT_CODE}</p>
                    </Form>
                </Card>
            </Section>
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
    Path(id): Path<ConnectionId>,
) -> Result<Response> {
    let connection = holder.connection(&id).await?;
    let (policy, wallets) = (holder.default_policy().await?, holder.wallets().await?);
    let (path, began) =
        (format!("/connect/{}", connection.id), words::ago(connection.created_at, holder.now()));
    Ok(Page::in_tab(Tab::Agents, "Connect an agent").render(&app, move || {
        let scope = scope_fields(&policy, &wallets, &holder.settings().networks);
        view! {
            <Heading title=format!("Connect {}?", connection.client_name) lead="It will see the balances that you choose. It cannot pay until you allow it." />
            <Rows>
                <Fact name="Client">{format!("{} (unverified)", connection.client_name)}</Fact>
                <Fact name="Returns to">{connection.redirect_uri}</Fact>
                <Fact name="Began">{began}</Fact>
            </Rows>
            <Notice tone=Tone::Warn>"Go on only if you started this yourself. If someone sent you the code, decline."</Notice>
            <div class="flex flex-col gap-3">
                <Form action=path.clone() label="Connect" needs_script=true>{scope}</Form>
                <Form action=format!("{path}/deny") label="Decline" look=Look::Plain>""</Form>
            </div>
        }
    }))
}

#[derive(Deserialize)]
pub struct Scope {
    #[serde(default)]
    wallets: BTreeSet<WalletId>,
    #[serde(default)]
    networks: BTreeSet<NetworkId>,
}

pub async fn approve(
    SignedIn(holder): SignedIn,
    Path(id): Path<ConnectionId>,
    posted: Posted<Scope>,
) -> Result<Done> {
    let proof = posted.proof();
    let Scope { wallets, networks } = posted.fields;
    if wallets.is_empty() || networks.is_empty() {
        return Err(Error::invalid("Choose at least one wallet and one network.").into());
    }
    let agent = holder.approve_connection(&id, &Policy::closed(wallets, networks), proof).await?;
    Ok(Done::to(format!("/agents/{agent}?done=connected")))
}

pub async fn deny(SignedIn(holder): SignedIn, Path(id): Path<ConnectionId>) -> Result<Done> {
    holder.deny_connection(&id).await?;
    Ok(Done::to("/agents"))
}
