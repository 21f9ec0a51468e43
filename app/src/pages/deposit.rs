//! The addresses that fund a wallet.

use leptos::prelude::*;
use purser_domain::{
    address::Address,
    network::{Network, Realm},
};
use purser_gateway::{HolderHandle, holders::Wallet};
use qrcode::{QrCode, render::svg};

use crate::{
    ui::{Fold, LinkButton, Rows, Snippet, words},
    web::Result,
};

/// Real money is taken only once it could be recovered.
pub async fn may_deposit(holder: &HolderHandle) -> Result<bool> {
    Ok(holder.settings().networks.iter().all(|network| network.realm == Realm::Test)
        || holder.is_backed_up().await?)
}

pub fn deposit(holder: &HolderHandle, wallet: &Wallet, may_deposit: bool) -> AnyView {
    if !may_deposit {
        return view! {
            <p class="text-sm text-muted">"First write down your recovery phrase, so that your money outlives this server."</p>
            <LinkButton href="/backup">"Back up your phrase"</LinkButton>
        }.into_any();
    }
    let mut by_address: Vec<(Address, Vec<&Network>)> = Vec::new();
    for network in holder.settings().networks.iter() {
        let address = wallet.addresses.on(network);
        match by_address.iter_mut().find(|(known, _)| *known == address) {
            Some((_, networks)) => networks.push(network),
            None => by_address.push((address, vec![network])),
        }
    }
    // One at a time, so that a camera cannot catch the wrong code.
    let addresses = match by_address.as_slice() {
        [(only, networks)] => address_card(*only, networks),
        several => {
            let fold = |(address, networks): &(Address, Vec<&Network>)| {
                let (label, card) = (
                    words::list(networks.iter().map(|network| network.name.to_owned())),
                    address_card(*address, networks),
                );
                view! { <Fold label is_row=true>{card}</Fold> }
            };
            let folds: Vec<_> = several.iter().map(fold).collect();
            view! { <Rows>{folds}</Rows> }.into_any()
        }
    };
    let is_test = |network: &Network| network.realm == Realm::Test && network.explorer.is_some();
    let faucet = holder.settings().networks.iter().any(is_test).then(|| {
        view! { <p class="text-sm text-muted">"Test USDC is free from "<a href="https://faucet.circle.com" rel="noreferrer" class="text-brand underline">"Circle's faucet"</a>"."</p> }
    });
    view! { {addresses} {faucet} <p class="text-sm text-muted">"The keys live on this server, so keep no more here than your agents need."</p>
    }.into_any()
}

fn address_card(address: Address, networks: &[&Network]) -> AnyView {
    let accepted = networks.iter().map(|network| {
        format!(
            "{} on {}",
            words::list(network.assets.iter().map(|asset| asset.symbol.to_owned())),
            network.name
        )
    });
    let (advice, address) =
        (format!("Send only {}.", accepted.collect::<Vec<_>>().join("; ")), address.to_string());
    let image = QrCode::new(&address).map(|code| code.render::<svg::Color>().build()).unwrap_or_default();
    let image = image.find("<svg").and_then(|start| image.get(start..)).unwrap_or_default().to_owned();
    view! {
        <div role="img" aria-label="The address as a QR code" class="qr mx-auto w-48 overflow-hidden rounded-xl" inner_html=image></div>
        <Snippet text=address />
        <p class="text-sm text-muted">{advice}</p>
    }
    .into_any()
}
