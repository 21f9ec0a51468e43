//! The requests that a search finds, as CSV.

use axum::{extract::Query, response::Response};
use futures::stream;
use purser_domain::{
    ids::RequestId,
    money::{Currency, Micros},
};
use purser_gateway::{
    HolderHandle,
    payments::{Filter, Listed},
};
use serde::Serialize;

use super::Asked;
use crate::web::{Result, SignedIn, spreadsheet};

const ROWS_AT_A_TIME: usize = 500;
const COLUMNS: [&str; 21] = [
    "id",
    "created",
    "status",
    "delivery",
    "agent",
    "payee",
    "address",
    "amount",
    "asset",
    "value",
    "currency",
    "fee",
    "fee_asset",
    "network",
    "test_money",
    "url",
    "reason",
    "description",
    "transaction",
    "kind",
    "counted",
];

/// The name that agents see too.
fn word(value: impl Serialize) -> Option<String> {
    Some(serde_json::to_value(value).ok()?.as_str()?.to_owned())
}

fn row(Listed { request, agent_name }: &Listed, currency: Currency) -> [String; 21] {
    let (ask, (transfer, value)) = (&request.ask, request.payment().unzip());
    let fee = request.fee().and_then(|(fee, paid)| Some(fee.most.with_units(paid?)));
    let url = ask.purpose.url().map(str::to_owned);
    [
        Some(ask.id.to_string()),
        Some(ask.created_at.to_string()),
        word(request.status()),
        url.as_ref().and_then(|_| word(request.delivery())),
        agent_name.clone(),
        ask.purpose.payee_name().map(str::to_owned),
        transfer.map(|transfer| transfer.payee.to_string()),
        transfer.map(|transfer| transfer.amount.decimal()),
        transfer.map(|transfer| transfer.amount.symbol.clone()),
        value.flatten().map(|value| value.to_string()),
        Some(currency.code().to_owned()),
        fee.as_ref().map(|fee| fee.decimal()),
        fee.map(|fee| fee.symbol),
        transfer.map(|transfer| transfer.network.to_string()),
        Some(request.is_test().to_string()),
        url,
        ask.reason.clone(),
        ask.description.clone(),
        request.transaction().map(str::to_owned),
        word(ask.purpose.protocol()),
        Some(request.steps().iter().map(|step| step.counted().total()).sum::<Micros>().to_string()),
    ]
    .map(Option::unwrap_or_default)
}

pub async fn download(SignedIn(holder): SignedIn, Query(asked): Query<Asked>) -> Result<Response> {
    let next_page = async |(holder, filter, cursor): (HolderHandle, Filter, Option<RequestId>)| {
        let Some(cursor) = cursor else { return Ok(None) };
        let page = holder.search(&filter, ROWS_AT_A_TIME, Some(cursor.as_str())).await?;
        Ok(Some((
            page.items.iter().map(|listed| row(listed, holder.holder().currency)).collect(),
            (holder, filter, page.next),
        )))
    };
    Ok(spreadsheet::download(
        "activity",
        COLUMNS,
        stream::try_unfold((holder, asked.filter()?, Some("".into())), next_page),
    ))
}
