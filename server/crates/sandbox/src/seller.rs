//! A demo x402 v2 seller. It settles on the sandbox's chain, whose token checks the signature.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use alloy::{
    primitives::{Address, B256, Bytes, U256, address},
    sol_types::SolCall,
};
use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::HOST},
    response::{IntoResponse, Response},
    routing::any,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::{
    network::NetworkId,
    x402::{REQUIRED_HEADER, Version},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    chain::{CHAIN_ID, Chain},
    token,
};

pub const REPORT_PATH: &str = "/demo/report";
const PAY_TO: Address = address!("0x5e11e20000000000000000000000000000000402");
/// One cent.
const PRICE: u64 = 10_000;
/// Longer than Purser waits for a paid answer.
const STALL: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Honest,
    ErrorAfterPayment,
    ErrorWithoutCollecting,
    Stall,
    /// Doubles its price after the first look, until the next sale.
    PriceChange,
}

pub struct Seller {
    chain: Arc<Chain>,
    looks_since_sale: AtomicU64,
}

#[derive(Deserialize)]
struct Payment {
    accepted: Value,
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    signature: Bytes,
    authorization: Authorization,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Authorization {
    from: Address,
    to: Address,
    value: U256,
    valid_after: U256,
    valid_before: U256,
    nonce: B256,
}

pub fn router(seller: Arc<Seller>) -> Router {
    let routes = [
        (REPORT_PATH, Manner::Honest),
        ("/demo/error-after-payment", Manner::ErrorAfterPayment),
        ("/demo/error-without-collecting", Manner::ErrorWithoutCollecting),
        ("/demo/stall", Manner::Stall),
        ("/demo/price-change", Manner::PriceChange),
    ];
    let add = |router: Router<_>, (path, manner)| {
        router.route(
            path,
            any(async move |State(seller): State<Arc<Seller>>, uri: Uri, headers: HeaderMap| {
                seller.sell(manner, &uri, &headers).await
            }),
        )
    };
    routes.into_iter().fold(Router::new(), add).with_state(seller)
}

fn encoded(value: &Value) -> String {
    BASE64_STANDARD.encode(value.to_string())
}

fn offer(price: u64) -> Value {
    json!({
        "scheme": "exact",
        "network": NetworkId::evm(CHAIN_ID),
        "asset": token::contract().to_string(),
        "amount": price.to_string(),
        "payTo": PAY_TO.to_string(),
        "maxTimeoutSeconds": 60,
        "extra": { "name": token::NAME, "version": token::VERSION },
    })
}

fn payment_required(price: u64, uri: &Uri, headers: &HeaderMap, error: &str) -> Response {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
    let resource = json!({ "url": format!("http://{host}{uri}"), "description": "Today's harbour report", "mimeType": "application/json" });
    let terms = json!({ "x402Version": 2, "error": error, "resource": resource, "accepts": [offer(price)] });
    (StatusCode::PAYMENT_REQUIRED, [(REQUIRED_HEADER, encoded(&terms))], Json(terms)).into_response()
}

fn failure(status: StatusCode, error: &str) -> Response {
    (status, Json(json!({ "error": error }))).into_response()
}

impl Seller {
    pub fn new(chain: Arc<Chain>) -> Self {
        Self { chain, looks_since_sale: AtomicU64::new(0) }
    }

    pub fn reset(&self) {
        self.looks_since_sale.store(0, Ordering::Relaxed);
    }

    async fn sell(&self, manner: Manner, uri: &Uri, headers: &HeaderMap) -> Response {
        let header = headers.get(Version::V2.payment_header());
        let mut price = PRICE;
        if manner == Manner::PriceChange {
            let look = u64::from(header.is_none());
            price *= (self.looks_since_sale.fetch_add(look, Ordering::Relaxed) + look).clamp(1, 2);
        }
        let Some(header) = header else {
            return payment_required(price, uri, headers, "Payment is required");
        };
        let Some(payment) = BASE64_STANDARD
            .decode(header)
            .ok()
            .and_then(|json| serde_json::from_slice::<Payment>(&json).ok())
        else {
            return failure(
                StatusCode::BAD_REQUEST,
                "PAYMENT-SIGNATURE is not base64 of an x402 v2 exact payment",
            );
        };
        let payer = payment.payload.authorization.from;
        let transaction = match self.collect(payment, price, manner != Manner::ErrorWithoutCollecting) {
            Ok(transaction) => transaction,
            Err(error) => return payment_required(price, uri, headers, &error.to_string()),
        };
        match manner {
            Manner::ErrorAfterPayment | Manner::ErrorWithoutCollecting => {
                return failure(StatusCode::INTERNAL_SERVER_ERROR, "The report could not be made");
            }
            Manner::Stall => tokio::time::sleep(STALL).await,
            Manner::PriceChange => self.reset(),
            Manner::Honest => {}
        }
        let receipt = json!({ "success": true, "transaction": transaction, "network": NetworkId::evm(CHAIN_ID), "payer": payer });
        let report =
            json!({ "report": "Calm seas, a light westerly, and high water at noon.", "paidBy": payer });
        ([("payment-response", encoded(&receipt))], Json(report)).into_response()
    }

    /// Verifies the payment, and settles it unless told not to.
    fn collect(&self, payment: Payment, price: u64, settle: bool) -> anyhow::Result<Option<B256>> {
        let Payload {
            signature,
            authorization: Authorization { from, to, value, valid_after, valid_before, nonce },
        } = payment.payload;
        anyhow::ensure!(
            payment.accepted == offer(price) && to == PAY_TO && value == U256::from(price),
            "The payment does not match the offer"
        );
        let call = token::transferWithAuthorizationCall {
            from,
            to,
            value,
            validAfter: valid_after,
            validBefore: valid_before,
            nonce,
            signature,
        };
        if settle {
            return token::send(&self.chain, &call).map(Some);
        }
        self.chain.tick()?;
        self.chain
            .read(|ledger| {
                ledger.call(PAY_TO, token::contract().into(), U256::ZERO, call.abi_encode().into(), u64::MAX)
            })
            .map(|_| None)
    }
}
