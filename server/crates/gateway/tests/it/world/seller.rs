//! An x402 seller that checks every signature, and behaves as it is told.

use std::{collections::BTreeMap, sync::Arc};

use alloy::{
    primitives::{Signature, U256},
    sol_types::SolStruct,
};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode};
use parking_lot::{Mutex, MutexGuard};
use purser_chains::evm::{native, token};
use purser_domain::{address::Address, decimal, money::Units, network::Network, time::Timestamp};
use purser_gateway::outbound::{Incoming, Outgoing, SendError, Transport};
use serde_json::{Value, json};

use super::{Gate, MemoryChain, chain::Authorization};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Honest,
    /// Answers 500 and keeps the signature.
    Hoards,
    /// Collects, and the answer is lost on the way.
    HangsUp,
    /// Delivers, and collects later or never.
    Lies,
    Down,
}

pub struct State {
    pub manner: Manner,
    pub pay_to: Address,
    /// Overrides the price in the path.
    pub price: Option<&'static str>,
    pub timeout_seconds: u64,

    pub received: Vec<Received>,
    /// When each attestation expires, until it is asked for again.
    attested_until: BTreeMap<String, u64>,
}

pub struct Received {
    pub url: url::Url,
    pub header: String,
    pub authorization: Authorization,
}

/// The seller and Circle's service, as one gateway reaches them.
pub struct Reached {
    pub seller: Arc<Seller>,
    pub far: Option<Arc<MemoryChain>>,
    pub gate: Arc<dyn Gate>,
}

pub struct Seller {
    state: Mutex<State>,
    chain: Arc<MemoryChain>,
    network: &'static Network,
}

impl Manner {
    /// `collect` tries to take the payment.
    pub(super) fn answer(self, collect: impl FnOnce() -> bool) -> Result<StatusCode, SendError> {
        let status = match self {
            Self::Hoards => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Lies => StatusCode::OK,
            _ if collect() => StatusCode::OK,
            _ => StatusCode::PAYMENT_REQUIRED,
        };
        if self == Self::HangsUp { Err(SendError::Interrupted) } else { Ok(status) }
    }
}

pub(super) fn ask_for(offer: &Value) -> Incoming {
    let terms = BASE64_STANDARD.encode(json!({ "x402Version": 2, "accepts": [offer] }).to_string());
    answer(
        StatusCode::PAYMENT_REQUIRED,
        HeaderMap::from_iter([("payment-required".parse().unwrap(), terms.parse().unwrap())]),
    )
}

pub(super) fn answer(status: StatusCode, headers: HeaderMap) -> Incoming {
    Incoming { status, headers, body: status.as_str().into(), is_truncated: false, is_interrupted: false }
}

/// Panics unless the payer really signed it.
fn verify(header: &str, network: &Network) -> Authorization {
    let chain_id = network.family.chain_id().unwrap();
    let payment: Value = serde_json::from_slice(&BASE64_STANDARD.decode(header).unwrap()).unwrap();
    let field = |name: &str| payment["payload"]["authorization"][name].as_str().unwrap();
    let (from, to) = (field("from").parse().unwrap(), field("to").parse().unwrap());
    let number = |name| field(name).parse::<U256>().unwrap();
    let message = token::TransferWithAuthorization {
        from: native(from),
        to: native(to),
        value: number("value"),
        validAfter: number("validAfter"),
        validBefore: number("validBefore"),
        nonce: field("nonce").parse().unwrap(),
    };
    let signature: Signature = payment["payload"]["signature"].as_str().unwrap().parse().unwrap();
    let hash =
        message.eip712_signing_hash(&token::domain(chain_id, network.assets[0].token.as_ref().unwrap()));
    assert_eq!(signature.recover_address_from_prehash(&hash).unwrap(), message.from);
    assert_eq!(message.validAfter, U256::ZERO);
    Authorization {
        from,
        to,
        value: Units(message.value.to()),
        valid_before: Timestamp::from_seconds(message.validBefore.to()),
        nonce: message.nonce,
    }
}

impl Seller {
    pub fn new(chain: Arc<MemoryChain>, network: &'static Network) -> Self {
        let pay_to = format!("0x{}", "11".repeat(20)).parse().unwrap();
        Self {
            state: Mutex::new(State {
                manner: Manner::Honest,
                pay_to,
                price: None,
                timeout_seconds: 60,

                received: Vec::new(),
                attested_until: BTreeMap::new(),
            }),
            chain,
            network,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn signatures(&self) -> Vec<Authorization> {
        self.state().received.iter().map(|received| received.authorization.clone()).collect()
    }
}

#[async_trait]
impl Transport for Reached {
    async fn send(&self, request: Outgoing) -> Result<Incoming, SendError> {
        self.gate.pass().await;
        let (mut state, network) = (self.seller.state(), self.seller.network);
        if state.manner == Manner::Down {
            return Err(SendError::Unreachable);
        }
        if let Some(far) = self.far.as_ref().filter(|_| request.url.path().starts_with("/v2/")) {
            let said = match request.url.query_pairs().next() {
                Some((_, hash)) => {
                    let until = state
                        .attested_until
                        .entry(hash.to_string())
                        .or_insert(self.seller.chain.state().head().number + 25);
                    far.state().attestation(&hash, *until).unwrap_or(json!({ "messages": [] }))
                }
                None if request.body.is_some() => json!(std::mem::take(&mut state.attested_until)),
                None => json!([{ "finalityThreshold": 2000, "minimumFee": 0 }]),
            };
            return Ok(Incoming {
                body: said.to_string().into(),
                ..answer(StatusCode::OK, HeaderMap::new())
            });
        }
        let Some(header) = request.headers.get("payment-signature") else {
            let price = decimal::parse(state.price.unwrap_or(&request.url.path()[1..]), 6).unwrap();
            let offer = json!({ "scheme": "exact", "network": network.id, "asset": network.assets[0].token.as_ref().unwrap().contract,
                "amount": price.to_string(), "payTo": state.pay_to, "maxTimeoutSeconds": state.timeout_seconds });
            return Ok(ask_for(&offer));
        };
        let (header, authorization) =
            (header.to_str().unwrap().to_owned(), verify(header.to_str().unwrap(), network));
        state.received.push(Received { url: request.url, header, authorization: authorization.clone() });
        state
            .manner
            .answer(|| self.seller.chain.collect(&authorization))
            .map(|status| answer(status, HeaderMap::new()))
    }
}
