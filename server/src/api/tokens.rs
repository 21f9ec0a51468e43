//! `POST /api/agent/payment-tokens`.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use purser_domain::{ids::MerchantId, money::Units, network::Realm};
use purser_gateway::{Error, Visitor};
use serde::{Deserialize, Serialize};
use utoipa::{IntoResponses, ToSchema};

use super::{
    errors::{Described, describe, respond},
    input::{self, Body, Whole, header},
};

const REALMS: [(Realm, &str); 2] = [(Realm::Main, "mainnet"), (Realm::Test, "testnet")];

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MintRequest {
    merchant_id: Whole,
    /// The most that the token can pay, in base units of USDC.
    amount: Whole,
}

#[derive(Serialize, ToSchema)]
pub struct Minted {
    success: bool,
    data: PaymentToken,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PaymentToken {
    payment_token: String,
    #[schema(format = DateTime)]
    expires_at: String,
    merchant_id: u32,
    max_amount: String,
    #[schema(example = "testnet")]
    network: &'static str,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    success: bool,
    error: String,
    error_code: &'static str,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let error_code = if matches!(error, Error::Invalid(_)) { "invalid_request" } else { error.code() };
        Self { status: error.http_status(), success: false, error: error.to_string(), error_code }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(self.status, self)
    }
}

impl IntoResponses for Refusal {
    fn responses() -> Described {
        describe::<Self>(&[
            (400, "invalid_request"),
            (401, "invalid_agent_key"),
            (403, "pass_inactive, account_frozen or limit_exceeded"),
            (404, "merchant_not_found"),
            (429, "rate_limited"),
            (503, "The server could not answer just now"),
        ])
    }
}

/// Mint a payment token
///
/// It works once, for 2 minutes, at this merchant on this server, for at most the amount. Minting charges nothing.
#[utoipa::path(
    post, path = "/api/agent/payment-tokens", tag = "Agents", security(("agent_key" = [])), request_body = MintRequest,
    params(("X-Network" = String, Header, description = "It must be the key's own.", pattern = "^(mainnet|testnet)$", example = "testnet")),
    responses((status = OK, description = "The token", body = Minted), Refusal)
)]
pub async fn mint(
    State(visitor): State<Visitor>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Minted>, Refusal> {
    let named = REALMS.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(header(&headers, "x-network")));
    let key =
        visitor.authenticate_key(header(&headers, "x-agent-key"), named.map(|(realm, _)| realm)).await?;
    let (_, network) = named.ok_or_else(|| Error::invalid("Send X-Network: mainnet or testnet."))?;
    let request: MintRequest = input::parse(body).map_err(|failure| Error::Invalid(failure.error.message))?;
    // A number too large to be an id finds no merchant.
    let (merchant_id, units) =
        (Units::from(request.merchant_id).0.try_into().unwrap_or(0), Units::from(request.amount));
    if units == Units::ZERO {
        return Err(Error::invalid("amount must be more than zero.").into());
    }
    let minted = key.mint(MerchantId(merchant_id), units).await?;
    let (payment_token, expires_at) = (minted.token.expose().to_owned(), minted.expires_at.to_string());
    Ok(Json(Minted {
        success: true,
        data: PaymentToken { payment_token, expires_at, merchant_id, max_amount: units.to_string(), network },
    }))
}
