//! A merchant's takings and its list of payments.

use axum::{
    extract::{Query, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::SaleId,
    money::{Amount, Units},
    sale::{Sale, SaleState},
    time::Timestamp,
};
use purser_gateway::{
    merchants::{OwnedMerchant, Terminal},
    sales::Cursor,
};
use serde::Deserialize;

use super::{Owned, path, render};
use crate::{
    islands::Look,
    ui::{Badge, Bar, Card, Chart, Empty, Figure, Icon, LinkButton, Rows, Tone, words},
    web::{App, Result},
};

const PAGE_SIZE: usize = 30;

#[derive(Deserialize)]
pub struct Position {
    before: Option<SaleId>,
}

pub async fn page(
    State(app): State<App>,
    Owned(owned): Owned,
    Query(position): Query<Position>,
) -> Result<Response> {
    let takings = if position.before.is_none() { owned.takings().await? } else { Vec::new() };
    let page = owned.sales(PAGE_SIZE, &position.before.map_or(Cursor::Newest, Cursor::OlderThan)).await?;
    let terminals = owned.terminals().await?;
    Ok(render(&app, &owned, "Payments", || {
        if page.sales.is_empty() {
            let setup = path(&owned, "/setup");
            return view! {
                <Empty icon=Icon::Shop title="No payments yet">"Make a secret key, and have your server confirm an agent's token with it."</Empty>
                <LinkButton href=setup>"Set it up"</LinkButton>
            }.into_any();
        }
        let rows: Vec<_> = page.sales.iter().map(|sale| row(&owned, sale, &terminals)).collect();
        let older = page
            .sales
            .last()
            .filter(|_| page.has_more)
            .map(|last| path(&owned, &format!("?before={}", last.id)));
        view! {
            {takings.iter().filter_map(|days| chart(days)).collect::<Vec<_>>()}
            <Rows>{rows}</Rows>
            {older.map(|href| view! { <LinkButton href look=Look::Plain>"Older payments"</LinkButton> })}
            <LinkButton href=path(&owned, "/payments.csv") look=Look::Plain>"Download as CSV"</LinkButton>
        }
        .into_any()
    }))
}

/// `None` if nothing was taken.
fn chart(days: &[(Timestamp, Amount)]) -> Option<AnyView> {
    let total = Units(days.iter().fold(0, |sum, (_, amount)| sum.saturating_add(amount.units.0)));
    let total = days.first().filter(|_| total > Units::ZERO)?.1.with_units(total).to_string();
    let bars: Vec<_> = days
        .iter()
        .map(|(day, amount)| Bar { label: day.date(), size: amount.units.0, text: amount.to_string() })
        .collect();
    let card = view! {
        <Card>
            <Figure label="Taken in 30 days, before refunds" value=total />
            <Chart label="Takings by day" bars />
        </Card>
    };
    Some(card.into_any())
}

pub(super) fn status_badge(sale: &Sale) -> AnyView {
    let (tone, label) = match sale.state {
        SaleState::Open if sale.last_decline.is_some() => (Tone::Bad, "Declined"),
        SaleState::Open => (Tone::Quiet, "Not confirmed"),
        SaleState::AwaitingPayer { .. } => (Tone::Warn, "Awaiting payer"),
        SaleState::Processing => (Tone::Warn, "Confirming"),
        SaleState::Succeeded { .. } if sale.refunded() == sale.amount.units => (Tone::Quiet, "Refunded"),
        SaleState::Succeeded { .. } if sale.refunded() > Units::ZERO => (Tone::Good, "Partly refunded"),
        SaleState::Succeeded { .. } => (Tone::Good, "Paid"),
        SaleState::Canceled { .. } => (Tone::Quiet, "Cancelled"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

fn row(owned: &OwnedMerchant, sale: &Sale, terminals: &[Terminal]) -> AnyView {
    let terminal = terminals.iter().find(|terminal| sale.terminal.as_ref() == Some(&terminal.id));
    let source = terminal.map_or("x402", |terminal| &terminal.name).to_owned();
    view! {
        <a href=path(owned, &format!("/payments/{}", sale.id)) class="flex items-center gap-3 px-4 py-3">
            <span class="min-w-0 flex-1">
                <span class="block truncate font-medium">{sale.description.clone().unwrap_or_else(|| "Payment".into())}</span>
                <span class="block text-sm text-muted">{format!("{source} · {}", words::ago(sale.created_at, owned.now()))}</span>
            </span>
            <span class="flex shrink-0 flex-col items-end gap-1">
                <span class="font-semibold tabular-nums">{sale.amount.to_string()}</span>
                {status_badge(sale)}
            </span>
        </a>
    }
    .into_any()
}
