//! The pages of a holder who sells.

pub mod export;
pub mod open;
pub mod payment;
pub mod payments;
pub mod setup;
pub mod webhooks;

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{ids::MerchantId, network::Realm};
use purser_gateway::{Error, merchants::OwnedMerchant};
use serde::Deserialize;

use crate::{
    ui::{Heading, Notice, Segments, Tone},
    web::{App, Failure, Page, SignedIn, Tab},
};

/// The merchant that the path names, if it is the signed-in holder's.
pub struct Owned(pub OwnedMerchant);

impl FromRequestParts<App> for Owned {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Named {
            merchant: u32,
        }
        let SignedIn(holder) = SignedIn::from_request_parts(parts, app).await?;
        let Path(Named { merchant }) =
            Path::from_request_parts(parts, app).await.map_err(|_| Error::NotFound("merchant"))?;
        Ok(Self(holder.merchant(MerchantId(merchant)).await?))
    }
}

const SECTIONS: [(&str, &str); 3] = [("Payments", ""), ("Set-up", "/setup"), ("Webhooks", "/webhooks")];

fn path(owned: &OwnedMerchant, rest: &str) -> String {
    format!("/merchants/{}{rest}", owned.merchant().id)
}

/// `section` is one of [`SECTIONS`], by its name.
fn render(
    app: &App,
    owned: &OwnedMerchant,
    section: &'static str,
    content: impl FnOnce() -> AnyView,
) -> Response {
    let merchant = owned.merchant();
    let test = if merchant.realm == Realm::Test { " · test money" } else { "" };
    let lead =
        format!("Merchant {} on {}{test}", merchant.id, owned.settings().networks.name_of(&merchant.network));
    let links = SECTIONS.map(|(name, rest)| (name, path(owned, rest))).to_vec();
    Page::in_tab(Tab::Wallets, format!("{section} · {}", merchant.name)).render(app, || {
        view! {
            <Heading title=merchant.name.clone() lead />
            {(!merchant.may_trade()).then(|| view! { <Notice tone=Tone::Warn>"It can take real money once this server's operator has verified it. Give them its number."</Notice> })}
            <Segments label="Merchant" links current=section />
            {content()}
        }
    })
}
