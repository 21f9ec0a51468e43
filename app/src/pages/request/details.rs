//! The facts of a request, and what it bought.

use leptos::prelude::*;
use purser_domain::{
    money::Currency,
    request::{Authority, Request, Status},
    sanitize,
    terms::Purpose,
};
use purser_gateway::{HolderHandle, holders::Wallet, payments::Review};

use super::downloads::picture_type;
use crate::{
    islands::Look,
    ui::{Card, Fact, LinkButton, Rows, Section, transaction_fact, words},
};

const PREVIEW_CHARS: usize = 1500;

fn fee(request: &Request, currency: Currency) -> Option<String> {
    let (fee, paid) = request.fee().filter(|(fee, _)| fee.most.units.0 > 0)?;
    let (bound, units) = paid.map_or(("Up to ", fee.most.units), |paid| ("", paid));
    let value =
        fee.value.map(|_| format!("{} · ", currency.show_rounded(fee.value_of(units)))).unwrap_or_default();
    Some(format!("{bound}{value}{}", fee.most.with_units(units)))
}

pub(super) fn facts(holder: &HolderHandle, review: &Review, wallets: &[Wallet]) -> AnyView {
    let (request, networks, currency) =
        (&review.report.request, &holder.settings().networks, holder.holder().currency);

    let (mut facts, is_burst) =
        (Vec::new(), review.question.as_ref().is_some_and(|question| !question.burst.is_empty()));
    if let Some((transfer, _)) = request.payment() {
        let network = networks.name_of(&transfer.network);
        facts.push(if is_burst {
            ("Paid in", format!("{} on {network}", transfer.amount.symbol))
        } else {
            ("Amount", format!("{} on {network}", transfer.amount))
        });
        facts.extend(fee(request, currency).map(|fee| ("Fees", fee)));
        facts.extend(
            wallets
                .iter()
                .find(|wallet| wallet.id == transfer.wallet)
                .map(|wallet| ("From", wallet.name.clone())),
        );
        facts.push((
            if request.ask.purpose.is_own_move() { "Stays with" } else { "Payee" },
            transfer.payee.to_string(),
        ));
    }
    if let Purpose::X402 { method, url, .. } = &request.ask.purpose
        && !is_burst
    {
        facts.push(("Resource", format!("{method} {url}")));
    }
    if let Some(sale) = request.ask.purpose.sale() {
        let standing =
            if sale.is_verified { "verified by this server's operator" } else { "its name is its own word" };
        facts.push(("Merchant", format!("{}, number {} ({standing})", sale.merchant_name, sale.merchant)));
    }
    let transaction = request
        .payment()
        .zip(request.transaction().filter(|_| !request.ask.purpose.is_own_move()))
        .map(|((transfer, _), hash)| transaction_fact(networks, &transfer.network, hash));
    let facts: Vec<_> = facts.into_iter().map(|(name, value)| view! { <Fact name>{value}</Fact> }).collect();
    let href = format!("/requests/{}/receipt", request.id());
    let receipt = (request.status() == Status::Settled && request.authority() != Some(&Authority::Found))
        .then(|| view! { <LinkButton href look=Look::Plain>"Download the receipt"</LinkButton> });
    view! { <Section title="Details"><Rows>{facts}{transaction}</Rows>{receipt}</Section> }.into_any()
}

/// A seller's content is shown only as text or as a picture, and otherwise only downloaded.
pub(super) fn content(review: &Review) -> Option<AnyView> {
    let (response, path) =
        (review.report.response.as_ref()?, format!("/requests/{}", review.report.request.id()));
    let as_text =
        |text: String| view! { <p class="whitespace-pre-wrap font-mono text-sm">{text}</p> }.into_any();
    let preview = match response.text() {
        _ if picture_type(response).is_some() => {
            view! { <img src=format!("{path}/image") alt="The picture that the seller sent" class="mx-auto max-h-96 rounded-xl" /> }.into_any()
        }
        Some(text) => as_text(sanitize::text(text, PREVIEW_CHARS).into_owned()),
        None => as_text(format!("{}, {}", response.content_type.as_deref().unwrap_or("A file"), words::count(response.body.len() as u64, "byte"))),
    };
    let section = view! {
        <Section title="What the seller sent">
            <Card>{preview}<LinkButton href=format!("{path}/content") look=Look::Small>"Download"</LinkButton></Card>
        </Section>
    };
    Some(section.into_any())
}
