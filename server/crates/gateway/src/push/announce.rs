//! The job that tells one device of one waiting request.

use std::time::Duration;

use http::{StatusCode, header::RETRY_AFTER};
use purser_domain::{
    ids::{DeviceId, HolderId, RequestId},
    network::Realm,
    request::Request,
};
use serde_json::json;

use super::devices;
use crate::{
    Result, agents::Agent, gateway::Core, holders::Holder, jobs::Next, ledger::requests, outbound::SendError,
};

/// It is retried only while the request waits, which bounds the tries.
pub(crate) async fn announce(
    core: &Core,
    holder: &HolderId,
    id: &RequestId,
    device: &DeviceId,
) -> Result<Next> {
    let request = requests::get(&core.db, holder, id).await?;
    let time_left = request.expires_at().map_or(Duration::ZERO, |expiry| expiry.since(core.now()));
    let Some(subscription) =
        devices::subscription(core, holder, device).await?.filter(|_| !time_left.is_zero())
    else {
        return Ok(Next::Done);
    };
    let asker = match &request.ask.agent {
        Some(agent) => Agent::load(core, agent).await?.name,
        None => request.ask.purpose.sale().map(|sale| sale.merchant_name.clone()).unwrap_or_default(),
    };
    let payload = notification(core, &Holder::load(core, holder).await?, &asker, &request).to_string();
    let ttl_seconds = time_left.as_secs().try_into().unwrap_or(u32::MAX);
    let Some(message) = core.vapid.message(&subscription, payload.as_bytes(), ttl_seconds) else {
        tracing::warn!(%device, "a push could not be encrypted");
        return Ok(Next::Done);
    };

    Ok(match core.transport.send(message).await {
        Ok(answer) if answer.status.is_success() => Next::Done,
        Ok(answer) if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::GONE) => {
            devices::remove(core, holder, device).await?;
            Next::Done
        }
        Ok(answer) if answer.status == StatusCode::TOO_MANY_REQUESTS || answer.status.is_server_error() => {
            let seconds = answer.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            Next::Retry(Duration::from_secs(seconds.unwrap_or(0)))
        }
        Ok(answer) => {
            tracing::warn!(%device, status = %answer.status, "a push service refused a push");
            Next::Done
        }
        Err(error) => {
            tracing::warn!(%device, "a push service {error}");
            if error == SendError::Blocked { Next::Done } else { Next::Retry(Duration::ZERO) }
        }
    })
}

/// Declarative Web Push, which iOS shows by itself and other browsers hand to the service worker.
fn notification(core: &Core, holder: &Holder, asker: &str, request: &Request) -> serde_json::Value {
    let (price, payee) = request
        .payment()
        .map(|(transfer, value)| {
            let price =
                value.map_or_else(|| transfer.amount.to_string(), |value| holder.currency.show(value));
            let test = if transfer.realm == Realm::Test { " (test money)" } else { "" };
            (
                format!("{price}{test}"),
                request.ask.purpose.payee_name().map_or_else(|| transfer.payee.short(), ToString::to_string),
            )
        })
        .unwrap_or_default();
    let verb = if request.ask.purpose.is_withdrawal() { "refund" } else { "pay" };
    json!({
        "web_push": 8030,
        "notification": {
            "title": format!("Approve {price}?"),
            "body": format!("{asker} wants to {verb} {payee}"),
            "navigate": core.settings.public_url.request_page(request.id()),
            "tag": request.id(),
        },
    })
}
