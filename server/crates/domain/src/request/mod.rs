//! A request: terms, the authority to act on them, and the steps that move the money.
//!
//! Only transitions change a request's stage. Budgets, chain watches and jobs are all derived from its state.

mod delivery;
mod routing;
mod sending;
mod step;
#[cfg(test)]
mod tests;
mod transitions;

use std::time::Duration;

use alloy_primitives::{B256, Bytes};
pub use delivery::SellerAnswer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use step::{
    Attempt, Authorization, Counted, Draw, Expiring, Instrument, Landing, Step, StepState, Transaction,
};
pub use transitions::WrongState;

use crate::{
    escrow::{Escrow, EscrowTerms},
    gas::Fee,
    ids::{AgentId, LeaseId, RequestId, WalletId},
    intent::{Approval, Evidence},
    money::{Currency, Micros, Units},
    network::{NetworkId, Realm},
    policy::{LeaseTerms, Payee},
    reason::{Code, Reason},
    route::Action,
    terms::{Purpose, Terms, Transfer},
    time::{DAY, MINUTE, Timestamp},
};

/// How long after an approval an identical purchase is taken for a retry.
const RETRY_WINDOW: Duration = MINUTE.saturating_mul(10);
const MAX_MOMENTS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    PendingApproval,
    Approved,
    Submitted,
    Stuck,
    Settled,
    Partial,
    Failed,
    Rejected,
    Expired,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Pending,
    Delivered,
    NotDelivered,
}

/// Who allowed a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Authority {
    /// The agent's policy, as of this revision of it.
    Policy {
        revision: i64,
    },
    /// It only brings the holder's money back.
    Remedy,
    /// Whatever allowed it was lost with the server that made it.
    Found,
    Lease(LeaseId),
    Holder {
        approval: Box<Approval>,
        evidence: Evidence,
        /// The lease that this approval granted.
        lease: Option<LeaseId>,
    },
}

/// The ways to end with nothing signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Rejected,
    Expired,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Stage {
    Waiting { expires_at: Timestamp },
    Authorized { at: Timestamp, authority: Authority, steps: Vec<Step> },
    Closed(Ending),
}

/// What the agent asked, which never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ask {
    pub id: RequestId,
    /// `None` for the holder's own withdrawal.
    pub agent: Option<AgentId>,
    pub key: String,
    pub created_at: Timestamp,
    pub purpose: Purpose,
    /// The agent's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The seller's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The agent's own bounds on how it is paid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_value: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wallet: Option<WalletId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkId>,
}

impl Ask {
    /// How many minutes it waits for its holder. A seller cannot keep a buyer waiting for long.
    pub fn approval_minutes(&self) -> u32 {
        if self.purpose.merchant().is_some() { 5 } else { 30 }
    }

    pub fn new(id: RequestId, agent: Option<AgentId>, key: &str, purpose: Purpose, now: Timestamp) -> Self {
        Self {
            id,
            agent,
            key: key.to_owned(),
            created_at: now,
            purpose,
            reason: None,
            description: None,
            max_value: None,
            wallet: None,
            network: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub ask: Ask,
    /// `None` only when the seller offered nothing that could be paid.
    terms: Option<Terms>,
    stage: Stage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reasons: Vec<Reason>,
    delivery: Delivery,
    /// Tries at the seller that brought no usable answer.
    failed_sends: u8,
    /// When a worker should next act on this request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wake_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    following: Option<Following>,
    /// SHA-256 of what was delivered. It outlasts the content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content_hash: Option<B256>,
    #[serde(default)]
    timeline: Vec<Moment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escrow: Option<Escrow>,
}

/// When a request came to stand so, in milliseconds. It is stored as an array, since every payment has several.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Moment(i64, Status, Delivery);

/// The seller has accepted the payment and will grant later.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Following {
    /// Where to ask. Encrypted, since knowing it may be enough to get the content.
    pub sealed_url: Bytes,
    pub until: Timestamp,
}

impl Request {
    pub fn id(&self) -> &RequestId {
        &self.ask.id
    }

    pub fn terms(&self) -> Option<&Terms> {
        self.terms.as_ref()
    }

    pub fn stage(&self) -> &Stage {
        &self.stage
    }

    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    pub fn is_because(&self, code: Code) -> bool {
        self.reasons.iter().any(|reason| reason.code == code)
    }

