//! A payment that is locked in Masumi's contract: what the holder agrees to, and what has become of it.

use alloy_primitives::B256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{address::Address, time::Timestamp};

/// The policy that Masumi's V2 agents are minted under, on both networks.
pub const REGISTRY_POLICY: &str = "67ab0c92c4ac1610895a1c965ee50aba41a8f1513b15240723b3bd0b";

/// A seller signs new nonces and deadlines each time that it is asked, so an approval binds only what stays the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EscrowTerms {
    pub contract: Address,
    /// Where the seller's share goes, if not to the seller's own address.
    pub payout: Option<Address>,
    /// The registry entry that the seller says is its own.
    pub agent: Option<String>,
    pub input_hash: B256,
    /// What the seller says that it was asked for.
    pub job: Option<String>,
    /// Both count from the last moment to pay.
    pub result_minutes: u64,
    pub dispute_minutes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EscrowStage {
    Locked,
    ResultSubmitted,
    Disputed,

    RefundAuthorized,
    ReleaseAuthorized,
    Refunded,
    Released,

    Arbitrated,
}

impl EscrowStage {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Refunded | Self::Released | Self::Arbitrated)
    }
}

/// What the chain last showed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Escrow {
    pub stage: EscrowStage,
    /// The output that holds it, or last did, as `hash#index`.
    pub output: String,
    pub result_by: Timestamp,
    pub dispute_by: Timestamp,
    /// What keeps Purser from claiming a refund that is due.
    pub problem: Option<String>,
}

impl Escrow {
    pub fn can_be_disputed(&self, now: Timestamp) -> bool {
        self.stage == EscrowStage::ResultSubmitted && now < self.dispute_by
    }
}

/// What the buyer can do to get a locked payment back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Refund,
    Dispute,
}
