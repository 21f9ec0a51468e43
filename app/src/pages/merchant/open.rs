//! Opening a merchant.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_domain::network::NetworkId;
use purser_gateway::{
    Error, HolderHandle,
    holders::Wallet,
    merchants::{Merchant, NewMerchant},
};
use serde::Deserialize;

use crate::{
    islands::Form,
    ui::{Card, Choice, Group, Heading, Icon, LinkRow, Rows, Section, TextField, network_choice},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

/// For the wallets page.
pub fn list(holder: &HolderHandle, merchants: &[Merchant]) -> AnyView {
    let row = |merchant: &Merchant| {
        let detail = format!("Paid on {}", holder.settings().networks.name_of(&merchant.network));
        view! { <LinkRow href=format!("/merchants/{}", merchant.id) icon=Icon::Shop name=merchant.name.clone() detail /> }
    };
    let rows: Vec<_> = merchants.iter().map(row).collect();
    view! {
        <Section title="Get paid">
            <Rows>{rows}<LinkRow href="/merchants" icon=Icon::Plus name="Open a merchant" detail="Sell an API or content to agents" /></Rows>
        </Section>
    }
    .into_any()
}

/// Posted as a [`Payout`]. With no `current` merchant, the first wallet is chosen.
pub(super) fn payout_fields(wallets: &[Wallet], current: Option<&Merchant>) -> AnyView {
    let chosen =
        current.map(|merchant| merchant.payout).or(wallets.first().map(|wallet| wallet.addresses.evm));
    let other = chosen.filter(|chosen| wallets.iter().all(|wallet| wallet.addresses.evm != *chosen));
    let choice = |wallet: &Wallet| view! { <Choice kind="radio" name="wallet" value=wallet.id.to_string() checked={Some(wallet.addresses.evm) == chosen} label=wallet.name.clone() /> };
    let choices: Vec<_> = wallets.iter().map(choice).collect();
    view! {
        {choices}
        <Choice kind="radio" name="wallet" value="other" checked=other.is_some() label="Another address" hint="Payments to it cannot be refunded from here." />
        <TextField name="address" label="That address" placeholder="0x…" value=other.map(|address| address.to_string()).unwrap_or_default() />
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Payout {
    wallet: String,
    address: String,
}

impl Payout {
    /// An address that is only left over in its field from `current` does not stand against choosing a wallet.
    pub(super) async fn address(&self, holder: &HolderHandle, current: Option<&Merchant>) -> Result<String> {
        let is_typed = !self.address.trim().is_empty()
            && current.is_none_or(|merchant| self.address.parse() != Ok(merchant.payout));
        match self.wallet.as_str() {
            "other" => Ok(self.address.clone()),
            _ if is_typed => Err(Error::invalid(
                "You chose a wallet and also typed an address. Choose “Another address”, or clear it.",
            )
            .into()),
            wallet => Ok(holder.wallet(&wallet.into()).await?.addresses.evm.to_string()),
        }
    }
}

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let wallets = holder.wallets().await?;
    Ok(Page::in_tab(Tab::Wallets, "Open a merchant").render(&app, || {
        let (payout, networks) = (payout_fields(&wallets, None), network_choice(&holder.settings().networks));
        view! {
            <Heading title="Open a merchant" lead="Take payments from this server's agents, and from any x402 buyer. You pay no gas." />
            <Form action="/merchants" label="Open the merchant" needs_script=true>
                <Card><TextField name="name" label="Name" hint="Payers see it when they approve. It cannot be changed." /></Card>
                {networks}
                <Group legend="Pay out to">{payout}</Group>
            </Form>
        }
    }))
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
    network: NetworkId,
}

pub async fn create(SignedIn(holder): SignedIn, posted: Posted<Named>) -> Result<Done> {
    let payout = posted.also::<Payout>()?.address(&holder, None).await?;
    let new = NewMerchant { name: &posted.fields.name, network: &posted.fields.network, payout: &payout };
    Ok(Done::to(format!("/merchants/{}/setup", holder.open_merchant(new, posted.proof()).await?)))
}
