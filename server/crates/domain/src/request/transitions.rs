//! How a request is decided, signed, landed and ended. A transition that does not apply changes nothing.

use std::time::Duration;

use alloy_primitives::B256;

use super::{
    Ask, Attempt, Authority, Delivery, Ending, Landing, Request, Stage, Status, Step, StepState,
    routing::{AT_ONCE, steps_of},
};
use crate::{
    reason::{Code, Reason},
    route::Route,
    terms::Terms,
    time::{MINUTE, Timestamp},
};

/// After this, whoever was sending a payment is taken to have died, and a worker sends the same bytes.
const SEND_LEASE: Duration = Duration::from_secs(75);
/// The waits before each further try at a seller that gave no usable answer.
const RESEND_AFTER: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(10)];
/// An approval that could not be acted on for this long is no longer what the holder meant.
const SIGNING_WINDOW: Duration = MINUTE.saturating_mul(10);

/// However slow a bridge, nothing new is begun this long after the approval.
const ROUTE_WINDOW: Duration = MINUTE.saturating_mul(120);
pub(super) const ASK_AGAIN: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the request is not in a state that allows this")]
pub struct WrongState;

impl Request {
    pub fn refused(ask: Ask, terms: Option<Terms>, reasons: Vec<Reason>) -> Self {
        let stage = Stage::Closed(Ending::Rejected);
        Self {
            ask,
            terms,
            stage,
            reasons,
            delivery: Delivery::NotDelivered,
            failed_sends: 0,
            wake_at: None,
            following: None,
            content_hash: None,
            timeline: Vec::new(),
            escrow: None,
        }
    }

    pub fn waiting(ask: Ask, terms: Terms, reasons: Vec<Reason>, now: Timestamp) -> Self {
        let expires_at = now + MINUTE * ask.approval_minutes();
        Self {
            stage: Stage::Waiting { expires_at },
            delivery: Delivery::Pending,
            wake_at: Some(expires_at),
            ..Self::refused(ask, Some(terms), reasons)
        }
    }

    /// Whether nothing has been signed and the request is not over.
    pub fn is_unsigned(&self) -> bool {
        matches!(self.status(), Status::PendingApproval | Status::Approved)
    }

    /// Reserves the money. The caller has checked the policy under the holder's lock.
    /// `priced` is the request's terms at current prices.
    pub fn authorize(
        &mut self,
        authority: Authority,
        priced: &Terms,
        now: Timestamp,
    ) -> Result<(), WrongState> {
        self.expires_at().filter(|expiry| now < *expiry).ok_or(WrongState)?;
        let bounds = |terms: &Terms| {
            (
                terms.transfer.clone(),
                terms.fee.as_ref().map(|fee| (fee.most.clone(), fee.gas_limit, fee.price_cap)),
                terms.route.as_ref().map(Route::unpriced),
            )
        };
        let is_counted =
            priced.total().is_some() || self.ask.purpose.is_withdrawal() || self.ask.purpose.is_remedy();
        if !is_counted || self.terms.as_ref().map(bounds) != Some(bounds(priced)) {
            return Err(WrongState);
        }
        self.stage = Stage::Authorized { at: now, authority, steps: steps_of(priced) };
        self.reasons.clear();
        self.wake_at = Some(now);
        Ok(())
    }

    /// Ends a request that has signed nothing.
    pub fn close(&mut self, ending: Ending, reasons: Vec<Reason>) -> Result<(), WrongState> {
        if !self.is_unsigned() {
            return Err(WrongState);
        }
        self.stage = Stage::Closed(ending);
        self.finish(Delivery::NotDelivered, reasons);
        Ok(())
    }

    /// Ends a request whose time to be approved, or to be signed after approval, has passed.
    pub fn lapse(&mut self, now: Timestamp) -> Result<(), WrongState> {
        match self.stage {
            Stage::Waiting { expires_at } if expires_at <= now => {
                let reason = Code::ApprovalExpired
                    .because(format!("Nobody answered within {} minutes.", self.ask.approval_minutes()));
                self.close(Ending::Expired, vec![reason])
            }
            Stage::Authorized { at, .. } if at + ROUTE_WINDOW <= now && self.route().is_some() => self
                .abandon(
                    Delivery::NotDelivered,
                    Code::ApprovalExpired
                        .because("The route was not finished within 2 hours of its approval."),
                ),
            // Behind another swap, it may have to wait for that to be final.
            _ if self.route().is_some() && self.is_because(Code::InputsBusy) => Err(WrongState),
            _ if self.ready_since().is_some_and(|since| since + SIGNING_WINDOW <= now) => {
                let reason = Code::ApprovalExpired
                    .because("The payment could not be made within 10 minutes of being ready.");
                self.abandon(Delivery::NotDelivered, reason)
            }
            _ => Err(WrongState),
        }
    }

    /// Gives up on an approved request, at a step that has not been signed.
    pub fn abandon(&mut self, delivery: Delivery, reason: Reason) -> Result<(), WrongState> {
        self.halt(delivery, vec![reason])
    }

    /// As [`Self::close`], or if earlier steps have been signed, as [`Self::abandon`].
    pub fn stop(&mut self, ending: Ending, reasons: Vec<Reason>) -> Result<(), WrongState> {
        if self.is_unsigned() {
            self.close(ending, reasons)
        } else {
            self.halt(Delivery::NotDelivered, reasons)
        }
    }

