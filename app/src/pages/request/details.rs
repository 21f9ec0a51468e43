//! The facts of a request, and what it bought.

use leptos::prelude::*;
use purser_domain::{
    money::Currency,
    request::{Authority, Request, Status},
    sanitize,
    terms::Purpose,
};
use purser_gateway::{HolderHandle, holders::Wallet, payments::Review};

use crate::{
    islands::Look,
    ui::{Card, Fact, LinkButton, Rows, Section, transaction_fact, words},
};

const PREVIEW_CHARS: usize = 1500;

fn fee(request: &Request, currency: Currency) -> String {
    let Some((fee, paid)) = request.fee().filter(|(fee, _)| fee.most.units.0 > 0) else {
        return "None for you".into();
    };
    let (bound, units) = paid.map_or(("Up to ", fee.most.units), |paid| ("", paid));
    let value =
        fee.value.map(|_| format!("{} · ", currency.show_rounded(fee.value_of(units)))).unwrap_or_default();
    format!("{bound}{value}{}", fee.most.with_units(units))
}

pub(super) fn facts(holder: &HolderHandle, review: &Review, wallets: &[Wallet]) -> AnyView {
    let (request, networks, currency) =
        (&review.report.request, &holder.settings().networks, holder.holder().currency);

    let mut facts = Vec::new();
    if let Some((transfer, _)) = request.payment() {
        facts.push(("Amount", format!("{} on {}", transfer.amount, networks.name_of(&transfer.network))));
        facts.push(("Network fee", fee(request, currency)));
        facts.extend(
            wallets
                .iter()
                .find(|wallet| wallet.id == transfer.wallet)
                .map(|wallet| ("From", wallet.name.clone())),
        );
        if let (Some(question), Some(agent), Some(value)) =
            (&review.question, &review.agent, request.terms().and_then(|terms| terms.total()))
        {
            let left = agent.policy.per_day.left_after(question.usage.day).left_after(value);
            facts.push(("Leaves this agent", format!("{} for 24 hours", currency.show(left))));
        }
        facts.push(("Payee", transfer.payee.to_string()));
    }
    if let Purpose::X402 { method, url, .. } = &request.ask.purpose {
        facts.push(("Resource", format!("{method} {url}")));
    }
    if let Some(sale) = request.ask.purpose.sale() {
        let standing =
            if sale.is_verified { "verified by this server's operator" } else { "its name is its own word" };
        facts.push(("Merchant", format!("{}, number {} ({standing})", sale.merchant_name, sale.merchant)));
    }
    facts.push(("Asked", words::date_and_time(request.ask.created_at)));
    facts.extend(request.authority().map(|authority| {
        let by = match authority {
            Authority::Holder { .. } => "You",
            Authority::Lease(_) => "A lease that you granted",
            Authority::Policy { .. } => "The agent's policy",
        };
        ("Allowed by", by.to_owned())
    }));

    let transaction = request
        .payment()
        .zip(request.transaction())
        .map(|((transfer, _), hash)| transaction_fact(networks, &transfer.network, hash));
    let facts: Vec<_> = facts.into_iter().map(|(name, value)| view! { <Fact name>{value}</Fact> }).collect();
    view! { <Section title="Details"><Rows>{facts}{transaction}</Rows></Section> }.into_any()
}

/// A seller's content is shown only as text, and otherwise only downloaded.
pub(super) fn content(review: &Review) -> AnyView {
    let (request, path) = (&review.report.request, format!("/requests/{}", review.report.request.id()));
    let receipt = (request.status() == Status::Settled).then(|| view! { <LinkButton href=format!("{path}/receipt") look=Look::Plain>"Download the receipt"</LinkButton> });
    let answer = review.report.response.as_ref().map(|response| {
        let preview = match response.text() {
            Some(text) => sanitize::text(text, PREVIEW_CHARS).into_owned(),
            None => format!(
                "{}, {}",
                response.content_type.as_deref().unwrap_or("A file"),
                words::count(response.body.len() as u64, "byte")
            ),
        };
        view! {
            <Section title="What the seller sent">
                <Card>
                    <p class="whitespace-pre-wrap font-mono text-sm">{preview}</p>
                    <LinkButton href=format!("{path}/content") look=Look::Small>"Download"</LinkButton>
                </Card>
            </Section>
        }
    });
    view! { {answer}{receipt} }.into_any()
}
