//! A chain whose transactions expire, as Solana's and Cardano's do, with an endpoint and a seller that can misbehave.

mod cardano;
mod solana;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode};
use parking_lot::{Mutex, MutexGuard};
use purser_chains::{Call, ChainError, Endpoint};
use purser_domain::{
    address::Address,
    network::{Family, Network},
};
use purser_gateway::{
    outbound::{Incoming, Outgoing, SendError, Transport},
    seams::Clock,
};
use serde_json::{Value, json};

use super::{
    Gate, Manner, TestClock,
    seller::{answer, ask_for},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    /// The last is the wallet's own.
    pub ids: Vec<String>,
    pub units: u64,
    /// A block height on Solana, and a second on Cardano.
    last_chance: u64,
    pub inputs: Vec<String>,
    /// What comes back to the wallet, by output reference.
    change: Vec<(String, u64)>,
}

struct Block {
    serial: u64,
    second: u64,
    transaction: Option<Transaction>,
}

pub struct State {
    network: &'static Network,
    blocks: Vec<Block>,
    blocks_ever: u64,
    pub owner: Option<Address>,
    /// All that has left the gateway, to the endpoint or the seller.
    pub signed: Vec<Transaction>,
    pub manner: Manner,
    pub is_down: bool,
    /// The endpoint has not seen this many of the newest blocks.
    pub lag: usize,
    /// The endpoint cannot find any transaction.
    pub has_lost_history: bool,
}

pub struct ExpiringChain {
    state: Mutex<State>,
    clock: Arc<TestClock>,
}

impl State {
    fn is_solana(&self) -> bool {
        self.network.family == Family::Solana
    }

    /// How many blocks finality trails by.
    pub fn finality(&self) -> usize {
        if self.is_solana() { 32 } else { 60 }
    }

    pub fn payee(&self) -> &'static str {
        if self.is_solana() { solana::PAYEE } else { cardano::PAYEE }
    }

    fn head(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn landed(&self, through: usize) -> impl DoubleEndedIterator<Item = (usize, &Transaction)> {
        let blocks = self.blocks.iter().enumerate().filter(move |(height, _)| *height <= through);
        blocks.filter_map(|(height, block)| Some((height, block.transaction.as_ref()?)))
    }

    fn is_in_time(&self, transaction: &Transaction, height: usize) -> bool {
        transaction.last_chance >= if self.is_solana() { height as u64 } else { self.blocks[height].second }
    }

    pub fn is_unexpired(&self, transaction: &Transaction) -> bool {
        self.is_in_time(transaction, self.head())
    }

    /// Whether it has landed, or some fork that is still possible could hold it.
    pub fn could_cost(&self, transaction: &Transaction) -> bool {
        self.landed(usize::MAX).any(|(_, landed)| landed == transaction)
            || self.is_in_time(transaction, self.head() + 1 - self.finality())
    }

    fn mine(&mut self, second: u64, transaction: Option<&Transaction>) -> bool {
        self.blocks_ever += 1;
        self.blocks.push(Block { serial: self.blocks_ever, second, transaction: None });
        let head = self.head();
        let valid = transaction.filter(|transaction| {
            self.is_in_time(transaction, head)
                && self.landed(head).all(|(_, landed)| landed != *transaction)
                && transaction.inputs.iter().all(|input| self.unspent(head).contains_key(input))
        });
        self.blocks[head].transaction = valid.cloned();
        valid.is_some()
    }

    pub fn include(&mut self, transaction: &Transaction) -> bool {
        self.mine(self.blocks[self.head()].second, Some(transaction))
    }

    /// Replaces the newest blocks with a fork, whose first may hold `transaction`.
    pub fn reorganise(&mut self, depth: usize, mut transaction: Option<&Transaction>) {
        for block in self.blocks.split_off(self.blocks.len() - depth) {
            self.mine(block.second, transaction.take());
        }
    }

    fn receive(&mut self, raw: &[u8]) -> Transaction {
        let transaction = if self.is_solana() { solana::decode(raw) } else { cardano::decode(raw) };
        if !self.signed.contains(&transaction) {
            self.signed.push(transaction.clone());
        }
        transaction
    }
}

impl ExpiringChain {
    pub fn new(clock: Arc<TestClock>, network: &'static Network) -> Self {
        let mut state = State {
            network,
            blocks: Vec::new(),
            blocks_ever: 0,
            owner: None,
            signed: Vec::new(),
            manner: Manner::Honest,
            is_down: false,
            lag: 0,
            has_lost_history: false,
        };
        for _ in 0..200 {
            state.mine(clock.now().seconds(), None);
        }
        Self { state: Mutex::new(state), clock }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn pass(&self, seconds: u64) {
        let (mut state, start) = (self.state(), self.clock.now().seconds());
        let blocks = if state.is_solana() { seconds * 2 } else { seconds.div_ceil(20) };
        for block in 1..=blocks {
            state.mine(start + seconds * block / blocks, None);
        }
        self.clock.advance(Duration::from_secs(seconds));
    }
}

/// The chain and its seller, as one gateway reaches them.
pub struct Reached {
    pub chain: Arc<ExpiringChain>,
    pub gate: Arc<dyn Gate>,
}

#[async_trait]
impl Endpoint for Reached {
    async fn call(&self, call: Call) -> Result<Option<Value>, ChainError> {
        self.gate.pass().await;
        let mut state = self.chain.state();
        match call {
            _ if state.is_down => Err(ChainError::Endpoint("could not be reached".into())),
            Call::Rpc(request) => {
                Ok(Some(state.rpc(request["method"].as_str().unwrap(), &request["params"])))
            }
            Call::Get(path) => Ok(state.get(&path)),
            Call::Submit(raw) => Ok(Some(json!(state.receive(&raw).ids[0]))),
        }
    }
}

/// It charges the base units in the path: of USDC on Solana, and of ADA on Cardano.
#[async_trait]
impl Transport for Reached {
    async fn send(&self, request: Outgoing) -> Result<Incoming, SendError> {
        self.gate.pass().await;
        let mut state = self.chain.state();
        let Some(header) = request.headers.get("payment-signature") else {
            let (asset, extra) = match state.is_solana() {
                true => (state.network.assets[0].mint.unwrap(), json!({ "feePayer": solana::FEE_PAYER })),
                false => ("lovelace", json!({})),
            };
            return Ok(ask_for(
                &json!({ "scheme": "exact", "network": state.network.id, "asset": asset, "extra": extra,
                "amount": request.url.path()[1..], "payTo": state.payee(), "maxTimeoutSeconds": 60 }),
            ));
        };
        let payment: Value = serde_json::from_slice(&BASE64_STANDARD.decode(header).unwrap()).unwrap();
        let transaction = state
            .receive(&BASE64_STANDARD.decode(payment["payload"]["transaction"].as_str().unwrap()).unwrap());
        let manner = state.manner;
        manner
            .answer(|| state.include(&transaction))
            .map(|status: StatusCode| answer(status, HeaderMap::new()))
    }
}
