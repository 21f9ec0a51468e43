//! The transitions of a step that is a transaction from the wallet's own account.

use std::time::Duration;

use super::{Attempt, Delivery, Instrument, Landing, Request, Stage, StepState, Transaction, WrongState};
use crate::{
    reason::{Code, Reason},
    route::Action,
    time::Timestamp,
};

/// How often a transaction that is not in a block is sent again, and its price looked at.
const CHECK_EVERY: Duration = Duration::from_secs(15);

impl Request {
    /// Records a signed transaction: the step's first, or a replacement under the same nonce.
    pub fn transact(
        &mut self,
        index: usize,
        from_block: u64,
        transaction: Transaction,
        why: Option<Reason>,
        now: Timestamp,
    ) -> Result<(), WrongState> {
        let step = self.steps().get(index).ok_or(WrongState)?;
        let expected = match step.transactions().next_back() {
            None => StepState::Reserved,
            Some(last) if last.nonce == transaction.nonce && (transaction.is_empty || !last.is_empty) => {
                StepState::Signed
            }
            Some(_) => return Err(WrongState),
        };
        let step = self.step_in(index, &expected)?;
        step.state = StepState::Signed;
        step.attempts.push(Attempt { from_block, instrument: Instrument::Transaction(transaction) });
        if expected == StepState::Reserved {
            self.reasons.clear();
            self.failed_sends = 0;
        }
        self.reasons.extend(why);
        self.check_later(index, now)
    }

    pub fn check_later(&mut self, index: usize, now: Timestamp) -> Result<(), WrongState> {
        self.step_in(index, &StepState::Signed)?;
        self.wake_at = Some(now + CHECK_EVERY);
        Ok(())
    }

    /// Notes whether the network's endpoint took the latest broadcast, or what holds up the relayer.
    pub fn note_broadcast(
        &mut self,
        index: usize,
        problem: Option<Reason>,
        now: Timestamp,
    ) -> Result<(), WrongState> {
        if self.is_relayed() {
            self.step_in(index, &StepState::Signed)?;
            self.reasons.clear();
        } else {
            self.check_later(index, now)?;
            self.reasons.retain(|reason| matches!(reason.code, Code::Recalled | Code::Reorganised));
        }
        self.failed_sends = problem.is_some().into();
        self.reasons.extend(problem);
        Ok(())
    }

    /// One of the step's transactions is in a block. One that moved nothing counts only once it is final,
    /// because until then another attempt could still take its place.
    pub fn mined(&mut self, index: usize, landing: Landing, moved: bool) -> Result<(), WrongState> {
        let Stage::Authorized { steps, .. } = &mut self.stage else { return Err(WrongState) };
        let step = steps.get_mut(index).filter(|step| match &step.state {
            StepState::Signed => moved || landing.is_fee_final,
            StepState::Landed(earlier) => landing.is_fee_final && !earlier.is_fee_final,
            _ => false,
        });
        let step = step.ok_or(WrongState)?;
        let (is_leg, is_news) = (step.action.is_some(), step.state == StepState::Signed);
        // Whether a seller delivers is a separate fact, and a seller's transaction that fails costs the wallet nothing.
        match (moved, self.ask.purpose.site().is_some() && !is_leg) {
            (true, is_sellers) => {
                // A leg's time says since when the next could be signed, so finality does not move it.
                let at = step.landing().filter(|_| is_leg).map_or(landing.at, |earlier| earlier.at);
                step.state = StepState::Landed(Landing { at, ..landing });
                self.reasons.retain(|reason| reason.code != Code::Reorganised);
                if is_leg && is_news {
                    self.carry_on();
                } else if !is_leg && !is_sellers {
                    self.finish(Delivery::Delivered, Vec::new());
                }
                return Ok(());
            }
            (false, true) => return self.release(index),
            (false, false) => {}
        }
        let was_empty = step
            .transactions()
            .any(|sent| sent.is_empty && Some(sent.hash.to_string()) == landing.transaction);
        step.state = StepState::Voided(landing);
        let what = match step.action {
            Some(Action::Swap { .. }) => "the swap and it failed, most likely because the price had moved",
            Some(_) => "a step and it failed",
            None => "the transfer and it failed",
        };
        let mut reasons = std::mem::take(&mut self.reasons);
        reasons.retain(|reason| was_empty && reason.code == Code::Recalled);
        if reasons.is_empty() {
            reasons.push(Code::Reverted.because(format!("The network ran {what}. Only its fee was paid.")));
        }
        if is_leg {
            self.lose_leg(index, reasons);
        } else {
            self.finish(Delivery::NotDelivered, reasons);
        }
        Ok(())
    }
}
