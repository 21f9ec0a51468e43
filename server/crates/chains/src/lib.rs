//! What Purser needs from a chain: keys that sign, and a view that says what landed.

pub mod cardano;
mod connection;
mod endpoint;
pub mod evm;
pub mod expiring;
mod keys;
pub mod outflows;
pub mod solana;
pub mod statement;

use std::ops::RangeInclusive;

use async_trait::async_trait;
pub use connection::Connection;
pub use endpoint::{Call, Endpoint};
pub use keys::{KeyError, Phrase, WalletKeys};
use purser_domain::{
    B256, Bytes,
    address::Address,
    gas::Market,
    money::Units,
    network::Asset,
    price::{Feed, Round},
    terms::Transfer,
    time::Timestamp,
    x402::SignedAuthorization,
};

/// Never holds the endpoint's URL, which often contains an API key.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ChainError {
    #[error("its RPC endpoint {0}")]
    Endpoint(String),
    #[error("its RPC endpoint serves chain {found}, not chain {expected}")]
    WrongChain { expected: String, found: String },
    #[error("the {0} contract gave no usable answer")]
    Contract(&'static str),
    #[error("the {0} contract has another signing domain than Purser's catalogue says")]
    WrongDomain(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub number: u64,
    pub hash: B256,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub latest: Block,
    /// The newest block at the network's acceptance depth.
    pub accepted: Block,
    pub finalized: Block,
}

/// A claim, seen consumed on chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub claim: B256,
    pub payer: Address,
    pub symbol: &'static str,
    /// Who got how much. `None` when the claim was cancelled.
    pub paid: Option<(Address, Units)>,
    pub block: u64,
    pub block_hash: B256,
    pub transaction: String,
}

/// A transaction in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mined {
    pub hash: B256,
    pub block: u64,
    pub block_hash: B256,
    pub succeeded: bool,
    pub fee: Units,
}

/// Access to one EVM network. A failed or empty read is an error, never a zero.
#[async_trait]
pub trait Chain: Send + Sync {
    /// Checks that the endpoint serves this network.
    async fn verify(&self) -> Result<(), ChainError>;

    /// Checks that the token would accept what we sign for it.
    async fn verify_asset(&self, asset: &Asset) -> Result<(), ChainError>;

    async fn heads(&self) -> Result<Heads, ChainError>;

    async fn block(&self, number: u64) -> Result<Block, ChainError>;

    async fn balance(&self, owner: Address, asset: &Asset, block: u64) -> Result<Units, ChainError>;

    /// `blocks` spans at most the network's `log_span`.
    async fn sightings(
        &self,
        payers: &[Address],
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Sighting>, ChainError>;

    /// Every token that left `owner` in those blocks.
    async fn outflows(
        &self,
        owner: Address,
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<outflows::Outflow>, ChainError>;

    async fn is_consumed(
        &self,
        payer: Address,
        asset: &Asset,
        claim: B256,
        block: u64,
    ) -> Result<bool, ChainError>;

    async fn round(&self, feed: &Feed) -> Result<Round, ChainError>;

    async fn market(&self) -> Result<Market, ChainError>;

    /// The gas that the transfer needs, or the network's words for why it would fail.
    async fn estimate(&self, transfer: &Transfer, asset: &Asset) -> Result<Result<u64, String>, ChainError>;

    /// As [`Chain::estimate`], for `relayer` collecting an authorization.
    async fn estimate_relay(
        &self,
        relayer: Address,
        signed: &SignedAuthorization,
    ) -> Result<Result<u64, String>, ChainError>;

    /// As [`Chain::estimate`], for any call.
    async fn estimate_call(&self, from: Address, call: evm::Call) -> Result<Result<u64, String>, ChainError>;

    /// What a contract answers, at that block or the newest. `None` if it reverts.
    async fn view(&self, call: evm::Call, block: Option<u64>) -> Result<Option<Bytes>, ChainError>;

    /// How many transactions `owner` had sent by that block, which is its next nonce.
    async fn sent_count(&self, owner: Address, block: u64) -> Result<u64, ChainError>;

    /// Sending what the network already has is no error. Success proves nothing about inclusion.
    async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError>;

    /// `None` proves nothing: the endpoint may be behind, or have dropped its index.
    async fn mined(&self, hash: B256, gas_limit: u64) -> Result<Option<Mined>, ChainError>;

    async fn transactions_in(&self, block: u64) -> Result<Vec<B256>, ChainError>;
}
