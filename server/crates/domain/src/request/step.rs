//! One movement of money, and the attempts to make it land.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{money::Micros, terms::Transfer, time::Timestamp, x402::Echo};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub transfer: Transfer,
    /// What the step counts for against limits.
    pub value: Micros,
    pub state: StepState,
    /// They share one claim, so at most one can land.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    Reserved,
    /// A signature may have left, so only the chain can say what happens next.
    Signed,
    Landed(Landing),
    /// Nothing was signed, or the finalized chain shows that what was signed can never land.
    Dead,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub at: Timestamp,
    pub block: u64,
    pub block_hash: B256,
    /// `None` when the chain shows the payment collected but no longer serves the log of it.
    pub transaction: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// A block from before the signature existed: where a search for it starts.
    pub from_block: u64,
    pub instrument: Instrument,
}

/// What was signed, or all that is needed to sign exactly the same bytes again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Instrument {
    /// An EIP-3009 authorization, sent to an x402 seller. Its signature is deterministic (RFC 6979).
    Authorization { nonce: B256, valid_before: Timestamp, echo: Echo },
}

impl Attempt {
    /// The thing on chain that only one attempt can consume.
    pub fn claim(&self) -> B256 {
        let Instrument::Authorization { nonce, .. } = self.instrument;
        nonce
    }

    pub fn expires_at(&self) -> Timestamp {
        let Instrument::Authorization { valid_before, .. } = self.instrument;
        valid_before
    }
}

impl Step {
    pub fn landing(&self) -> Option<&Landing> {
        match &self.state {
            StepState::Landed(landing) => Some(landing),
            _ => None,
        }
    }

    /// Whether the step holds a reservation.
    pub fn is_open(&self) -> bool {
        matches!(self.state, StepState::Reserved | StepState::Signed)
    }
}
