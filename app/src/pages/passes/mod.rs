//! Passes: making one, its limits, and freezing or revoking it.

pub mod keys;

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::{PassId, WalletId},
    money::{Currency, Micros},
    network::NetworkId,
    policy::{PassRules, PassState},
    time::Timestamp,
};
use purser_gateway::{Error, HolderHandle, passes::Pass};
use serde::Deserialize;

use crate::{
    islands::{Form, Look},
    ui::{
        Badge, Card, Choice, Fact, Group, Heading, Icon, Item, LinkButton, Rows, Section, TextField, Tone,
        amount_text, last_day_text, limit_meter, network_choice, read_amount, read_last_day,
    },
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub fn state_badge(pass: &Pass, now: Timestamp) -> AnyView {
    let (tone, label) = match pass.rules.state {
        PassState::Revoked => (Tone::Quiet, "Revoked"),
        PassState::Frozen => (Tone::Warn, "Frozen"),
        PassState::Active if pass.rules.is_active(now) => (Tone::Good, "Active"),
        PassState::Active => (Tone::Quiet, "Expired"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

/// For the wallets page.
pub fn list(holder: &HolderHandle, passes: &[Pass]) -> AnyView {
    let row = |pass: &Pass| {
        let detail = format!(
            "Up to {} a day on {}",
            holder.holder().currency.show(pass.rules.per_day),
            holder.settings().networks.name_of(&pass.network)
        );
        let (name, badge) = (pass.name.clone(), state_badge(pass, holder.now()));
        view! { <a href=format!("/passes/{}", pass.id) class="block px-4 py-3"><Item icon=Icon::Card name detail>{badge}</Item></a> }
    };
    let rows: Vec<_> = passes.iter().filter(|pass| pass.rules.state != PassState::Revoked).map(row).collect();
    let shown = if rows.is_empty() {
        view! { <p class="px-1 text-sm text-muted">"A pass is a spending card on one wallet. An agent with its key can pay this server's merchants, and nobody else."</p> }.into_any()
    } else {
        view! { <Rows>{rows}</Rows> }.into_any()
    };
    view! { <Section title="Passes">{shown}<LinkButton href="/passes" look=Look::Plain>"Make a pass"</LinkButton></Section> }.into_any()
}

/// `prefix` keeps the fields of two such forms on one page apart.
fn limit_fields(
    prefix: &'static str,
    per_payment: Micros,
    per_day: Micros,
    expires_at: Option<Timestamp>,
) -> AnyView {
    view! {
        <div class="flex gap-3">
            <TextField prefix name="per_payment" label="Per payment" inputmode="decimal" value=amount_text(per_payment) />
            <TextField prefix name="per_day" label="Per 24 hours" inputmode="decimal" value=amount_text(per_day) />
        </div>
        <TextField prefix name="last_day" kind="date" label="Last day (optional)" value=last_day_text(expires_at) />
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Limits {
    per_payment: String,
    per_day: String,
    last_day: String,
}

impl Limits {
    fn read(
        &self,
        currency: Currency,
        expires_at: Option<Timestamp>,
    ) -> std::result::Result<PassRules, Error> {
        Ok(PassRules {
            state: PassState::Active,
            per_payment: read_amount("Per payment", &self.per_payment, currency)?,
            per_day: read_amount("Per 24 hours", &self.per_day, currency)?,
            expires_at: read_last_day(&self.last_day, expires_at)?,
        })
    }
}

pub async fn new_page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let wallets = holder.wallets().await?;
    Ok(Page::in_tab(Tab::Wallets, "Make a pass").render(&app, || {
        let (legend, networks) = (format!("Limits over all its keys, in {}", holder.holder().currency.code()), network_choice(&holder.settings().networks));
        let wallets: Vec<_> = wallets.iter().enumerate().map(|(index, wallet)| view! { <Choice kind="radio" name="wallet" value=wallet.id.to_string() checked=index == 0 label=wallet.name.clone() /> }).collect();
        view! {
            <Heading title="Make a pass" lead="It pays in USDC and needs no gas. Next, you give an agent a key to it." />
            <Form action="/passes" label="Make the pass">
                <Card><TextField name="name" label="Name" placeholder="Research" /></Card>
                <Group legend>{limit_fields("", Micros::whole(5), Micros::whole(20), None)}</Group>
                <Group legend="Wallet">{wallets}</Group>
                {networks}
            </Form>
        }
    }))
}

#[derive(Deserialize)]
pub struct NewPass {
    name: String,
    wallet: WalletId,
    network: NetworkId,
}

pub async fn create(SignedIn(holder): SignedIn, posted: Posted<NewPass>) -> Result<Done> {
    let (new, rules) = (&posted.fields, posted.also::<Limits>()?.read(holder.holder().currency, None)?);
    Ok(Done::to(format!(
        "/passes/{}",
        holder.create_pass(&new.name, &new.wallet, &new.network, rules).await?
    )))
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Path(id): Path<PassId>,
) -> Result<Response> {
    let pass = holder.pass(&id).await?;
    let (usage, keys, wallet) =
        (holder.pass_usage(&pass).await?, holder.keys_of(&id).await?, holder.wallet(&pass.wallet).await?);
    let balances = holder.balances().await?.read;
    Ok(Page::in_tab(Tab::Wallets, pass.name.clone()).render(&app, || {
        let (currency, is_open) = (holder.holder().currency, pass.rules.state != PassState::Revoked);
        let meter = limit_meter("Last 24 hours", usage.day, pass.rules.per_day, currency);
let balance = balances.iter().find(|balance| (&balance.wallet, &balance.network, balance.amount.symbol.as_str()) == (&pass.wallet, &pass.network, "USDC"));
let balance = balance.map_or_else(|| "Could not be read".to_owned(), |balance| balance.amount.to_string());
view! {
            <div class="flex items-start justify-between gap-3">
                <Heading title=pass.name.clone() lead=format!("Pays from {} on {}", wallet.name, holder.settings().networks.name_of(&pass.network)) />
                <span class="mt-1">{state_badge(&pass, holder.now())}</span>
            </div>
            <Rows>
                <div class="p-4">{meter}</div>
                <Fact name="Signed, not yet collected">{currency.show(usage.reserved)}</Fact>
                <Fact name="In its wallet">{balance}</Fact>
            </Rows>
            {is_open.then(|| keys::section(&holder, &pass, &keys))}
            {is_open.then(|| controls(&pass, currency))}
        }
    }))
}

fn controls(pass: &Pass, currency: Currency) -> AnyView {
    let (path, rules) = (format!("/passes/{}", pass.id), pass.rules);
    let (switch, revoke) = (format!("{path}/state"), format!("{path}/state"));
    let (state, label, about) = match rules.state {
        PassState::Frozen => (
            "active",
            "Unfreeze this pass",
            "Its keys can pay nothing until you unfreeze it, which needs your passkey.",
        ),
        _ => ("frozen", "Freeze this pass", "Stops all its keys at once, until you unfreeze it."),
    };
    view! {
        <Section title=format!("Limits over all its keys, in {}", currency.code())>
            <Card>
                <Form action=path label="Save limits" look=Look::Plain needs_script=true>
                    {limit_fields("pass-", rules.per_payment, rules.per_day, rules.expires_at)}
                </Form>
            </Card>
        </Section>
        <Section title="Stop it">
            <Card>
                <Form action=switch label look=Look::Plain needs_script={rules.state == PassState::Frozen}>
                    <input type="hidden" name="state" value=state />
                    <p class="text-sm text-muted">{about}</p>
                </Form>
                <Form action=revoke label="Revoke this pass" look=Look::Danger>
                    <input type="hidden" name="state" value="revoked" />
                    <p class="text-sm text-muted">"Revoking is for good. The money stays in the wallet."</p>
                </Form>
            </Card>
        </Section>
    }
    .into_any()
}

pub async fn save_limits(
    SignedIn(holder): SignedIn,
    Path(id): Path<PassId>,
    posted: Posted<Limits>,
) -> Result<Done> {
    let typed = posted.fields.read(holder.holder().currency, holder.pass(&id).await?.rules.expires_at)?;
    holder.change_pass(&id, |rules| PassRules { state: rules.state, ..typed }, posted.proof()).await?;
    Ok(Done::to(format!("/passes/{id}")))
}

#[derive(Deserialize)]
pub struct Switched {
    state: PassState,
}

pub async fn set_state(
    SignedIn(holder): SignedIn,
    Path(id): Path<PassId>,
    posted: Posted<Switched>,
) -> Result<Done> {
    holder
        .change_pass(&id, |rules| PassRules { state: posted.fields.state, ..rules }, posted.proof())
        .await?;
    Ok(Done::to(format!("/passes/{id}")))
}