    /// Whether it was refused for something that its agent's policy could allow.
    pub fn is_refused_by_policy(&self) -> bool {
        self.status() == Status::Rejected && self.reasons.iter().any(|reason| reason.code.is_in_policy())
    }

    /// Each way that it has stood, the oldest first.
    pub fn timeline(&self) -> impl Iterator<Item = (Timestamp, Status, Delivery)> {
        self.timeline
            .iter()
            .map(|Moment(at, status, delivery)| (Timestamp::from_millis(*at), *status, *delivery))
    }

    /// Carries the timeline on from `before`, adding how the request now stands if that is new.
    pub fn stamp(&mut self, before: Option<&Self>, now: Timestamp) {
        self.timeline = before.map(|before| before.timeline.clone()).unwrap_or_default();
        let standing = (self.status(), self.delivery);
        if self.timeline.last().is_none_or(|Moment(_, status, delivery)| (*status, *delivery) != standing) {
            self.timeline.truncate(MAX_MOMENTS - 1);
            self.timeline.push(Moment(now.millis(), standing.0, standing.1));
        }
    }

    /// Whether both are one agent's purchases from one seller, paid the same way.
    pub fn is_in_burst_with(&self, other: &Self) -> bool {
        let route = |request: &Self| {
            let (ask, transfer) = (&request.ask, &request.terms()?.transfer);
            let payee = ask
                .purpose
                .payee_name()
                .filter(|_| transfer.escrow.is_none() && request.route().is_none())
                .map(|_| Payee::of(&ask.purpose, transfer.payee))?;
            Some((
                ask.agent.clone(),
                payee,
                Transfer { amount: transfer.amount.with_units(Units::ZERO), ..transfer.clone() },
            ))
        };
        route(self).is_some_and(|ours| Some(ours) == route(other))
    }

    /// For people: in the account currency where there is a price.
    pub fn price(&self, currency: Currency) -> String {
        let show = |(transfer, value): (&Transfer, Option<Micros>)| {
            value.map_or_else(|| transfer.amount.to_string(), |value| currency.show(value))
        };
        self.payment().map_or_else(|| "No price".into(), show)
    }

    pub fn escrow_terms(&self) -> Option<&EscrowTerms> {
        self.terms()?.transfer.escrow.as_deref()
    }

    pub fn is_test(&self) -> bool {
        self.terms().is_some_and(|terms| terms.transfer.realm == Realm::Test)
    }

