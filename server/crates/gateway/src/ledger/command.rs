//! What can be asked of the ledger, and what it answers.

use std::sync::Arc;

use purser_chains::{
    Block, Mined, Sighting,
    expiring::{Landed, Unsigned},
};
use purser_domain::{
    B256, Bytes,
    budget::Balance,
    escrow::Escrow,
    gas::Market,
    ids::{AgentId, LeaseId, PassId, RequestId},
    intent::{Approval, Evidence},
    money::Units,
    price::Price,
    reason::Reason,
    request::{Ask, Request, SellerAnswer},
    sale::Cancellation,
    terms::Terms,
    x402::Echo,
};

use super::Permit;
use crate::{Error, Result, holders::OpenWallet, payments::SealedResponse, sales::Errand};

pub(crate) enum Command {
    Open(Box<Opening>),
    Change(RequestId, Box<Change>),
    RevokeAgent(AgentId),
    /// Ends a restore.
    Reckon(Reckoning),
}

/// What the chains show was spent since a backup, and the agents and passes that might have spent it.
pub(crate) struct Reckoning {
    pub found: Vec<Request>,
    pub agents: Vec<AgentId>,
    pub passes: Vec<PassId>,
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
    /// Set when a merchant's call is behind it.
    pub errand: Option<Errand>,
}

impl Opening {
    pub fn new(ask: Ask, arguments: B256, repeat: bool) -> Self {
        Self { ask, arguments, repeat, sealed_call: None, quote: None, errand: None }
    }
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

impl Quote {
    pub fn only(candidate: Candidate, is_fresh: bool) -> Self {
        Self { candidates: vec![candidate], unpayable: Vec::new(), is_fresh }
    }
}

#[derive(Clone)]
pub(crate) struct Candidate {
    pub terms: Terms,
    /// Of the asset, and of the coin for gas.
    pub prices: [Option<Price>; 2],
    pub sight: Result<Sight, Reason>,
    /// For each of a route's needs, in their order.
    pub route_balances: Vec<Balance>,
    /// Set for a seller's offer that was fetched just now, and for what the relayer will carry.
    pub signable: Option<Signable>,
}

/// What the chain showed when it was last read.
#[derive(Clone, Copy)]
pub(crate) struct Sight {
    pub balance: Balance,
    pub gas: Option<Balance>,
    pub block: u64,
}

#[derive(Clone)]
pub(crate) struct Signable {
    pub claim: B256,
    pub timeout_seconds: u64,
    pub echo: Option<Echo>,
    /// On Solana and Cardano, the transaction and the keys to sign it with. Otherwise an authorization is signed.
    pub draft: Option<Arc<(Unsigned, Arc<OpenWallet>)>>,
}

pub(crate) struct Approving {
    pub approval: Approval,
    pub evidence: Evidence,
    /// For the lease, if the approval grants one.
    pub lease_id: LeaseId,
    pub candidate: Candidate,
}

/// What is needed to sign a transaction now.
pub(crate) struct Outlook {
    /// The step that it was read for.
    pub step: usize,
    pub mint: Option<ReadyMint>,
    pub market: Market,
    /// The account's next nonce, as of the newest block.
    pub sent_count: u64,
    pub block: u64,
    pub wallet: Arc<OpenWallet>,
}

pub(crate) struct ReadyMint {
    pub call_data: Bytes,
    pub gas: u64,
    /// What the wallet has of the network's coin.
    pub coins: Units,
}

pub(crate) enum Change {
    Approve(Box<Approving>),
    /// With the holder's note for the agent.
    Decline(Option<String>),
    Cancel,
    /// The merchant no longer wants the payment that is waiting.
    CancelSale(Option<Cancellation>),
    Lapse,
    /// The seller was asked again after an approval: sign, or decide afresh.
    Proceed(Quote),
    Transact(Outlook),
    Postpone(Reason),
    /// A swap on Solana, drafted for this step.
    SignLeg(usize, Box<Candidate>),
    /// This step would fail if it were signed now.
    Falter(usize, Reason),
    /// The seller handed it over without asking for payment.
    GotFree(SealedResponse),
    Answered(SellerAnswer, Option<SealedResponse>),
    /// What stopped the latest broadcast, if anything did.
    Broadcast(Option<Reason>),
    Observed(usize, Observation),
    Escrow(Escrow),
}

/// What the chain shows of one step.
pub(crate) enum Observation {
    Sighted {
        sighting: Sighting,
        is_final: bool,
    },
    /// The finalized chain shows the authorization used, and no log of it can be had.
    ConsumedUnseen(Block),
    Mined {
        mined: Mined,
        is_final: bool,
    },
    Landed(Landed),
    /// This finalized block shows that somebody else has made the mint.
    MintedElsewhere(Block),
    /// The finalized chain shows that nothing signed for the step can land.
    Dead,
    /// The block with this hash has left the chain.
    Reorganised(B256),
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

impl Outcome {
    pub fn into_request(self) -> Result<Request> {
        match self {
            Self::Request(request) | Self::Signed(Permit(request)) => Ok(*request),
            Self::MaybeShort | Self::Nothing => Err(Error::internal("a command gave no request")),
        }
    }
}
