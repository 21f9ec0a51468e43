//! Wallets: their balances, and adding one.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_domain::{money::Units, network::Realm};
use purser_gateway::{HolderHandle, holders::Wallet, networks::Balances};
use serde::Deserialize;

use super::deposit::{deposit, may_deposit};
use crate::{
    islands::{Form, Look},
    ui::{Badge, Card, Figure, Fold, Glyph, Heading, Icon, Rows, Section, TextField, Tone},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let (wallets, balances) = (holder.wallets().await?, holder.balances().await?);
    let (passes, merchants) = (holder.passes().await?, holder.merchants().await?);
    let may_deposit = may_deposit(&holder).await?;
    Ok(Page::in_tab(Tab::Wallets, "Wallets").render(&app, || {
        view! {
            <Heading title="Wallets" />
            {wallets.iter().map(|each| wallet(&holder, each, &balances, may_deposit)).collect::<Vec<_>>()}
            {super::passes::list(&holder, &passes)}
            {super::merchant::open::list(&holder, &merchants)}
            <Section title="Keep money apart">
                <Card>
                    <Form action="/wallets" label="Add a wallet" look=Look::Plain>
                        <TextField name="name" label="Name of the new wallet" hint="An agent can only use the wallets that you give it." />
                    </Form>
                </Card>
            </Section>
        }
    }))
}

fn row(title: &str, detail: String, figure: AnyView) -> AnyView {
    view! {
        <div class="flex items-center justify-between gap-3 px-4 py-3">
            <span class="min-w-0">
                <span class="block font-medium">{title.to_owned()}</span>
                <span class="block text-sm text-muted">{detail}</span>
            </span>
            <span class="shrink-0 font-semibold tabular-nums">{figure}</span>
        </div>
    }
    .into_any()
}

fn wallet(holder: &HolderHandle, wallet: &Wallet, balances: &Balances, may_deposit: bool) -> AnyView {
    let (networks, currency) = (&holder.settings().networks, holder.holder().currency);
    let read = balances
        .read
        .iter()
        .filter(|balance| {
            balance.wallet == wallet.id
                && (balance.amount.units > Units::ZERO
                    || balance.arriving.units > Units::ZERO
                    || balance.amount.symbol.starts_with("USD"))
        })
        .map(|balance| {
            let held = if balance.held.units.min(balance.amount.units) == Units::ZERO {
                String::new()
            } else {
                format!(
                    ", of which {} is signed for and not yet collected",
                    balance.amount.with_units(balance.held.units.min(balance.amount.units))
                )
            };
            let arriving = if balance.arriving.units == Units::ZERO {
                String::new()
            } else {
                format!(", and {} in transit", balance.arriving)
            };
            let figure = balance
                .value
                .map_or_else(|| balance.amount.to_string(), |value| currency.show_rounded(value));
            row(
                &format!("{} on {}", balance.amount.symbol, networks.name_of(&balance.network)),
                format!("{}{held}{arriving}", balance.amount),
                figure.into_any(),
            )
        });
    let unread = balances.unread.iter().filter(|unread| unread.wallet == wallet.id).map(|unread| {
        let detail = format!("Could not be read: {}.", unread.problem);
        row(
            &format!("{} on {}", unread.symbol, networks.name_of(&unread.network)),
            detail,
            view! { <Badge tone=Tone::Warn>"Unknown"</Badge> }.into_any(),
        )
    });
    let rows: Vec<_> = read.chain(unread).collect();

    let (deposit, withdraw) =
        (deposit(holder, wallet, may_deposit), format!("/wallets/{}/withdraw", wallet.id));
    let totals = totals(holder, wallet, balances);
    view! {
        <Section title=wallet.name.clone()>
            <Rows>
                {(!totals.is_empty()).then(|| view! { <div class="flex flex-wrap gap-x-10 gap-y-3 p-4">{totals}</div> })}
                {rows}
                <Fold label="Add money" is_row=true>{deposit}</Fold>
                <a href=withdraw class="flex items-center justify-between px-4 py-3 font-medium text-brand">"Withdraw"<Glyph icon=Icon::Chevron /></a>
            </Rows>
        </Section>
    }
    .into_any()
}

/// Real money and test money are never added together.
fn totals(holder: &HolderHandle, wallet: &Wallet, balances: &Balances) -> Vec<AnyView> {
    let total = |(realm, label): (Realm, &'static str)| {
        let read: Vec<_> = balances
            .read
            .iter()
            .filter(|balance| balance.wallet == wallet.id && balance.realm == realm)
            .collect();
        let is_in_realm =
            |network| holder.settings().networks.get(network).is_some_and(|network| network.realm == realm);
        let is_partial =
            balances.unread.iter().any(|unread| unread.wallet == wallet.id && is_in_realm(&unread.network))
                || read.iter().any(|balance| balance.value.is_none() && balance.amount.units > Units::ZERO);
        let value =
            holder.holder().currency.show_rounded(read.iter().filter_map(|balance| balance.value).sum());
        let label = if is_partial { format!("{label}, at least") } else { label.to_owned() };
        (!read.is_empty()).then(|| view! { <Figure label value /> }.into_any())
    };
    [(Realm::Main, "Balance"), (Realm::Test, "Test money")].into_iter().filter_map(total).collect()
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

pub async fn add(SignedIn(holder): SignedIn, posted: Posted<Named>) -> Result<Done> {
    holder.add_wallet(&posted.fields.name).await?;
    Ok(Done::to("/wallets"))
}