    /// Its reasons, as one text.
    pub fn explanation(&self) -> String {
        self.reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Whether the relayer takes it to the chain, rather than a seller or the wallet itself.
    pub fn is_relayed(&self) -> bool {
        self.ask.purpose.site().is_none()
            && self.terms.as_ref().is_some_and(|terms| terms.fee.is_none() && terms.route.is_none())
    }

    pub fn delivery(&self) -> Delivery {
        self.delivery
    }

    pub fn wake_at(&self) -> Option<Timestamp> {
        self.wake_at
    }

    pub fn following(&self) -> Option<&Following> {
        self.following.as_ref()
    }

    pub fn content_hash(&self) -> Option<B256> {
        self.content_hash
    }

    /// The lease that this request draws on, which may be the one that its own approval granted.
    pub fn lease(&self) -> Option<&LeaseId> {
        match self.authority()? {
            Authority::Lease(id) => Some(id),
            Authority::Holder { lease, .. } => lease.as_ref(),
            Authority::Policy { .. } | Authority::Found | Authority::Remedy => None,
        }
    }

    /// When the seller took the money, if it then did not deliver.
    pub fn paid_undelivered_at(&self) -> Option<Timestamp> {
        self.landing().filter(|_| self.delivery == Delivery::NotDelivered).map(|landing| landing.at)
    }

    pub fn steps(&self) -> &[Step] {
        match &self.stage {
            Stage::Authorized { steps, .. } => steps,
            _ => &[],
        }
    }

    pub fn authority(&self) -> Option<&Authority> {
        match &self.stage {
            Stage::Authorized { authority, .. } => Some(authority),
            _ => None,
        }
    }

    /// Until when the holder can answer, while the request waits.
    pub fn expires_at(&self) -> Option<Timestamp> {
        match self.stage {
            Stage::Waiting { expires_at } => Some(expires_at),
            _ => None,
        }
    }

    /// The payment itself and its value: what was signed if anything was, since a price can fall after approval.
    pub fn payment(&self) -> Option<(&Transfer, Option<Micros>)> {
        let signed = self
            .steps()
            .last()
            .filter(|step| step.action.is_none())
            .zip(self.terms())
            .map(|(step, terms)| (&step.transfer, terms.value.map(|_| step.value)));
        signed.or_else(|| self.terms.as_ref().map(|terms| (&terms.transfer, terms.value)))
    }

    /// The network fee that the wallet pays, and how much of it has been.
    pub fn fee(&self) -> Option<(&Fee, Option<Units>)> {
        let step = self.steps().last().filter(|step| step.action.is_none());
        let fee = step.map_or_else(|| self.terms()?.fee.as_ref(), |step| step.fee.as_ref())?;
        Some((fee, step.and_then(Step::ending).map(|landing| landing.fee_paid)))
    }

    pub fn landing(&self) -> Option<&Landing> {
        self.steps().last()?.landing()
    }

    pub fn transaction(&self) -> Option<&str> {
        self.steps().last()?.ending()?.transaction.as_deref()
    }

    pub fn status(&self) -> Status {
        let steps = match &self.stage {
            Stage::Waiting { .. } => return Status::PendingApproval,
            Stage::Closed(Ending::Rejected) => return Status::Rejected,
            Stage::Closed(Ending::Expired) => return Status::Expired,
            Stage::Closed(Ending::Cancelled) => return Status::Cancelled,
            Stage::Authorized { steps, .. } => steps,
        };
        let some_landed = steps
            .iter()
            .any(|step| step.landing().is_some() && step.action.as_ref().is_none_or(Action::spends));
        // A mint that fails is followed by another.
        let unlanded =
            steps.iter().find(|step| step.landing().is_none() && (step.is_open() || !step.is_mint()));
        let answered_badly = match self.delivery {
            Delivery::Pending => self.failed_sends > 0,
            Delivery::Delivered => false,
            Delivery::NotDelivered => true,
        };
        match unlanded.map(|step| &step.state) {
            None | Some(StepState::Landed(_)) => Status::Settled,
            Some(StepState::Dead | StepState::Voided(_)) if steps.iter().any(Step::is_open) => {
                Status::Submitted
            }
            Some(StepState::Dead | StepState::Voided(_)) if some_landed => Status::Partial,
            Some(StepState::Dead | StepState::Voided(_)) => Status::Failed,
            Some(StepState::Reserved)
                if !some_landed && steps.iter().all(|step| step.attempts.is_empty()) =>
            {
                Status::Approved
            }
            Some(StepState::Signed) if answered_badly => Status::Stuck,
            Some(StepState::Reserved | StepState::Signed) => Status::Submitted,
        }
    }

    /// Whether a caller has nothing more to wait for: the answer is in, or none will come.
    pub fn is_answered(&self) -> bool {
        self.delivery != Delivery::Pending
    }

    /// Until when an identical purchase under a new key is taken for a retry of this one.
    pub fn absorbs_retries_until(&self) -> Option<Timestamp> {
        let undelivered = self.delivery != Delivery::Delivered;
        let while_open = match self.status() {
            Status::Partial | Status::Failed | Status::Rejected | Status::Expired | Status::Cancelled => {
                return None;
            }
            Status::Settled => self.landing().filter(|_| undelivered).map(|landing| landing.at + DAY),
            _ => undelivered.then_some(Timestamp::NEVER),
        };
        let after_approval = match &self.stage {
            Stage::Authorized { at, authority: Authority::Holder { .. }, .. } if self.ask.agent.is_some() => {
                Some(*at + RETRY_WINDOW)
            }
            _ => None,
        };
        while_open.max(after_approval)
    }

    /// What the holder would be agreeing to, while the request waits.
    pub fn approval(
        &self,
        currency: Currency,
        over_limit: bool,
        lease: Option<LeaseTerms>,
    ) -> Option<Approval> {
        Some(Approval {
            request: self.ask.id.clone(),
            agent: self.ask.agent.clone(),
            purpose: self.ask.purpose.clone(),
            terms: self.terms.clone()?,
            currency,
            expires_at: self.expires_at()?,
            over_limit,
            lease,
        })
    }
}