    fn halt(&mut self, delivery: Delivery, reasons: Vec<Reason>) -> Result<(), WrongState> {
        self.current()
            .filter(|(_, step)| step.state == StepState::Reserved && !step.is_mint())
            .ok_or(WrongState)?;
        self.drop_unsigned_steps();
        self.finish(delivery, reasons);
        Ok(())
    }

    /// Notes that an approved request could not be signed yet. It is tried until its time to be signed is over.
    pub fn postpone(&mut self, reason: Reason, now: Timestamp) -> Result<(), WrongState> {
        let (_, step) =
            self.current().filter(|(_, step)| step.state == StepState::Reserved).ok_or(WrongState)?;
        if step.is_mint() {
            self.await_mint(reason, now);
        } else if self.lapse(now).is_ok() {
            self.reasons.insert(0, reason);
        } else if !self.try_again(&reason, now) {
            (self.reasons, self.wake_at) = (vec![reason], Some(now + MINUTE / 2));
        }
        Ok(())
    }

    /// Records an attempt at `terms`, which must be within what was authorized. This is the only way to a signature.
    pub fn sign(
        &mut self,
        index: usize,
        terms: &Terms,
        attempt: Attempt,
        now: Timestamp,
    ) -> Result<(), WrongState> {
        let step = self.step_in(index, &StepState::Reserved)?;
        if !terms.transfer.is_within(&step.transfer) {
            return Err(WrongState);
        }
        step.value = terms.value.map_or(step.value, |value| value.min(step.value));
        step.transfer = terms.transfer.clone();
        step.state = StepState::Signed;
        step.attempts.push(attempt);
        self.reasons.clear();
        self.failed_sends = 0;
        self.wake_at = (!self.is_relayed()).then_some(now + SEND_LEASE);
        Ok(())
    }

    /// The chain shows the step at its acceptance depth.
    pub fn land(&mut self, index: usize, landing: Landing) -> Result<(), WrongState> {
        self.step_in(index, &StepState::Signed)?.state = StepState::Landed(landing);
        self.reasons.retain(|reason| reason.code != Code::Reorganised);
        if self.is_relayed() {
            self.finish(Delivery::Delivered, Vec::new());
        }
        Ok(())
    }

    /// The block that held the step left the chain before it was final.
    pub fn reopen(&mut self, index: usize, block_hash: B256, now: Timestamp) -> Result<(), WrongState> {
        let landed = self.steps().get(index).and_then(Step::landing);
        let landed = landed
            .filter(|landing| landing.block_hash == block_hash && !landing.is_fee_final)
            .ok_or(WrongState)?;
        let is_sellers = self.ask.purpose.site().is_some();
        let step = self.step_in(index, &StepState::Landed(landed.clone()))?;
        step.state = StepState::Signed;
        let is_leg = step.action.is_some();
        // A transfer is ours to send again; a purchase is the seller's to collect again.
        if step.authorization().is_none() && !is_sellers {
            (self.delivery, self.wake_at) = (Delivery::Pending, Some(now));
        } else if is_leg {
            self.wake_at = Some(now);
        } else if self.is_relayed() {
            self.delivery = Delivery::Pending;
        }
        self.reasons.push(
            Code::Reorganised.because("The block that held this payment was replaced. It may land again."),
        );
        Ok(())
    }

    /// The finalized chain shows that the step's signature can never land.
    pub fn release(&mut self, index: usize) -> Result<(), WrongState> {
        let is_sellers = self.ask.purpose.site().is_some();
        let step = self.step_in(index, &StepState::Signed)?;
        step.state = StepState::Dead;
        let is_leg = step.action.is_some();
        let cause = match step.transactions().next() {
            None if is_sellers && !is_leg => Code::NeverCollected
                .because("The seller did not collect the payment and no longer can. It moved no money."),
            None => Code::NeverCollected.because(
                "The payment did not reach the chain in time, and no longer can. It moved no money.",
            ),
            Some(_) => Code::NonceTaken.because(
                "Another wallet app with this phrase sent a transaction in its place. It moved no money.",
            ),
        };
        let mut reasons = std::mem::take(&mut self.reasons);
        reasons.retain(|reason| reason.code != Code::Reorganised);
        reasons.push(cause);
        if is_leg {
            self.lose_leg(index, reasons);
            return Ok(());
        }
        let delivered = self.delivery == Delivery::Delivered;
        self.finish(if delivered { Delivery::Delivered } else { Delivery::NotDelivered }, reasons);
        Ok(())
    }

    pub(super) fn step_in(&mut self, index: usize, expected: &StepState) -> Result<&mut Step, WrongState> {
        let Stage::Authorized { steps, .. } = &mut self.stage else { return Err(WrongState) };
        steps.get_mut(index).filter(|step| step.state == *expected).ok_or(WrongState)
    }

    /// Schedules another try, unless they are used up.
    pub(super) fn try_again(&mut self, reason: &Reason, now: Timestamp) -> bool {
        let Some(wait) = RESEND_AFTER.get(usize::from(self.failed_sends)) else { return false };
        self.failed_sends += 1;
        self.reasons = vec![reason.clone()];
        self.wake_at = Some(now + *wait);
        true
    }

    pub(super) fn finish(&mut self, delivery: Delivery, reasons: Vec<Reason>) {
        self.delivery = delivery;
        self.reasons = reasons;
        self.reasons.retain(|reason| reason.code != Code::StoppedPartway);
        self.reasons.extend(self.whereabouts().filter(|_| self.status() == Status::Partial));
        // A reorganisation can leave a leg open behind a payment that is over.
        self.wake_at = self.current_leg().and(AT_ONCE);
        self.following = None;
    }
}
