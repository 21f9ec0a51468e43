//! What can be asked of the ledger, and what it answers.

use purser_chains::{Block, Sighting};
use purser_domain::{
    B256,
    budget::Balance,
    ids::{AgentId, RequestId},
    intent::{Approval, Evidence},
    reason::Reason,
    request::{Ask, Request, SellerAnswer},
    terms::Terms,
    x402::Echo,
};

use crate::payments::SealedResponse;

pub(crate) enum Command {
    Open(Box<Opening>),
    Change(RequestId, Box<Change>),
    RevokeAgent(AgentId),
}

#[derive(Clone)]
pub(crate) struct Opening {
    pub ask: Ask,
    /// What the idempotency key is bound to.
    pub arguments: B256,
    pub repeat: bool,
    pub sealed_call: Option<Vec<u8>>,
    /// `None` asks only for an earlier request that answers this one.
    pub quote: Option<Quote>,
}

/// The ways that a request could be paid, with all that was read from outside to judge them.
#[derive(Clone)]
pub(crate) struct Quote {
    pub candidates: Vec<Candidate>,
    /// Why the other offers cannot be.
    pub unpayable: Vec<Reason>,
    /// Balances were read for this very call, so a shortfall is real.
    pub is_fresh: bool,
}

#[derive(Clone)]
pub(crate) struct Candidate {
    pub terms: Terms,
    pub sight: Result<Sight, Reason>,
    /// `None` when the terms are only being judged.
    pub signable: Option<Signable>,
}

/// What the chain showed when it was last read.
#[derive(Clone, Copy)]
pub(crate) struct Sight {
    pub balance: Balance,
    pub block: u64,
}

#[derive(Clone)]
pub(crate) struct Signable {
    pub claim: B256,
    pub timeout_seconds: u64,
    pub echo: Echo,
}

pub(crate) enum Change {
    Approve {
        approval: Box<Approval>,
        evidence: Evidence,
        candidate: Box<Candidate>,
    },
    Decline,
    Lapse,
    /// The seller was asked again after an approval: sign, or decide afresh.
    Proceed(Quote),
    Postpone(Reason),
    /// The seller handed it over without asking for payment.
    GotFree(SealedResponse),
    Answered(SellerAnswer, Option<SealedResponse>),
    Sighted {
        step: usize,
        sighting: Sighting,
        is_final: bool,
    },
    /// The finalized chain is past the step's expiry, and this is what it shows of the claim.
    Expired {
        step: usize,
        is_consumed: bool,
        finalized: Block,
    },
    Reorganised {
        step: usize,
        block_hash: B256,
    },
}

pub(crate) enum Outcome {
    /// The request as it now stands, whether or not the command changed it.
    Request(Box<Request>),
    /// An attempt is committed, and the caller should now sign and send it.
    Signed(Permit),
    /// Nothing was recorded, because a cached balance fell short. Read it afresh and ask again.
    MaybeShort,
    Nothing,
}

/// Shows that a request's attempt is on disk. Nothing is signed without one.
pub(crate) struct Permit(Box<Request>);

impl Permit {
    /// For a request that was committed in this state, by this batch or an earlier one.
    pub(super) fn for_committed(request: Request) -> Self {
        Self(Box::new(request))
    }

    pub fn request(&self) -> &Request {
        &self.0
    }
}
