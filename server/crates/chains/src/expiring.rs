//! What Solana and Cardano share: a payment is one signed transaction, which the chain ends if it does not land in time.

use std::{collections::BTreeSet, time::Duration};

use purser_domain::{
    B256,
    gas::Fee,
    money::Units,
    reason::{Code, Reason},
    request::Expiring,
    terms::Transfer,
    time::Timestamp,
    x402::Method,
};

use crate::{KeyError, WalletKeys, cardano, solana};

pub struct Order<'a> {
    pub transfer: &'a Transfer,
    pub method: &'a Method,
    /// Unique to the payment, and not to be guessed.
    pub claim: B256,
    pub now: Timestamp,
}

pub struct Draft {
    /// `None` if the seller's side pays it.
    pub fee: Option<Fee>,
    /// Of the network's coin, what the wallet cannot part with while it holds what it holds.
    pub kept: Units,
    pub unsigned: Result<Unsigned, Reason>,
}

pub enum Unsigned {
    Solana(Box<solana::Unsigned>),
    Cardano(Box<cardano::Unsigned>),
}

/// What the ledger knows at the moment of signing.
pub struct Signing<'a> {
    pub keys: &'a WalletKeys,
    /// The terms that were reserved. Nothing is signed that differs from them.
    pub transfer: &'a Transfer,
    pub most_cost: Units,
    /// What other payments have claimed.
    pub taken: &'a BTreeSet<String>,
    pub now: Timestamp,
    pub lifetime: Duration,
}

impl Unsigned {
    /// A reason says why it cannot be signed yet.
    pub fn sign(&self, signing: &Signing<'_>) -> Result<Result<Expiring, Reason>, KeyError> {
        let signed = match self {
            Self::Solana(unsigned) => unsigned.sign(signing)?,
            Self::Cardano(unsigned) => unsigned.sign(signing)?,
        };
        let too_dear = || {
            Code::FeesRose.because(
                "It would now cost more than was reserved, so nothing is signed unless that changes.",
            )
        };
        Ok(signed
            .and_then(|signed| if signed.cost <= signing.most_cost { Ok(signed) } else { Err(too_dear()) }))
    }
}

pub(crate) fn would_fail(why: impl std::fmt::Display) -> Reason {
    Code::WouldFail.because(format!("This payment would fail: {why}."))
}

/// A signed transaction whose fate is not final.
pub struct Pending {
    pub id: String,
    pub first_claim: String,
    pub from_block: u64,
    pub valid_through: u64,
    /// The block that it was last seen in.
    pub landed: Option<(u64, B256)>,
}

#[derive(Clone, Debug)]
pub enum Fate {
    Unchanged,
    Landed(Landed),
    /// The block that held it has left the chain.
    Undone(B256),
    /// The finalized chain is past its life, and shows that it did not land.
    Dead,
}

#[derive(Clone, Debug)]
pub struct Landed {
    pub block: u64,
    pub block_hash: B256,
    pub transaction: String,
    /// Set if it failed, with what that cost its fee payer.
    pub failure_fee: Option<Units>,
    pub is_final: bool,
}
