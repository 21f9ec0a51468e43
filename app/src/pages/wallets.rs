//! Wallets: their balances, and the address that funds each.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_domain::{money::Units, network::Realm};
use purser_gateway::{HolderHandle, holders::Wallet, networks::Balances};
use qrcode::{QrCode, render::svg};
use serde::Deserialize;

use crate::{
    islands::{Form, Look},
    ui::{Badge, Card, Heading, Rows, Section, Snippet, TextField, Tone},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let (wallets, balances) = (holder.wallets().await?, holder.balances().await?);
    let (passes, merchants) = (holder.passes().await?, holder.merchants().await?);
    let has_real_money = holder.settings().networks.iter().any(|network| network.realm == Realm::Main);
    let may_deposit = !has_real_money || holder.is_backed_up().await?;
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
            <span class="shrink-0 text-lg font-semibold tabular-nums">{figure}</span>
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
                && (balance.amount.units > Units::ZERO || balance.amount.symbol == "USDC")
        })
        .map(|balance| {
            let test = if balance.realm == Realm::Test { " · test money" } else { "" };
            let held = if balance.held.units == Units::ZERO {
                String::new()
            } else {
                format!(" · {} held for payments", balance.held)
            };
            let figure = balance
                .value
                .map_or_else(|| balance.amount.to_string(), |value| currency.show_rounded(value));
            row(
                &format!("{} on {}", balance.amount.symbol, networks.name_of(&balance.network)),
                format!("{}{test}{held}", balance.amount),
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

    let deposit = if may_deposit {
        deposit_address(holder, wallet)
    } else {
        view! { <a href="/backup" class="block px-4 py-3 font-medium text-brand">"Back up your phrase to add money"</a> }.into_any()
    };
    let withdraw = format!("/wallets/{}/withdraw", wallet.id);
    view! {
        <Section title=wallet.name.clone()>
            <Rows>
                {rows}
                {deposit}
                <a href=withdraw class="block px-4 py-3 font-medium text-brand">"Withdraw"</a>
            </Rows>
        </Section>
    }
    .into_any()
}

fn deposit_address(holder: &HolderHandle, wallet: &Wallet) -> AnyView {
    let accepted = holder.settings().networks.iter().map(|network| {
        let symbols: Vec<_> = network.assets.iter().map(|asset| asset.symbol).collect();
        format!("{} on {}", symbols.join(", "), network.name)
    });
    let advice = format!(
        "Send only {}. The keys live on this server, so keep no more here than your agents need.",
        accepted.collect::<Vec<_>>().join("; ")
    );
    let address = wallet.evm_address.to_string();
    let image = QrCode::new(&address).map(|code| code.render::<svg::Color>().build()).unwrap_or_default();
    let image = image.find("<svg").and_then(|start| image.get(start..)).unwrap_or_default().to_owned();
    view! {
        <details class="px-4 py-3">
            <summary class="font-medium text-brand">"Add money"</summary>
            <div class="flex flex-col gap-4 pb-1 pt-4">
                <div role="img" aria-label="The address as a QR code" class="qr mx-auto w-48 overflow-hidden rounded-xl" inner_html=image></div>
                <Snippet text=address />
                <p class="text-sm text-muted">{advice}</p>
            </div>
        </details>
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

pub async fn add(SignedIn(holder): SignedIn, posted: Posted<Named>) -> Result<Done> {
    holder.add_wallet(&posted.fields.name).await?;
    Ok(Done::to("/wallets"))
}
