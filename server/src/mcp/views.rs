//! How requests and responses are shown to an agent.

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::{
    reason::Code,
    request::{Delivery, Request, Status},
    terms::Purpose,
};
use purser_gateway::{
    AgentHandle, Error, Result,
    payments::{Report, Response},
};
use rmcp::model::{ContentBlock, ResourceContents};
use serde_json::{Map, Value, json};

use super::envelope::{MAX_STRING, Output};

/// A larger file is paged as base64, since clients refuse a larger message.
const MAX_ATTACHMENT: usize = 3 * 1024 * 1024;
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

fn object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// What a list shows of a request.
pub fn summary(request: &Request) -> Map<String, Value> {
    let (transfer, value) = request.payment().unzip();
    let url = match &request.ask.purpose {
        Purpose::X402 { url, .. } => Some(url),
        Purpose::Send { .. } | Purpose::Withdrawal { .. } => None,
    };
    let fee = request.terms().and_then(|terms| terms.fee.as_ref()).map(|fee| {
        let paid = request
            .steps()
            .last()
            .and_then(|step| step.ending())
            .map(|landing| fee.most.with_units(landing.fee_paid).decimal());
        json!({ "asset": fee.most.symbol, "most": fee.most.decimal(), "paid": paid })
    });
    object(json!({
        "requestId": request.id(),
        "status": request.status(),
        "url": url,
        "amount": transfer.map(|transfer| transfer.amount.decimal()),
        "asset": transfer.map(|transfer| &transfer.amount.symbol),
        "value": value.flatten(),
        "network": transfer.map(|transfer| &transfer.network),
        "payee": transfer.map(|transfer| transfer.payee),
        "transaction": request.transaction(),
        "fee": fee,
        "delivery": url.map(|_| request.delivery()),
        "createdAt": request.ask.created_at,
    }))
}

pub fn report(agent: &AgentHandle, Report { request, response }: &Report, offset: usize) -> Result<Output> {
    let (url, status) = (&agent.settings().public_url, request.status());
    let codes = || request.reasons().iter().map(|reason| reason.code).filter(|_| status == Status::Rejected);
    let fix_url = match codes().find(|code| code.is_in_controls() || code.is_in_policy()) {
        Some(code) if code.is_in_policy() => Some(url.policy_page(&agent.agent().id)),
        other => other.map(|_| format!("{url}/settings")),
    };
    let is_fixable = fix_url.is_some() && codes().all(|code| code.is_in_controls() || code.is_in_policy());
    let attachment = response.as_ref().and_then(|response| attachment(response, request.id().as_str()));
    let mut data = summary(request);
    data.extend([
        ("reasons".into(), json!(request.reasons())),
        (
            "approvalUrl".into(),
            (status == Status::PendingApproval).then(|| url.request_page(request.id())).into(),
        ),
        ("fixUrl".into(), fix_url.into()),
        ("response".into(), response.as_ref().map(|response| page(response, offset)).transpose()?.into()),
        ("next".into(), next(request, is_fixable).into()),
    ]);
    Ok(Output { data: data.into(), attachment })
}

fn is_attached(response: &Response) -> bool {
    response.text().is_none() && response.body.len() <= MAX_ATTACHMENT
}

/// A file goes beside the data, as an image if a model can look at it.
fn attachment(response: &Response, name: &str) -> Option<ContentBlock> {
    let (kind, bytes) =
        is_attached(response).then(|| (response.media_type(), BASE64_STANDARD.encode(&response.body)))?;
    Some(if IMAGES.contains(&kind.as_str()) && !response.is_truncated {
        ContentBlock::image(bytes, kind)
    } else {
        ContentBlock::resource(
            ResourceContents::blob(bytes, format!("purser://responses/{name}")).with_mime_type(kind),
        )
    })
}

/// A resource that asked for no payment. Nothing is stored, so all that was read is given at once.
pub fn free(response: &Response) -> Result<Output> {
    let mut shown = page(response, 0)?;
    if let Some(fields) = shown.as_object_mut()
        && fields.remove("nextOffset").is_some()
    {
        fields.insert("truncated".into(), true.into());
    }
    let next = "This resource is free: no money moved and no idempotencyKey was used up. If the body is truncated, fetch the url yourself.";
    let data = json!({ "free": true, "delivery": Delivery::Delivered, "response": shown, "next": next });
    Ok(Output { data, attachment: attachment(response, "free") })
}

/// One page of a body, from a byte offset. Text stays text; a file is attached, or paged as base64.
fn page(response: &Response, offset: usize) -> Result<Value> {
    let bytes = &response.body;
    let text = response.text();
    let total = text.map_or(bytes.len(), str::len);
    if offset > total {
        return Err(Error::Invalid(format!(
            "offset is past the end of the response, which has {total} bytes."
        )));
    }
    let (body, end) = match text {
        Some(text) => {
            let (start, end) =
                (text.floor_char_boundary(offset), text.floor_char_boundary(offset + MAX_STRING - 4));
            (text.get(start..end).unwrap_or_default().to_owned(), end)
        }
        None if is_attached(response) => (String::new(), total),
        None => {
            let end = total.min(offset + MAX_STRING / 4 * 3);
            (BASE64_STANDARD.encode(bytes.get(offset..end).unwrap_or_default()), end)
        }
    };
    let mut fields = object(json!({ "status": response.status, "contentType": response.content_type }));
    fields.insert("body".into(), body.into());
    let extras = [
        (
            "encoding",
            text.is_none().then(|| if is_attached(response) { "attachment" } else { "base64" }.into()),
        ),
        ("location", response.location.as_deref().map(Value::from)),
        ("nextOffset", (end < total).then(|| end.into())),
        ("totalBytes", (end - offset.min(end) < total).then(|| total.into())),
        ("truncated", response.is_truncated.then_some(Value::Bool(true))),
    ];
    fields.extend(extras.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    Ok(fields.into())
}

/// Whether money moved, what to call now, and whether to use a new key.
fn next(request: &Request, is_fixable: bool) -> &'static str {
    let was_declined = request.reasons().iter().any(|reason| reason.code == Code::Declined);
    let is_transfer = request.ask.purpose.is_transfer();
    match (request.status(), request.delivery()) {
        (Status::Submitted | Status::Stuck, _) if is_transfer => {
            "The transfer is signed and not yet confirmed: call get_approval_status with waitSeconds 25, and do not send again under a new key."
        }
        (Status::Settled, _) if is_transfer => {
            "The money was sent, so nothing more is needed; a new key would send it again."
        }
        (Status::Failed, _) if request.transaction().is_some() => {
            "Only the network fee was paid and the transfer cannot land: to try again, use a new key."
        }
        (Status::PendingApproval, _) => {
            "No money has moved: show the card holder approvalUrl, then call get_approval_status with waitSeconds 25, and do not ask again under a new key."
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
            "No money moved: the card holder declined, so do not ask again unless they tell you to, and then use a new key."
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
