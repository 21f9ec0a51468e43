//! One payment to a merchant, and refunding it.

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::SaleId,
    money::Units,
    request::Status,
    sale::{Cancellation, Refund, Sale, SaleState},
};
use purser_gateway::{
    Error,
    merchants::{OwnedMerchant, Terminal},
};
use serde::Deserialize;

use super::{Owned, path, payments::status_badge, render};
use crate::{
    islands::{Form, Look},
    ui::{
        Card, Fact, Icon, LinkRow, Notice, Rows, Section, TextField, Tone, read_units, transaction_fact,
        words,
    },
    web::{App, Done, Posted, Result},
};

pub async fn page(
    State(app): State<App>,
    Owned(owned): Owned,
    Path((_, id)): Path<(u32, SaleId)>,
) -> Result<Response> {
    let (sale, terminals) = (owned.sale(&id).await?, owned.terminals().await?);
    let trouble = match &sale.state {
        SaleState::Canceled { reason: Some(Cancellation::StepUpDenied), .. } => Some("The payer declined."),
        SaleState::Canceled { reason: Some(Cancellation::StepUpExpired), .. } => {
            Some("The payer did not answer within 5 minutes.")
        }
        _ => sale.last_decline.map(|decline| decline.message()),
    };
    Ok(render(&app, &owned, "Payments", || {
        let (amount, badge, description) =
            (sale.amount.to_string(), status_badge(&sale), sale.description.clone());
        view! {
            <Card>
                <div class="flex flex-col items-center gap-2 py-2 text-center">
                    <h2 class="text-4xl font-semibold tracking-tight">{amount}</h2>
                    {description.map(|text| view! { <p class="text-muted">{text}</p> })}
                    {badge}
                </div>
            </Card>
            {trouble.map(|text| view! { <Notice tone=Tone::Warn>{text}</Notice> })}
            {facts(&owned, &sale, &terminals)}
            {sale.taken_at().map(|_| refunds(&owned, &sale))}
        }
        .into_any()
    }))
}

fn facts(owned: &OwnedMerchant, sale: &Sale, terminals: &[Terminal]) -> AnyView {
    let terminal = terminals.iter().find(|terminal| Some(&terminal.id) == sale.terminal.as_ref());
    let facts = [
        ("Id", Some(sale.id.to_string())),
        ("Created", Some(words::date_and_time(sale.created_at))),
        (
            "Taken at",
            Some(
                terminal.map_or_else(|| "The x402 facilitator".to_owned(), |terminal| terminal.name.clone()),
            ),
        ),
        ("Payer", sale.known_payer().map(|payer| payer.to_string())),
    ];
    let own = facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let metadata =
        sale.metadata.iter().map(|(key, value)| ("Metadata".to_owned(), format!("{key}: {value}")));
    let facts: Vec<_> =
        own.chain(metadata).map(|(name, value)| view! { <Fact name>{value}</Fact> }).collect();
    let transaction =
        sale.transaction().map(|hash| transaction_fact(&owned.settings().networks, &sale.network, hash));
    view! { <Rows>{facts}{transaction}</Rows> }.into_any()
}

fn refunds(owned: &OwnedMerchant, sale: &Sale) -> AnyView {
    let row = |refund: &Refund| {
        let standing = match refund.status {
            Status::PendingApproval => "Needs your approval",
            Status::Approved | Status::Submitted | Status::Stuck => "On its way",
            Status::Settled => "Refunded",
            _ => "Not made",
        };
        let (name, detail) = (
            sale.amount.with_units(refund.units).to_string(),
            format!("{standing} · {}", words::ago(refund.created_at, owned.now())),
        );
        view! { <LinkRow href=format!("/requests/{}", refund.request) icon=Icon::Wallet name detail /> }
    };
    let (rows, left): (Vec<_>, _) =
        (sale.refunds.iter().map(row).collect(), sale.amount.with_units(sale.refundable()));
    // Sending this page's form twice asks for one refund.
    let (action, seen) = (path(owned, &format!("/payments/{}/refund", sale.id)), sale.refunds.len());
    let form = (left.units > Units::ZERO).then(|| view! {
        <Card>
            <Form action label="Review the refund" look=Look::Plain>
                <input type="hidden" name="seen" value=seen />
                <TextField name="amount" label=format!("Amount, in {}", left.symbol) inputmode="decimal" value=left.decimal() hint="It goes back to the payer, from the wallet that was paid." />
            </Form>
        </Card>
    });
    view! { <Section title="Refunds">{(!rows.is_empty()).then(|| view! { <Rows>{rows}</Rows> })}{form}</Section> }.into_any()
}

#[derive(Deserialize)]
pub struct Typed {
    amount: String,
    seen: u32,
}

pub async fn refund(
    Owned(owned): Owned,
    Path((_, id)): Path<(u32, SaleId)>,
    posted: Posted<Typed>,
) -> Result<Done> {
    let units = read_units("Amount", &posted.fields.amount, &owned.sale(&id).await?.amount)?;
    let units = units.ok_or_else(|| Error::invalid("Enter how much to refund."))?;
    let (request, _) =
        owned.refund(&id, Some(units), &format!("page {id} {} {units}", posted.fields.seen)).await?;
    Ok(Done::to(format!("/requests/{request}")))
}
