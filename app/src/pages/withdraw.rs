//! Taking money out of a wallet. This only makes the request; its own page takes the passkey.

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{ids::WalletId, money::Units};
use purser_gateway::{Error, transfers::Order};
use serde::Deserialize;

use crate::{
    islands::Form,
    ui::{Card, Choice, Empty, Group, Heading, Icon, TextField},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Path(id): Path<WalletId>,
) -> Result<Response> {
    let wallet = holder.wallet(&id).await?;
    let mut balances = holder.balances().await?.read;
    balances.retain(|balance| balance.wallet == id && balance.amount.units > Units::ZERO);
    Ok(Page::in_tab(Tab::Wallets, "Withdraw").render(&app, move || {
        let choices: Vec<_> = balances.iter().enumerate().map(|(index, balance)| {
            let (value, hint) = (format!("{} {}", balance.network, balance.amount.symbol), format!("You have {}", balance.amount));
            let label = format!("{} on {}", balance.amount.symbol, holder.settings().networks.name_of(&balance.network));
            view! { <Choice kind="radio" name="source" value checked=index == 0 label hint /> }
        }).collect();
        view! {
            <Heading title="Withdraw" lead=format!("From {}. No limit applies to you.", wallet.name) />
            {if choices.is_empty() {
                view! { <Empty icon=Icon::Wallet title="Nothing to withdraw">"No balance could be found in this wallet. See Wallets for its balances, and for any network that cannot be reached."</Empty> }.into_any()
            } else {
                view! {
                    <Form action=format!("/wallets/{id}/withdraw") label="Review">
                        <Group legend="What">{choices}</Group>
                        <Card>
                            <TextField name="amount" label="Amount" hint="In that coin, or “all”." />
                            <TextField name="to" label="To address"  hint="It must accept this coin on this network." />
                        </Card>
                    </Form>
                }.into_any()
            }}
        }
    }))
}

#[derive(Deserialize)]
pub struct Typed {
    source: String,
    amount: String,
    to: String,
}

pub async fn ask(
    SignedIn(holder): SignedIn,
    Path(id): Path<WalletId>,
    posted: Posted<Typed>,
) -> Result<Done> {
    let Typed { source, amount, to } = posted.fields;
    let (network, asset) =
        source.split_once(' ').ok_or_else(|| Error::invalid("Choose what to withdraw."))?;
    let request = holder.withdraw(&id, &network.into(), Order { to, asset: asset.into(), amount }).await?;
    if request.expires_at().is_none() {
        return Err(Error::Invalid(request.explanation()).into());
    }
    Ok(Done::to(format!("/requests/{}", request.id())))
}
