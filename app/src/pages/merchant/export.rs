//! A merchant's payments as CSV.

use axum::response::Response;
use futures::stream;
use purser_domain::sale::Sale;
use purser_gateway::{
    MerchantHandle,
    sales::{Cursor, wire::Status},
};

use super::Owned;
use crate::web::spreadsheet;

const ROWS_AT_A_TIME: usize = 500;
const COLUMNS: [&str; 12] = [
    "id",
    "created",
    "status",
    "amount",
    "refunded",
    "asset",
    "network",
    "terminal",
    "description",
    "payer",
    "transaction",
    "decline",
];

fn row(sale: &Sale) -> [String; 12] {
    [
        sale.id.to_string(),
        sale.created_at.to_string(),
        Status::of(sale).name(),
        sale.amount.decimal(),
        sale.amount.with_units(sale.refunded()).decimal(),
        sale.amount.symbol.clone(),
        sale.network.to_string(),
        sale.terminal.clone().unwrap_or_default(),
        sale.description.clone().unwrap_or_default(),
        sale.known_payer().map(|payer| payer.to_string()).unwrap_or_default(),
        sale.transaction().unwrap_or_default().to_owned(),
        sale.last_decline.map(|decline| decline.code()).unwrap_or_default().to_owned(),
    ]
}

pub async fn download(Owned(owned): Owned) -> Response {
    let next_page = async |(merchant, cursor): (MerchantHandle, Cursor)| {
        let sales = merchant.sales(ROWS_AT_A_TIME, &cursor).await?.sales;
        Ok(sales
            .last()
            .map(|last| (sales.iter().map(row).collect(), (merchant, Cursor::OlderThan(last.id.clone())))))
    };
    let name = format!("payments-{}", owned.merchant().id);
    spreadsheet::download(
        &name,
        COLUMNS,
        stream::try_unfold((MerchantHandle::clone(&owned), Cursor::Newest), next_page),
    )
}
