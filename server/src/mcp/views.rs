//! How a request is shown to an agent.

use purser_domain::{
    address::Address,
    escrow::EscrowStage,
    ids::RequestId,
    money::Micros,
    network::NetworkId,
    reason::{Code, Reason},
    request::{Delivery, Request, Status},
    time::Timestamp,
};
use purser_gateway::{AgentHandle, Result, payments};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    content::{self, Page},
    envelope::Output,
    steps::{self, Fee, Step},
};

/// What a list shows of a request.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    request_id: RequestId,
    status: Status,
    url: Option<String>,
    amount: Option<String>,
    asset: Option<String>,
    /// In the account currency.
    value: Option<Micros>,
    network: Option<NetworkId>,
    payee: Option<Address>,
    /// Set once the chain shows the payment.
    transaction: Option<String>,
    /// What the wallet pays beside the amount, with any rent, minimum ADA or collateral.
    fee: Option<Fee>,
    /// Where a payment into escrow stands, once it is locked.
    escrow: Option<EscrowStage>,
    /// For x402, apart from whether it was paid.
    delivery: Option<Delivery>,
    created_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(flatten)]
    summary: Summary,
    /// Why it waits, was refused or went wrong.
    reasons: Vec<Reason>,
    /// Only with a swap or a bridge.
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<Step>>,
    /// Where the card holder approves, while it waits.
    approval_url: Option<String>,
    /// While it waits. If false, no notification reaches the card holder, so show them approvalUrl.
    holder_notified: Option<bool>,
    /// Where the card holder can change the policy that refused it.
    fix_url: Option<String>,
    /// What the seller sent.
    response: Option<Page>,
    /// Whether money moved, what to call now, and whether to use a new key.
    next: &'static str,
    /// Only when get_approval_status is asked for it. Null until the payment has settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["object", "null"]))]
    pub receipt: Option<serde_json::Value>,
}

pub fn summary(request: &Request) -> Summary {
    let (transfer, value) = request.payment().unzip();
    let url = request.ask.purpose.url().map(str::to_owned);
    let fee = request.fee().map(|(fee, paid)| Fee::of(fee, paid));
    Summary {
        request_id: request.id().clone(),
        status: request.status(),
        delivery: url.as_ref().map(|_| request.delivery()),
        url,
        amount: transfer.map(|transfer| transfer.amount.decimal()),
        asset: transfer.map(|transfer| transfer.amount.symbol.clone()),
        value: value.flatten(),
        network: transfer.map(|transfer| transfer.network.clone()),
        payee: transfer.map(|transfer| transfer.payee),
        transaction: request.transaction().map(str::to_owned),
        fee,
        escrow: request.escrow.as_ref().map(|escrow| escrow.stage),
        created_at: request.ask.created_at,
    }
}

pub fn report(
    agent: &AgentHandle,
    payments::Report { request, response, is_holder_notified }: &payments::Report,
    offset: usize,
) -> Result<Output<Report>> {
    let (url, status) = (&agent.settings().public_url, request.status());
    let codes = || request.reasons().iter().map(|reason| reason.code).filter(|_| status == Status::Rejected);
    let fix_url = match codes().find(|code| code.is_in_controls() || code.is_in_policy()) {
        Some(code) if code.is_in_policy() => Some(url.policy_page(&agent.agent().id)),
        other => other.map(|_| format!("{url}/settings")),
    };
    let is_fixable = fix_url.is_some() && codes().all(|code| code.is_in_controls() || code.is_in_policy());
    let data = Report {
        summary: summary(request),
        reasons: request.reasons().to_vec(),
        steps: steps::of(request),
        approval_url: (status == Status::PendingApproval).then(|| url.request_page(request.id())),
        fix_url,
        response: response.as_ref().map(|response| content::page(response, offset)).transpose()?,
        next: next(request, is_fixable, *is_holder_notified == Some(true)),
        holder_notified: *is_holder_notified,
        receipt: None,
    };
    Ok(Output {
        data,
        attachment: response
            .as_ref()
            .and_then(|response| content::attachment(response, request.id().as_str())),
    })
}

