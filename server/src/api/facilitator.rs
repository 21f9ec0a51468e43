//! The standard x402 facilitator endpoints, for `exact` payments to the key's own merchant.

use std::collections::BTreeMap;

use axum::Json;
use purser_domain::x402::Invalid;
use purser_gateway::{merchants::Scope, sales::Supported};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{
    Failure,
    input::{Body, Call, parse},
};

#[derive(Serialize, ToSchema)]
pub struct Kinds {
    kinds: Vec<Kind>,
    extensions: Vec<String>,
    signers: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Kind {
    x402_version: u8,
    scheme: &'static str,
    network: String,
}

/// List the payments that can be settled
#[utoipa::path(
    get, path = "/supported", tag = "x402 facilitator", security(("secret_key" = [])),
    responses((status = OK, description = "The merchant's network, in each version of x402", body = Kinds), Failure)
)]
pub async fn supported(call: Call) -> Result<Json<Kinds>, Failure> {
    let merchant = call.merchant(Scope::Read).await?;
    let Supported { network, signer } = merchant.supported()?;
    let kinds = [(2, network.id.as_str()), (1, network.slug)].map(|(x402_version, name)| Kind {
        x402_version,
        scheme: "exact",
        network: name.to_owned(),
    });
    Ok(Json(Kinds {
        kinds: kinds.into(),
        extensions: Vec::new(),
        signers: [(network.id.to_string(), vec![signer.to_string()])].into(),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Presented {
    #[schema(value_type = Object)]
    payment_payload: Map<String, Value>,
    #[schema(value_type = Object)]
    payment_requirements: Map<String, Value>,
}

fn read(body: Body) -> Result<(Value, Value), Failure> {
    parse(body).map(|Presented { payment_payload, payment_requirements }| {
        (payment_payload.into(), payment_requirements.into())
    })
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    is_valid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid_reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payer: Option<String>,
}

/// Check a payment without settling it
#[utoipa::path(
    post, path = "/verify", tag = "x402 facilitator", security(("secret_key" = [])), request_body = Presented,
    responses((status = OK, description = "Whether it would settle now", body = Verified), Failure)
)]
pub async fn verify(call: Call, body: Body) -> Result<Json<Verified>, Failure> {
    let (merchant, (payment, requirements)) = (call.merchant(Scope::Write).await?, read(body)?);
    Ok(Json(match merchant.verify(&payment, &requirements).await? {
        Ok(payer) => Verified { is_valid: true, payer: Some(payer.to_string()), ..Verified::default() },
        Err(Invalid(code, message)) => {
            Verified { invalid_reason: Some(code), invalid_message: Some(message), ..Verified::default() }
        }
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payer: Option<String>,
    /// Empty if there is none.
    transaction: String,
    network: String,
}

/// Settle a payment
///
/// Waits up to a minute for the chain. Each payment succeeds once, and appears as a payment intent.
#[utoipa::path(
    post, path = "/settle", tag = "x402 facilitator", security(("secret_key" = [])), request_body = Presented,
    responses((status = OK, description = "Whether it settled", body = Settled), Failure)
)]
pub async fn settle(call: Call, body: Body) -> Result<Json<Settled>, Failure> {
    let (merchant, (payment, requirements)) = (call.merchant(Scope::Write).await?, read(body)?);
    let network = merchant.supported()?.network;
    let is_v1 = payment.get("x402Version") == Some(&1.into());
    let settlement = merchant.settle(&payment, &requirements).await?;
    let (error_reason, error_message) =
        settlement.failure.map(|Invalid(code, message)| (code, message)).unzip();
    Ok(Json(Settled {
        success: error_reason.is_none(),
        error_reason,
        error_message,
        payer: settlement.payer.map(|payer| payer.to_string()),
        transaction: settlement.transaction.unwrap_or_default(),
        network: if is_v1 { network.slug } else { network.id.as_str() }.to_owned(),
    }))
}
