//! How a request is summed up, wherever it appears.

use leptos::prelude::*;
use purser_domain::{
    catalogue,
    escrow::{EscrowStage, Remedy},
    money::{Currency, Micros},
    network::{NetworkId, Networks},
    reason::Code,
    request::{Delivery, Request, Status},
    terms::Purpose,
    time::Timestamp,
};
use purser_gateway::payments::Listed;

use super::{Badge, Fact, Tone, words};

/// Never an address, which tells a person nothing.
pub fn payee_name(request: &Request) -> String {
    if request.ask.purpose.is_own_move() {
        let last = request.route().and_then(|route| route.legs.last());
        return last.map_or_else(
            || "another coin or network".to_owned(),
            |leg| {
                format!(
                    "{} on {}",
                    leg.remainder().symbol,
                    catalogue::networks().name_of(&leg.transfer.network)
                )
            },
        );
    }
    let unnamed = if request.ask.purpose.sale().is_some() { "a buyer" } else { "a wallet address" };
    request.ask.purpose.payee_name().unwrap_or(unnamed).to_owned()
}

pub fn asker(request: &Request, agent_name: Option<&str>) -> String {
    if request.ask.purpose == Purpose::Unrecorded {
        return "This wallet".into();
    }
    let merchant = request.ask.purpose.sale().map(|sale| sale.merchant_name.as_str());
    agent_name.or(merchant).unwrap_or("You").to_owned()
}

pub fn remedy_title(remedy: Remedy) -> &'static str {
    if remedy == Remedy::Refund { "Claim of an escrow refund" } else { "Dispute of an escrow" }
}

pub fn burst_total<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Micros {
    requests.into_iter().filter_map(|request| request.terms()?.total()).sum()
}

pub fn status_badge(request: &Request) -> AnyView {
    let stage = request.escrow.as_ref().map(|escrow| escrow.stage);
    let (tone, label) = match request.status() {
        Status::Submitted if request.in_transit().is_some() => (Tone::Good, "In transit"),
        Status::Settled if request.ask.purpose.is_remedy() || request.ask.purpose.is_own_move() => {
            (Tone::Good, "Done")
        }
        Status::Settled if stage == Some(EscrowStage::Refunded) => (Tone::Quiet, "Refunded"),
        Status::Settled if stage == Some(EscrowStage::Disputed) => (Tone::Warn, "Disputed"),
        Status::Settled if request.escrow_terms().is_some() && !stage.is_some_and(EscrowStage::is_over) => {
            (Tone::Good, "In escrow")
        }
        Status::PendingApproval => (Tone::Warn, "Needs you"),
        Status::Approved => (Tone::Good, "Approved"),
        Status::Submitted => (Tone::Good, "Confirming"),
        Status::Stuck => (Tone::Warn, "Unconfirmed"),
        Status::Settled if request.delivery() == Delivery::NotDelivered => (Tone::Bad, "Paid, not delivered"),
        Status::Settled if request.ask.purpose.is_transfer() => (Tone::Good, "Sent"),
        Status::Settled => (Tone::Good, "Paid"),
        Status::Partial => (Tone::Bad, "Partly done"),
        Status::Failed => (Tone::Quiet, "Not paid"),
        Status::Rejected if request.is_because(Code::Declined) => (Tone::Quiet, "Declined"),
        Status::Rejected => (Tone::Bad, "Refused"),
        Status::Expired => (Tone::Quiet, "Expired"),
        Status::Cancelled => (Tone::Quiet, "Cancelled"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

/// One of `Rows`, leading to the request's page.
pub fn request_row(listed: &Listed, currency: Currency, now: Timestamp) -> AnyView {
    let request = &listed.request;
    let (price, test) = (request.price(currency), if request.is_test() { " · test" } else { "" });
    let payee = match &request.ask.purpose {
        Purpose::Send { .. } => "Transfer".to_owned(),
        Purpose::Swap { .. } => format!("Swap to {}", payee_name(request)),
        Purpose::Bridge { .. } => format!("Bridge to {}", payee_name(request)),
        Purpose::Unrecorded => "Spent since the backup".to_owned(),
        Purpose::Withdrawal { .. } => "Withdrawal".to_owned(),
        Purpose::Refund { .. } => "Refund".to_owned(),
        Purpose::Remedy { remedy, .. } => remedy_title(*remedy).to_owned(),
        Purpose::X402 { .. } | Purpose::Sale { .. } => payee_name(request),
    };
    view! {
        <a href=format!("/requests/{}", request.id()) class="flex items-center gap-3 px-4 py-3">
            <span class="min-w-0 flex-1">
                <span class="block font-medium">{payee}</span>
                <span class="block truncate text-sm text-muted">
                    {format!("{} · {}{test}", asker(request, listed.agent_name.as_deref()), words::ago(request.ask.created_at, now))}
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
