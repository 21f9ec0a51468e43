//! How a request is summed up, wherever it appears.

use leptos::prelude::*;
use purser_domain::{
    money::Currency,
    network::{NetworkId, Networks, Realm},
    reason::Code,
    request::{Delivery, Request, Status},
    time::Timestamp,
};
use purser_gateway::payments::Listed;

use super::{Badge, Fact, Tone, words};

pub struct Headline {
    /// In the account currency where there is a price.
    pub price: String,
    pub payee: String,
    pub is_test: bool,
}

pub fn headline(request: &Request, currency: Currency) -> Headline {
    let payment = request.payment();
    let address = || payment.map(|(transfer, _)| transfer.payee.short());
    Headline {
        price: payment.map_or_else(
            || "No price".into(),
            |(transfer, value)| {
                value.map_or_else(|| transfer.amount.to_string(), |value| currency.show(value))
            },
        ),
        payee: request.ask.purpose.payee_name().map(str::to_owned).or_else(address).unwrap_or_default(),
        is_test: payment.is_some_and(|(transfer, _)| transfer.realm == Realm::Test),
    }
}

pub fn status_badge(request: &Request) -> AnyView {
    let because = |code| request.reasons().iter().any(|reason| reason.code == code);
    let (tone, label) = match request.status() {
        Status::PendingApproval => (Tone::Warn, "Needs you"),
        Status::Approved => (Tone::Good, "Approved"),
        Status::Submitted => (Tone::Good, "Confirming"),
        Status::Stuck => (Tone::Warn, "Unconfirmed"),
        Status::Settled if request.delivery() == Delivery::NotDelivered => (Tone::Bad, "Paid, not delivered"),
        Status::Settled if request.ask.purpose.is_transfer() => (Tone::Good, "Sent"),
        Status::Settled => (Tone::Good, "Paid"),
        Status::Partial => (Tone::Bad, "Partly done"),
        Status::Failed => (Tone::Quiet, "Not paid"),
        Status::Rejected if because(Code::Declined) => (Tone::Quiet, "Declined"),
        Status::Rejected => (Tone::Bad, "Refused"),
        Status::Expired => (Tone::Quiet, "Expired"),
        Status::Cancelled => (Tone::Quiet, "Cancelled"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

/// One of `Rows`, leading to the request's page.
pub fn request_row(listed: &Listed, currency: Currency, now: Timestamp) -> AnyView {
    let request = &listed.request;
    let Headline { price, payee, is_test } = headline(request, currency);
    let own = if request.ask.purpose.sale().is_some() { "Refund" } else { "Withdrawal" };
    let test = if is_test { " · test" } else { "" };
    view! {
        <a href=format!("/requests/{}", request.id()) class="flex items-center gap-3 px-4 py-3">
            <span class="min-w-0 flex-1">
                <span class="block font-medium">{payee}</span>
                <span class="block truncate text-sm text-muted">
                    {format!("{} · {}{test}", listed.agent_name.as_deref().unwrap_or(own), words::ago(request.ask.created_at, now))}
                </span>
            </span>
            <span class="flex max-w-40 shrink-0 flex-col items-end gap-1">
                <span class="font-semibold tabular-nums">{price}</span>
                {status_badge(request)}
            </span>
        </a>
    }
    .into_any()
}

/// With a link to the network's explorer, if it has one.
pub fn transaction_fact(networks: &Networks, network: &NetworkId, hash: &str) -> AnyView {
    let (explorer, hash) =
        (networks.describe(network).and_then(|network| network.transaction_url(hash)), hash.to_owned());
    let shown = match explorer {
        Some(href) => {
            view! { <a href=href rel="noreferrer" class="text-brand underline">{hash}</a> }.into_any()
        }
        None => hash.into_any(),
    };
    view! { <Fact name="Transaction">{shown}</Fact> }.into_any()
}
