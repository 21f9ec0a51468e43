//! What a seller's answer does to a request.

use std::time::Duration;

use alloy_primitives::{B256, Bytes};

use super::{Delivery, Following, Request, WrongState, transitions::ASK_AGAIN};
use crate::{
    reason::{Code, Reason},
    time::{MINUTE, Timestamp},
};

/// How long a seller that has accepted a payment is given to grant.
const FOLLOW_WINDOW: Duration = MINUTE.saturating_mul(30);

/// What came of one try at the seller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SellerAnswer {
    /// With the hash of the content.
    Delivered(B256),
    /// Ask at this address after this long.
    Accepted { sealed_url: Bytes, after: Duration },
    /// The seller waits for its chain, and wants the same payment again.
    Pending,
    /// An answer that trying again would not change.
    Refused(Reason),
    /// No answer, or one that says to try again.
    Lost(Reason),
}

impl Request {
    /// Records what the seller said to a signed payment. Whatever it said, the reservation stays.
    pub fn answer(&mut self, answer: SellerAnswer, now: Timestamp) -> Result<(), WrongState> {
        let was_signed = self.steps().last().is_some_and(|step| !step.attempts.is_empty());
        match (answer, self.delivery) {
            _ if !was_signed => return Err(WrongState),
            // A slow first send may still deliver after a second one was turned away.
            (SellerAnswer::Delivered(hash), Delivery::Pending | Delivery::NotDelivered) => {
                self.content_hash = Some(hash);
                self.finish(Delivery::Delivered, vec![]);
            }
            (SellerAnswer::Accepted { sealed_url, after }, Delivery::Pending) => {
                self.follow(sealed_url, after, now)
            }
            (SellerAnswer::Pending, Delivery::Pending) => self.await_settlement(now),
            (SellerAnswer::Lost(reason), Delivery::Pending) if self.try_again(&reason, now) => {}
            (SellerAnswer::Lost(reason) | SellerAnswer::Refused(reason), Delivery::Pending) => {
                let mut reasons = std::mem::take(&mut self.reasons);
                reasons.retain(|earlier| *earlier != reason);
                reasons.push(reason);
                self.finish(Delivery::NotDelivered, reasons);
            }
            _ => return Err(WrongState),
        }
        Ok(())
    }

    fn await_settlement(&mut self, now: Timestamp) {
        match self.ready_since() {
            Some(since) if now < since + FOLLOW_WINDOW => self.wake_at = Some(now + ASK_AGAIN),
            _ => self.finish(
                Delivery::NotDelivered,
                vec![
                    Code::SellerError.because("The seller was still waiting for its chain after 30 minutes."),
                ],
            ),
        }
    }

    fn follow(&mut self, sealed_url: Bytes, after: Duration, now: Timestamp) {
        let until = self.following.as_ref().map_or(now + FOLLOW_WINDOW, |following| following.until);
        if until <= now {
            let reason = Code::SellerError
                .because("The seller accepted the payment, and had not delivered after 30 minutes.");
            return self.finish(Delivery::NotDelivered, vec![reason]);
        }
        self.following = Some(Following { sealed_url, until });
        self.reasons.retain(|reason| reason.code == Code::Reorganised);
        self.failed_sends = 0;
        self.wake_at = Some(now + after);
    }
}
