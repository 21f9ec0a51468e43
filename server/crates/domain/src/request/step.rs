//! One movement of money, and the attempts to make it land.

use alloy_primitives::{B256, Bytes};
use serde::{Deserialize, Serialize};

use crate::{
    gas::{Bid, Fee},
    money::{Micros, Units},
    route::Action,
    terms::Transfer,
    time::Timestamp,
    x402::Echo,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub transfer: Transfer,
    /// What the transfer counts for against limits.
    pub value: Micros,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Fee>,
    /// Set for a leg of a route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// For a mint that has been signed: its call, with Circle's attestation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attested: Option<Bytes>,
    pub state: StepState,
    /// They share one nonce, so at most one can land.
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    Reserved,
    /// A signature may have left, so only the chain can say what happens next.
    Signed,
    Landed(Landing),
    /// A final transaction took the step's nonce and its fee, and moved nothing: it reverted, or was empty.
    Voided(Landing),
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
    pub fee_paid: Units,
    /// Until then the whole fee reserved keeps counting, because a dearer attempt could still take this one's place.
    pub is_fee_final: bool,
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
#[serde(rename_all = "camelCase")]
pub enum Instrument {
    Authorization(Authorization),
    Transaction(Transaction),
    Expiring(Box<Expiring>),
}

/// An EIP-3009 authorization. Its signature is deterministic (RFC 6979).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    pub nonce: B256,
    pub valid_before: Timestamp,
    /// `None` if it goes to the relayer.
    pub echo: Option<Echo>,
}

/// A transaction from the wallet's own account. It never expires; only another with its nonce ends it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    pub nonce: u64,
    pub bid: Bid,
    /// It moves nothing, and is sent only to take the nonce.
    pub is_empty: bool,
    pub signed_at: Timestamp,
    /// After this it is replaced by an empty one.
    pub deadline: Timestamp,
    pub hash: B256,
    pub raw: Bytes,
}

/// A Solana or Cardano transaction. It is never replaced, since the chain itself ends its life.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expiring {
    /// The wallet's own signature on Solana, and the transaction's hash on Cardano.
    pub id: String,
    pub raw: Bytes,
    /// The last block height on Solana, or the last slot on Cardano, at which it can land.
    pub valid_through: u64,
    /// What no other payment may use until `claimed_until`: its inputs on Cardano, and its signature on Solana.
    pub claims: Vec<String>,
    pub claimed_until: Timestamp,
    pub signed_at: Timestamp,
    /// What it takes in the network's coin, beside the amount, if it succeeds.
    pub cost: Units,
    /// `None` if Purser sends it to the network itself.
    pub echo: Option<Echo>,
}

/// How a step counts against limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counted {
    pub reserved: Micros,
    pub settled: Option<(Micros, Timestamp)>,
}

impl Counted {
    pub fn total(self) -> Micros {
        self.reserved.saturating_add(self.settled.map_or(Micros::ZERO, |(value, _)| value))
    }
}

/// What a step takes from the wallet in one asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Draw<'a> {
    pub symbol: &'a str,
    pub reserved: Units,
    pub spent: Units,
}

impl Step {
    pub(super) fn reserved(
        transfer: Transfer,
        value: Micros,
        fee: Option<Fee>,
        action: Option<Action>,
    ) -> Self {
        Self {
            transfer,
            value,
            fee,
            action,
            attested: None,
            state: StepState::Reserved,
            attempts: Vec::new(),
        }
    }

    pub fn is_mint(&self) -> bool {
        self.action == Some(Action::Mint)
    }

    pub fn landing(&self) -> Option<&Landing> {
        match &self.state {
            StepState::Landed(landing) => Some(landing),
            _ => None,
        }
    }

    /// The transaction that ended the step, whether or not it moved the money.
    pub fn ending(&self) -> Option<&Landing> {
        match &self.state {
            StepState::Landed(landing) | StepState::Voided(landing) => Some(landing),
            _ => None,
        }
    }

    /// Whether the step holds a reservation.
    pub fn is_open(&self) -> bool {
        matches!(self.state, StepState::Reserved | StepState::Signed)
    }

    pub fn authorization(&self) -> Option<&Authorization> {
        match &self.attempts.last()?.instrument {
            Instrument::Authorization(authorization) => Some(authorization),
            _ => None,
        }
    }

    pub fn expiring(&self) -> Option<&Expiring> {
        if let Instrument::Expiring(expiring) = &self.attempts.last()?.instrument {
            Some(expiring)
        } else {
            None
        }
    }

    /// The oldest first.
    pub fn transactions(&self) -> impl DoubleEndedIterator<Item = &Transaction> {
        self.attempts.iter().filter_map(|attempt| match &attempt.instrument {
            Instrument::Transaction(transaction) => Some(transaction),
            _ => None,
        })
    }

    pub fn first_block(&self) -> u64 {
        self.attempts.first().map_or(0, |attempt| attempt.from_block)
    }

    pub fn counted(&self) -> Counted {
        let fee = match (&self.fee, self.ending()) {
            (Some(fee), Some(landing)) if landing.is_fee_final => fee.value_of(landing.fee_paid),
            (fee, _) => fee.as_ref().and_then(|fee| fee.value).unwrap_or_default(),
        };
        let settled =
            |value, landing: &Landing| Counted { reserved: Micros::ZERO, settled: Some((value, landing.at)) };
        match &self.state {
            StepState::Reserved | StepState::Signed => {
                Counted { reserved: self.value.saturating_add(fee), settled: None }
            }
            StepState::Landed(landing) => settled(self.value.saturating_add(fee), landing),
            StepState::Voided(landing) => settled(fee, landing),
            StepState::Dead => Counted::default(),
        }
    }

    pub fn draws(&self) -> impl Iterator<Item = Draw<'_>> {
        let when = |holds: bool, units| if holds { units } else { Units::ZERO };
        let (amount, spends) = (&self.transfer.amount, self.action.as_ref().is_none_or(Action::spends));
        let transfer = Draw {
            symbol: &amount.symbol,
            reserved: when(spends && self.is_open(), amount.units),
            spent: when(spends && self.landing().is_some(), amount.units),
        };
        let fee = self.fee.as_ref().map(|fee| Draw {
            symbol: &fee.most.symbol,
            reserved: when(self.is_open(), fee.most.units),
            spent: self.ending().map_or(Units::ZERO, |landing| landing.fee_paid),
        });
        [transfer].into_iter().chain(fee)
    }
}
