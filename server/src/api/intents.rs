//! Payment intents and their refunds.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{Query, rejection::QueryRejection},
    http::StatusCode,
};
use purser_domain::sale::{Cancellation, Sale, SaleState};
use purser_gateway::{
    Error,
    merchants::Scope,
    sales::{
        Cursor, NewSale,
        wire::{PaymentIntent, Refund},
    },
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Failure,
    input::{Body, Call, IdInPath, Whole, parse, sale_id},
};

type Answer<T = PaymentIntent> = Result<Json<T>, Failure>;

fn show(sale: Sale) -> Answer {
    Ok(Json((&sale).into()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewIntent {
    /// In base units of USDC.
    amount: Whole,
    #[schema(example = "tml_ZP-7730-Q")]
    terminal: String,
    /// Only usdc, which is the default.
    #[schema(pattern = "^[uU][sS][dD][cC]$")]
    currency: Option<String>,
    /// Shown to the card holder.
    #[schema(max_length = 500)]
    description: Option<String>,
    /// Yours: up to 20 keys of 40 characters, with values of 500.
    metadata: Option<BTreeMap<String, String>>,
}

/// Create a payment intent
#[utoipa::path(
    post, path = "/v1/payment_intents", tag = "Sellers", security(("secret_key" = [])), params(Call), request_body = NewIntent,
    responses((status = OK, description = "The payment intent", body = PaymentIntent), Failure)
)]
pub async fn create(call: Call, body: Body) -> Answer {
    let merchant = call.merchant(Scope::Write).await?;
    let NewIntent { amount, terminal, currency, description, metadata } = parse(body)?;
    if currency.is_some_and(|currency| !currency.eq_ignore_ascii_case("usdc")) {
        return Err(Error::parameter("currency", "The only currency is usdc.").into());
    }
    let new = NewSale { units: amount.into(), terminal, description, metadata: metadata.unwrap_or_default() };
    show(merchant.create_sale(new, &call.idempotency_key).await?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    #[param(minimum = 1, maximum = 100, default = 10)]
    limit: Option<usize>,
    /// A payment intent's id. The page has those that are older.
    starting_after: Option<String>,
    /// A payment intent's id. The page has those that are newer.
    ending_before: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct IntentList {
    #[schema(example = "list")]
    object: &'static str,
    /// Newest first.
    data: Vec<PaymentIntent>,
    has_more: bool,
}

/// List payment intents
#[utoipa::path(
    get, path = "/v1/payment_intents", tag = "Sellers", security(("secret_key" = [])), params(Paging),
    responses((status = OK, description = "One page", body = IntentList), Failure)
)]
pub async fn list(call: Call, query: Result<Query<Paging>, QueryRejection>) -> Answer<IntentList> {
    let merchant = call.merchant(Scope::Read).await?;
    let Query(paging) = query.map_err(Error::invalid)?;
    let limit = Some(paging.limit.unwrap_or(10)).filter(|limit| (1..=100).contains(limit));
    let limit = limit.ok_or_else(|| Error::parameter("limit", "limit must be from 1 to 100."))?;
    let known = async |id: String| merchant.sale(&id.as_str().into()).await.map(|sale| sale.id);
    let cursor = match (paging.starting_after, paging.ending_before) {
        (None, None) => Cursor::Newest,
        (Some(id), None) => Cursor::OlderThan(known(id).await?),
        (None, Some(id)) => Cursor::NewerThan(known(id).await?),
        _ => {
            return Err(
                Error::parameter("ending_before", "Give starting_after or ending_before, not both.").into()
            );
        }
    };
    let page = merchant.sales(limit, &cursor).await?;
    Ok(Json(IntentList {
        object: "list",
        data: page.sales.iter().map(Into::into).collect(),
        has_more: page.has_more,
    }))
}

/// Retrieve a payment intent
#[utoipa::path(
    get, path = "/v1/payment_intents/{id}", tag = "Sellers", security(("secret_key" = [])), params(("id" = String, Path)),
    responses((status = OK, description = "The payment intent", body = PaymentIntent), Failure)
)]
pub async fn retrieve(call: Call, id: IdInPath) -> Answer {
    show(call.merchant(Scope::Read).await?.sale(&sale_id(id)?).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Confirmation {
    /// The agent's token, unchanged.
    #[schema(pattern = "^\\s*zpt_")]
    agent_token: String,
}

/// Confirm a payment intent
///
/// Waits up to a minute for the chain, and answers at once if the card holder must approve. A decline is on the intent.
#[utoipa::path(
    post, path = "/v1/payment_intents/{id}/confirm", tag = "Sellers", security(("secret_key" = [])),
    params(("id" = String, Path), Call), request_body = Confirmation,
    responses((status = OK, description = "The payment intent", body = PaymentIntent), Failure)
)]
pub async fn confirm(call: Call, id: IdInPath, body: Body) -> Answer {
    let (merchant, id) = (call.merchant(Scope::Write).await?, sale_id(id)?);
    let mut sale =
        merchant.confirm(&id, &parse::<Confirmation>(body)?.agent_token, &call.idempotency_key).await?;
    if sale.state == SaleState::Processing {
        sale = merchant.await_chain(&id).await?;
    }
    if sale.state != SaleState::Processing {
        return show(sale);
    }
    let message = "The payment is signed, and the chain does not show it yet. Send this again with the same Idempotency-Key.";
    let mut failure =
        Failure::from(Error::coded(StatusCode::SERVICE_UNAVAILABLE, "request_timeout", message));
    failure.error.payment_intent = Some((&sale).into());
    Err(failure)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum CancellationReason {
    Duplicate,
    Fraudulent,
    RequestedByCustomer,
    Abandoned,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    cancellation_reason: Option<CancellationReason>,
}

/// Cancel a payment intent
///
/// Only before it is signed. Cancelling again changes nothing.
#[utoipa::path(
    post, path = "/v1/payment_intents/{id}/cancel", tag = "Sellers", security(("secret_key" = [])),
    params(("id" = String, Path)), request_body = Option<Cancel>,
    responses((status = OK, description = "The payment intent", body = PaymentIntent), Failure)
)]
pub async fn cancel(call: Call, id: IdInPath, body: Body) -> Answer {
    let merchant = call.merchant(Scope::Write).await?;
    let reason = parse::<Cancel>(body)?.cancellation_reason.map(|reason| match reason {
        CancellationReason::Duplicate => Cancellation::Duplicate,
        CancellationReason::Fraudulent => Cancellation::Fraudulent,
        CancellationReason::RequestedByCustomer => Cancellation::RequestedByCustomer,
        CancellationReason::Abandoned => Cancellation::Abandoned,
    });
    show(merchant.cancel_sale(&sale_id(id)?, reason).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    payment_intent: String,
    /// In base units. By default, all that has not been refunded.
    amount: Option<Whole>,
}

/// Ask for a refund
///
/// The merchant's owner approves it with their passkey. Follow it in the payment intent's `refunds`.
#[utoipa::path(
    post, path = "/v1/refunds", tag = "Sellers", security(("secret_key" = [])), params(Call), request_body = NewRefund,
    responses((status = OK, description = "The refund", body = Refund), Failure)
)]
pub async fn refund(call: Call, body: Body) -> Answer<Refund> {
    let merchant = call.merchant(Scope::Refund).await?;
    let NewRefund { payment_intent, amount } = parse(body)?;
    Ok(Json(
        merchant
            .refund(&payment_intent.as_str().into(), amount.map(Into::into), &call.idempotency_key)
            .await?
            .1,
    ))
}
