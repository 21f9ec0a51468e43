//! A sale is the merchant's side of a payment; the seller API calls it a payment intent.
//! The payer's request, or the chain, decides what becomes of it.

mod decline;

use std::collections::BTreeMap;

pub use decline::Decline;
use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    ids::{HolderId, MerchantId, RequestId, SaleId},
    money::{Amount, Units},
    network::{NetworkId, Realm},
    reason::Code,
    request::{Landing, Request, Status},
    time::Timestamp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cancellation {
    StepUpDenied,
    StepUpExpired,
    Duplicate,
    Fraudulent,
    RequestedByCustomer,
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum SaleState {
    /// New, or declined. It can be confirmed.
    Open,
    AwaitingPayer {
        expires_at: Timestamp,
    },
    Processing,
    Succeeded {
        at: Timestamp,
        transaction: Option<String>,
    },
    Canceled {
        at: Timestamp,
        reason: Option<Cancellation>,
    },
}

/// The payment that is under way, or was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Payment {
    /// `None` for an x402 buyer from elsewhere.
    pub request: Option<(HolderId, RequestId)>,
    pub payer: Address,
    pub payee: Address,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refund {
    pub request: RequestId,
    pub units: Units,
    pub status: Status,
    pub created_at: Timestamp,
    pub transaction: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sale {
    pub id: SaleId,
    pub merchant: MerchantId,
    pub network: NetworkId,
    pub realm: Realm,
    pub amount: Amount,
    /// `None` for a payment through the facilitator.
    pub terminal: Option<String>,
    pub description: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub created_at: Timestamp,
    pub state: SaleState,
    pub payment: Option<Payment>,
    pub last_decline: Option<Decline>,
    pub declines: u32,
    pub refunds: Vec<Refund>,
}

impl Refund {
    /// A refund counts from when it is asked for, until it can no longer be made.
    pub fn is_live(&self) -> bool {
        !matches!(self.status, Status::Failed | Status::Rejected | Status::Expired | Status::Cancelled)
    }
}

impl Sale {
    pub fn decline(&mut self, decline: Decline) {
        (self.state, self.payment, self.last_decline) = (SaleState::Open, None, Some(decline));
        self.declines = self.declines.saturating_add(1);
    }

    pub fn request(&self) -> Option<&(HolderId, RequestId)> {
        self.payment.as_ref()?.request.as_ref()
    }

    /// A merchant learns who is paying only once they have agreed to.
    pub fn known_payer(&self) -> Option<Address> {
        self.payment
            .as_ref()
            .filter(|_| matches!(self.state, SaleState::Processing | SaleState::Succeeded { .. }))
            .map(|payment| payment.payer)
    }

    /// Takes its state from the request that pays it.
    pub fn follow(&mut self, request: &Request, now: Timestamp) {
        let canceled = |reason| SaleState::Canceled { at: now, reason: Some(reason) };
        let was_declined = request.is_because(Code::Declined);
        self.state = match (request.status(), request.expires_at(), request.landing()) {
            _ if matches!(self.state, SaleState::Canceled { .. }) => return,
            (_, Some(expires_at), _) => SaleState::AwaitingPayer { expires_at },
            // The payer holds the key, so a nonce that is used with no log of this payment may have gone on anything.
            (_, _, Some(Landing { transaction: None, .. })) => {
                return self.decline(Decline::SettlementFailed);
            }
            (_, _, Some(landing)) => {
                SaleState::Succeeded { at: landing.at, transaction: landing.transaction.clone() }
            }
            (Status::Approved | Status::Submitted | Status::Stuck, ..) => SaleState::Processing,
            (Status::Expired, ..) => canceled(Cancellation::StepUpExpired),
            (Status::Rejected, ..) if was_declined => canceled(Cancellation::StepUpDenied),
            _ => return self.decline(Decline::for_reasons(request.reasons())),
        };
        self.last_decline = None;
    }

    pub fn follow_refund(&mut self, request: &Request) {
        let Some((transfer, _)) = request.payment() else { return };
        self.refunds.retain(|refund| refund.request != *request.id());
        self.refunds.push(Refund {
            request: request.id().clone(),
            units: transfer.amount.units,
            status: request.status(),
            created_at: request.ask.created_at,
            transaction: request.transaction().map(str::to_owned),
        });
        self.refunds.sort_by(|a, b| a.request.cmp(&b.request));
    }

    fn refund_total(&self, counts: impl Fn(&Refund) -> bool) -> Units {
        let counted = self.refunds.iter().filter(|refund| counts(refund));
        Units(counted.fold(0, |sum, refund| sum.saturating_add(refund.units.0)))
    }

    pub fn refunded(&self) -> Units {
        self.refund_total(|refund| refund.status == Status::Settled)
    }

    pub fn refundable(&self) -> Units {
        self.taken_at()
            .map_or(Units::ZERO, |_| self.amount.units.saturating_sub(self.refund_total(Refund::is_live)))
    }

    /// When it began to count against its terminal's cap, if it does.
    pub fn counted_at(&self) -> Option<Timestamp> {
        self.payment
            .as_ref()
            .filter(|_| !matches!(self.state, SaleState::Canceled { .. }))
            .map(|payment| payment.at)
    }

    pub fn transaction(&self) -> Option<&str> {
        if let SaleState::Succeeded { transaction, .. } = &self.state { transaction.as_deref() } else { None }
    }

    pub fn taken_at(&self) -> Option<Timestamp> {
        if let SaleState::Succeeded { at, .. } = self.state { Some(at) } else { None }
    }

    /// What the merchant is told of this change, if anything.
    pub fn event_since(&self, before: Option<&Self>) -> Option<&'static str> {
        let Some(before) = before else { return Some("payment_intent.created") };
        Some(match self.state {
            _ if self.declines > before.declines => "payment_intent.payment_failed",
            _ if self.refunded() > before.refunded() => "payment_intent.refunded",
            _ if self.state == before.state => return None,
            SaleState::Open => return None,
            SaleState::AwaitingPayer { .. } => "payment_intent.requires_action",
            SaleState::Processing => "payment_intent.processing",
            SaleState::Succeeded { .. } => "payment_intent.succeeded",
            SaleState::Canceled { .. } => "payment_intent.canceled",
        })
    }
}
