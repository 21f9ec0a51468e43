//! Sales as the seller API and its webhooks show them.

use std::collections::BTreeMap;

use purser_domain::{
    ids::EventId,
    network::Realm,
    request,
    sale::{self, Cancellation, Sale, SaleState},
    time::Timestamp,
};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    RequiresPaymentMethod,
    RequiresAction,
    Processing,
    Succeeded,
    Canceled,
}

impl Status {
    pub fn of(sale: &Sale) -> Self {
        match sale.state {
            SaleState::Open => Self::RequiresPaymentMethod,
            SaleState::AwaitingPayer { .. } => Self::RequiresAction,
            SaleState::Processing => Self::Processing,
            SaleState::Succeeded { .. } => Self::Succeeded,
            SaleState::Canceled { .. } => Self::Canceled,
        }
    }

    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

/// Amounts are base units, so 2500000 is 2.50 USDC. Times are Unix seconds.
#[derive(Serialize, ToSchema)]
pub struct PaymentIntent {
    id: String,
    #[schema(example = "payment_intent")]
    object: &'static str,
    amount: u64,
    amount_received: u64,
    amount_refunded: u64,
    #[schema(example = "usdc")]
    currency: String,
    status: Status,
    merchant: u32,
    /// Null for a payment through the facilitator.
    terminal: Option<String>,
    description: Option<String>,
    metadata: BTreeMap<String, String>,
    /// A CAIP-2 id.
    network: String,
    livemode: bool,
    created: u64,
    /// Set while the card holder is being asked.
    next_action: Option<NextAction>,
    /// Why the last confirm was declined.
    last_payment_error: Option<PaymentError>,
    #[schema(value_type = Option<String>, example = "step_up_denied")]
    cancellation_reason: Option<Cancellation>,
    canceled_at: Option<u64>,
    /// The paying address, once the payment is under way.
    payer: Option<String>,
    /// The transaction's hash, once it has succeeded.
    transaction: Option<String>,
    refunds: Vec<Refund>,
}

#[derive(Serialize, ToSchema)]
struct NextAction {
    #[serde(rename = "type")]
    #[schema(example = "payer_confirmation")]
    kind: &'static str,
    expires_at: u64,
}

#[derive(Serialize, ToSchema)]
struct PaymentError {
    #[schema(example = "limit_exceeded")]
    code: &'static str,
    message: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct Refund {
    id: String,
    #[schema(example = "refund")]
    object: &'static str,
    payment_intent: String,
    amount: u64,
    /// `requires_action` until the merchant's owner approves it, then `pending`, `succeeded`, `failed` or `canceled`.
    status: &'static str,
    created: u64,
    transaction: Option<String>,
}

fn number(units: purser_domain::money::Units) -> u64 {
    units.0.try_into().unwrap_or(u64::MAX)
}

impl Refund {
    pub fn new(sale: &Sale, refund: &sale::Refund) -> Self {
        use request::Status::*;
        Self {
            id: refund.request.as_str().replacen("req_", "re_", 1),
            object: "refund",
            payment_intent: sale.id.to_string(),
            amount: number(refund.units),
            status: match refund.status {
                PendingApproval => "requires_action",
                Approved | Submitted | Stuck => "pending",
                Settled => "succeeded",
                Partial | Failed => "failed",
                Rejected | Expired | Cancelled => "canceled",
            },
            created: refund.created_at.seconds(),
            transaction: refund.transaction.clone(),
        }
    }
}

impl From<&Sale> for PaymentIntent {
    fn from(sale: &Sale) -> Self {
        let (mut next_action, mut cancellation) = (None, None);
        match &sale.state {
            SaleState::AwaitingPayer { expires_at } => {
                next_action =
                    Some(NextAction { kind: "payer_confirmation", expires_at: expires_at.seconds() })
            }

            SaleState::Canceled { at, reason } => cancellation = Some((at.seconds(), *reason)),
            _ => {}
        }
        Self {
            id: sale.id.to_string(),
            object: "payment_intent",
            amount: number(sale.amount.units),
            amount_received: sale.taken_at().map_or(0, |_| number(sale.amount.units)),
            amount_refunded: number(sale.refunded()),
            currency: sale.amount.symbol.to_lowercase(),
            status: Status::of(sale),
            merchant: sale.merchant.0,
            terminal: sale.terminal.clone(),
            description: sale.description.clone(),
            metadata: sale.metadata.clone(),
            network: sale.network.to_string(),
            livemode: sale.realm == Realm::Main,
            created: sale.created_at.seconds(),
            next_action,
            last_payment_error: sale
                .last_decline
                .map(|decline| PaymentError { code: decline.code(), message: decline.message() }),
            cancellation_reason: cancellation.and_then(|(_, reason)| reason),
            canceled_at: cancellation.map(|(at, _)| at),
            payer: sale.known_payer().map(|payer| payer.to_string()),
            transaction: sale.transaction().map(str::to_owned),
            refunds: sale.refunds.iter().map(|refund| Refund::new(sale, refund)).collect(),
        }
    }
}

/// The body of a webhook.
#[derive(Serialize, ToSchema)]
pub struct Event {
    id: String,
    #[schema(example = "event")]
    object: &'static str,
    #[serde(rename = "type")]
    #[schema(example = "payment_intent.succeeded")]
    kind: &'static str,
    created: u64,
    /// The same instant in RFC 3339.
    timestamp: String,
    livemode: bool,
    data: EventData,
}

#[derive(Serialize, ToSchema)]
struct EventData {
    object: PaymentIntent,
}

impl Event {
    pub(super) fn new(id: &EventId, kind: &'static str, sale: &Sale, now: Timestamp) -> Self {
        let (created, timestamp, livemode) = (now.seconds(), now.to_string(), sale.realm == Realm::Main);
        Self {
            id: id.to_string(),
            object: "event",
            kind,
            created,
            timestamp,
            livemode,
            data: EventData { object: sale.into() },
        }
    }
}