/// Whether money moved, what to call now, and whether to use a new key.
fn next(request: &Request, is_fixable: bool, is_holder_notified: bool) -> &'static str {
    let was_declined = request.is_because(Code::Declined);
    let is_transfer = request.ask.purpose.is_transfer();
    match (request.status(), request.delivery()) {
        _ if request.ask.purpose.is_remedy() => {
            "Purser made this itself, to get back money that an escrow holds, so nothing is needed from you."
        }
        (Status::Submitted | Status::Stuck, _) if request.current_leg().is_some() => {
            "The approved steps are under way: call get_approval_status with waitSeconds 25, and do not ask again under a new key."
        }
        (Status::Settled, _) if request.ask.purpose.is_own_move() => {
            "It is done, so nothing more is needed; a new key would do it again."
        }
        (Status::Failed, _) if request.route().is_some() => {
            "At most network fees were paid, and nothing more can be: to try again, use a new key."
        }
        (Status::Rejected, _) if !is_fixable && request.is_because(Code::InsufficientFunds) => {
            "No money moved: plan_funding says whether other balances could cover it; once the wallet has enough, ask again with a new key."
        }
        (Status::Submitted | Status::Stuck, _) if is_transfer => {
            "The transfer is signed and not yet confirmed: call get_approval_status with waitSeconds 25, and do not send again under a new key."
        }
        (Status::Settled, _) if is_transfer => {
            "The money was sent, so nothing more is needed; a new key would send it again."
        }
        (Status::Failed, _) if request.transaction().is_some() => {
            "Only the network fee was paid and the transfer cannot land: to try again, use a new key."
        }
        (Status::PendingApproval, _) if is_holder_notified => {
            "No money has moved: the card holder is being notified and can also use approvalUrl, so call get_approval_status with waitSeconds 25, and do not ask again under a new key."
        }
        (Status::PendingApproval, _) => {
            "No money has moved and no notification can reach the card holder: show them approvalUrl, then call get_approval_status with waitSeconds 25, and do not ask again under a new key."
        }
        (Status::Approved, _) => {
            "Approved and not yet paid: call get_approval_status with waitSeconds 25, and do not ask again under a new key."
        }
        (Status::Submitted | Status::Stuck, Delivery::Delivered) => {
            "The payment is sent and the content is in response, so nothing more is needed; the status becomes SETTLED by itself, and a new key would buy it again."
        }
        (Status::Submitted | Status::Stuck | Status::Settled, Delivery::Pending) => {
            "The payment is sent and the seller has not delivered yet: call get_approval_status with waitSeconds 25, and do not pay again under a new key."
        }
        (Status::Submitted | Status::Stuck, Delivery::NotDelivered) => {
            "The seller did not deliver but may still collect: do not pay again under a new key; get_approval_status will show SETTLED or FAILED once the chain decides."
        }
        (Status::Settled, Delivery::Delivered) => {
            "Paid, and the content is in response, so nothing more is needed; a new key would buy it again."
        }
        (Status::Settled, Delivery::NotDelivered) => {
            "The seller took the money and did not deliver: tell the card holder, and pay again (a new key with repeat true) only if they say so."
        }
        (Status::Partial, _) => {
            "Some money moved and the rest cannot: tell the card holder what reasons says, and do not retry."
        }
        (Status::Failed, Delivery::Delivered) => {
            "No money moved and the content is in response, so nothing more is needed."
        }
        (Status::Rejected, _) if was_declined => {
            "No money moved: the card holder declined, so heed any note in reasons, do not ask again unless they tell you to, and then use a new key."
        }
        (Status::Rejected, _) if is_fixable => {
            "No money moved: the card holder can change the policy at fixUrl, and after that you can ask again with a new key."
        }
        (Status::Rejected, _) => {
            "No money moved: once what reasons names is dealt with, ask again with a new key."
        }
        (Status::Failed | Status::Expired | Status::Cancelled, _) => {
            "No money moved and none can: to try again, use a new key."
        }
    }
}
