//! A demo x402 seller. It settles `exact` payments on the sandbox's chain, whose token checks the signature,
//! and its honest route also takes payment tokens.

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
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header::HOST},
    response::{IntoResponse, Response},
    routing::any,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::{
    network::NetworkId,
    sale::SaleState,
    x402::{REQUIRED_HEADER, Version},
};
use purser_gateway::sales::wire::PaymentIntent;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    chain::{CHAIN_ID, Chain},
    token,
    token_seller::{SCHEME, TokenSeller},
};

pub const REPORT_PATH: &str = "/demo/report";
const DESCRIPTION: &str = "Today's harbour report";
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
    tokens: TokenSeller,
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

fn decoded<T: DeserializeOwned>(header: &HeaderValue) -> Option<T> {
    serde_json::from_slice(&BASE64_STANDARD.decode(header).ok()?).ok()
}

fn deliver(receipt_header: &'static str, transaction: Value, payer: Value) -> Response {
    let receipt = json!({ "success": true, "transaction": transaction, "network": NetworkId::evm(CHAIN_ID), "payer": payer });
    let report = json!({ "report": "Calm seas, a light westerly, and high water at noon.", "paidBy": payer });
    ([(receipt_header, encoded(&receipt))], Json(report)).into_response()
}

fn failure(status: StatusCode, error: &str) -> Response {
    (status, Json(json!({ "error": error }))).into_response()
}

impl Seller {
    pub fn new(chain: Arc<Chain>, tokens: TokenSeller) -> Self {
        Self { chain, tokens, looks_since_sale: AtomicU64::new(0) }
    }

    pub fn reset(&self) {
        self.looks_since_sale.store(0, Ordering::Relaxed);
    }

    /// The header has the v2 terms, and the body the v1 offer for a token.
    fn payment_required(&self, price: u64, uri: &Uri, headers: &HeaderMap, error: &str) -> Response {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
        let url = format!("http://{host}{uri}");
        let resource = json!({ "url": url, "description": DESCRIPTION, "mimeType": "application/json" });
        let terms =
            json!({ "x402Version": 2, "error": error, "resource": resource, "accepts": [offer(price)] });
        let body = if uri.path() == REPORT_PATH {
            json!({ "x402Version": 1, "error": error, "accepts": [self.tokens.offer(price, &url, DESCRIPTION)] })
        } else {
            terms.clone()
        };
        (StatusCode::PAYMENT_REQUIRED, [(REQUIRED_HEADER, encoded(&terms))], Json(body)).into_response()
    }

    async fn sell_for_token(&self, header: &HeaderValue, uri: &Uri, headers: &HeaderMap) -> Response {
        let payment =
            decoded::<Value>(header).filter(|payment| payment.get("scheme") == Some(&SCHEME.into()));
        let Some(credential) =
            payment.as_ref().and_then(|payment| payment.pointer("/payload/credential")?.as_str())
        else {
            return failure(StatusCode::BAD_REQUEST, "X-PAYMENT is not base64 of a zylopay payment");
        };
        let sale = match self.tokens.charge(credential, PRICE, DESCRIPTION).await {
            Ok(sale) => sale,
            Err(error) => return failure(error.http_status(), &error.to_string()),
        };
        let intent = PaymentIntent::from(&sale);
        match sale.state {
            SaleState::Succeeded { at, .. } if self.tokens.is_spent(at) => {
                self.payment_required(PRICE, uri, headers, "credential_invalid")
            }
            SaleState::Succeeded { .. } => {
                deliver("x-payment-response", json!(sale.transaction()), json!(sale.known_payer()))
            }
            SaleState::AwaitingPayer { .. } | SaleState::Processing => {
                (StatusCode::ACCEPTED, [("retry-after", "2")], Json(intent)).into_response()
            }
            _ => self.payment_required(
                PRICE,
                uri,
                headers,
                sale.last_decline.map_or("canceled", |decline| decline.code()),
            ),
        }
    }

    async fn sell(&self, manner: Manner, uri: &Uri, headers: &HeaderMap) -> Response {
        if let (Manner::Honest, Some(header)) = (manner, headers.get(Version::V1.payment_header())) {
            return self.sell_for_token(header, uri, headers).await;
        }
        let header = headers.get(Version::V2.payment_header());
        let mut price = PRICE;
        if manner == Manner::PriceChange {
            let look = u64::from(header.is_none());
            price *= (self.looks_since_sale.fetch_add(look, Ordering::Relaxed) + look).clamp(1, 2);
        }
        let Some(header) = header else {
            return self.payment_required(price, uri, headers, "Payment is required");
        };
        let Some(payment) = decoded::<Payment>(header) else {
            return failure(
                StatusCode::BAD_REQUEST,
                "PAYMENT-SIGNATURE is not base64 of an x402 v2 exact payment",
            );
        };
        let payer = payment.payload.authorization.from;
        let transaction = match self.collect(payment, price, manner != Manner::ErrorWithoutCollecting) {
            Ok(transaction) => transaction,
            Err(error) => return self.payment_required(price, uri, headers, &error.to_string()),
        };
        match manner {
            Manner::ErrorAfterPayment | Manner::ErrorWithoutCollecting => {
                return failure(StatusCode::INTERNAL_SERVER_ERROR, "The report could not be made");
            }
            Manner::Stall => tokio::time::sleep(STALL).await,
            Manner::PriceChange => self.reset(),
            Manner::Honest => {}
        }
        deliver("payment-response", json!(transaction), json!(payer))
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
