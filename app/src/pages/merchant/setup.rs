//! What a merchant's server needs: its secret keys and terminals, and where it is paid.

use std::collections::BTreeSet;

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::KeyId,
    money::{Amount, Units},
};
use purser_gateway::merchants::{OwnedMerchant, Scope, SecretKey, Terminal};
use serde::Deserialize;

use super::{
    Owned,
    open::{Payout, payout_fields},
    path, render,
};
use crate::{
    islands::{Form, Look},
    ui::{Card, Choice, Fold, Icon, Item, Section, Snippet, TextField, read_units},
    web::{App, Done, Posted, Result, Secret},
};

pub async fn page(State(app): State<App>, Owned(owned): Owned) -> Result<Response> {
    let (keys, wallets, mut terminals) = (owned.keys().await?, owned.owner.wallets().await?, Vec::new());
    for terminal in owned.terminals().await? {
        terminals.push((usdc(&owned, owned.taken_today(&terminal).await?)?, terminal));
    }
    Ok(render(&app, &owned, "Set-up", || {
        let (id, url) = (owned.merchant().id.to_string(), owned.settings().public_url.to_string());
        let (payout, action) = (payout_fields(&wallets, Some(owned.merchant())), path(&owned, "/payout"));
        let address = owned.merchant().payout.to_string();
        view! {
            <Card>
                <p class="text-sm text-muted">"Agents need this merchant id. Their tokens work only on this server."</p>
                <Snippet text=id />
                <p class="text-sm text-muted">"The API, and the x402 facilitator, are at this address. "<a href="/openapi.json" class="text-brand underline">"OpenAPI document"</a></p>
                <Snippet text=url />
            </Card>
            {key_list(&owned, &keys)}
            {terminal_list(&owned, terminals)}
            <Section title="Paid out to">
                <Card>
                    <Snippet text=address />
                    <Fold label="Change it"><Form action label="Save the payout address" look=Look::Plain needs_script=true>{payout}</Form></Fold>
                </Card>
            </Section>
        }
        .into_any()
    }))
}

fn usdc(owned: &OwnedMerchant, units: Units) -> Result<Amount> {
    Ok(owned.merchant().usdc(owned.settings())?.amount(units))
}

fn key_list(owned: &OwnedMerchant, keys: &[SecretKey]) -> AnyView {
    let item = |key: &SecretKey| {
        let scopes: Vec<_> = key.scopes.iter().map(|scope| scope.name()).collect();
        let (detail, action) = (
            format!("Ends in {} · {}", key.ending, scopes.join(", ")),
            path(owned, &format!("/keys/{}/revoke", key.id)),
        );
        view! { <Item icon=Icon::Key name=key.name.clone() detail><Form action label="Revoke" look=Look::Small>""</Form></Item> }
    };
    let scopes = Scope::ALL.map(|scope| {
        let label = match scope {
            Scope::Read => "Read payments",
            Scope::Write => "Take payments",
            Scope::Refund => "Ask for refunds, which you then approve",
        };
        view! { <Choice name="scopes" value=scope.name() checked={scope != Scope::Refund} label hint=scope.name() /> }
    });
    let (items, is_open, action): (Vec<_>, _, _) =
        (keys.iter().map(item).collect(), keys.is_empty(), path(owned, "/keys"));
    view! {
        <Section title="Secret keys">
            <Card>
                {items}
                <Fold label="Add a key" is_open>
                    <Form action label="Make the key" needs_script=true><TextField prefix="key-" name="name" label="Key's name" value="Server" />{scopes}</Form>
                </Fold>
            </Card>
        </Section>
    }
    .into_any()
}

fn terminal_list(owned: &OwnedMerchant, terminals: Vec<(Amount, Terminal)>) -> AnyView {
    let card = |(taken, terminal): (Amount, Terminal)| {
        let (cap, action) = (
            terminal.daily_cap.map(|cap| taken.with_units(cap)),
            path(owned, &format!("/terminals/{}", terminal.id)),
        );
        let detail = match &cap {
            _ if !terminal.is_active => "Deactivated".to_owned(),
            Some(cap) => format!("{taken} of {cap} in 24 hours"),
            None => format!("{taken} in 24 hours"),
        };
        let (prefix, value) = (terminal.id.clone(), cap.map(|cap| cap.decimal()).unwrap_or_default());
        view! {
            <Card>
                <Item icon=Icon::Screen name=terminal.name detail>""</Item>
                <Snippet text=terminal.id />
                <Fold label="Change this terminal">
                    <Form action label="Save the terminal" look=Look::Plain>
                        <TextField prefix name="daily_cap" label="Cap for 24 hours, in USDC" inputmode="decimal" placeholder="No cap" value />
                        <Choice name="active" checked=terminal.is_active label="Active" />
                    </Form>
                </Fold>
            </Card>
        }
    };
    let (cards, action): (Vec<_>, _) = (terminals.into_iter().map(card).collect(), path(owned, "/terminals"));
    view! {
        <Section title="Terminals">
            {cards}
            <Card>
                <Fold label="Add a terminal">
                    <Form action label="Add the terminal" look=Look::Plain>
                        <TextField name="name" label="Terminal's name" />
                        <TextField name="daily_cap" label="Its cap for 24 hours, in USDC" inputmode="decimal" placeholder="No cap" />
                    </Form>
                </Fold>
            </Card>
        </Section>
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct NewKey {
    name: String,
    #[serde(default)]
    scopes: BTreeSet<Scope>,
}

pub async fn create_key(Owned(owned): Owned, posted: Posted<NewKey>) -> Result<Secret> {
    let key = owned.create_key(&posted.fields.name, &posted.fields.scopes, posted.proof()).await?;
    let advice =
        "Copy it now: it is not shown again. Keep it on your server, and send it as “Authorization: Bearer”.";
    Ok(Secret::to_copy(&key, advice.into(), ("Done", path(&owned, "/setup"))))
}

pub async fn revoke_key(Owned(owned): Owned, Path((_, id)): Path<(u32, KeyId)>) -> Result<Done> {
    owned.revoke_key(&id).await?;
    Ok(Done::to(path(&owned, "/setup")))
}

#[derive(Deserialize)]
pub struct TerminalForm {
    #[serde(default)]
    name: String,
    daily_cap: String,
    #[serde(default)]
    active: bool,
}

impl TerminalForm {
    fn cap(&self, owned: &OwnedMerchant) -> Result<Option<Units>> {
        Ok(read_units("Cap", &self.daily_cap, &usdc(owned, Units::ZERO)?)?)
    }
}

pub async fn add_terminal(Owned(owned): Owned, Posted { fields, .. }: Posted<TerminalForm>) -> Result<Done> {
    owned.add_terminal(&fields.name, fields.cap(&owned)?).await?;
    Ok(Done::to(path(&owned, "/setup")))
}

pub async fn change_terminal(
    Owned(owned): Owned,
    Path((_, id)): Path<(u32, String)>,
    Posted { fields, .. }: Posted<TerminalForm>,
) -> Result<Done> {
    owned.change_terminal(&id, fields.cap(&owned)?, fields.active).await?;
    Ok(Done::to(path(&owned, "/setup")))
}

pub async fn set_payout(Owned(owned): Owned, posted: Posted<Payout>) -> Result<Done> {
    owned
        .set_payout(&posted.fields.address(&owned.owner, Some(owned.merchant())).await?, posted.proof())
        .await?;
    Ok(Done::to(path(&owned, "/setup")))
}
