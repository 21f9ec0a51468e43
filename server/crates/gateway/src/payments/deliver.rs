//! Signs a committed attempt, sends it to the seller, follows the seller's answer, and records it.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Method, StatusCode, header};
use purser_domain::{
    ids::HolderId,
    reason::Code,
    request::{Request, SellerAnswer},
    sha256, x402,
};
use serde_json::Value;
use url::Url;

use super::{
    Call, Report, Response,
    follow::{Progress, progress, wait_after},
    quote::read_challenge,
};
use crate::{
    Error, Result,
    gateway::Core,
    ledger::{Change, Permit},
    outbound::{Bounds, Incoming, Outgoing, SendError},
};

/// These say that the seller never handled the request, so the same bytes may be sent again.
const TRANSIENT: [StatusCode; 4] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::BAD_GATEWAY,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::GATEWAY_TIMEOUT,
];

const POLL_RETRY_SECONDS: u64 = 10;
const ELSEWHERE: &str = "The seller points to another site for the content, which Purser does not follow. The link is in its response.";
const JOB_FAILED: &str = "The seller accepted the payment, and then said that its job had failed.";

fn poll_context(request: &Request) -> String {
    format!("poll {}", request.id())
}

pub(super) async fn deliver(
    core: &Arc<Core>,
    holder: &HolderId,
    permit: &Permit,
    call: &Call,
) -> Result<Report> {
    let request = permit.request();
    let mut outgoing = call.outgoing(Bounds::PAID)?;
    if let Some(following) = request.following() {
        // The agent's headers go along, which is why only the seller's own origin is ever followed.
        let url = String::from_utf8_lossy(&core.vault.unseal(&poll_context(request), &following.sealed_url)?)
            .parse();
        outgoing =
            Outgoing { method: Method::GET, url: url.map_err(Error::internal)?, body: None, ..outgoing };
        outgoing.headers.remove(header::CONTENT_TYPE);
    } else {
        let (name, value) = payment_header(core, holder, permit).await?;
        outgoing.headers.insert(name, value);
    }

    let asked = outgoing.url.clone();
    let sent = core.transport.send(outgoing).await;
    let answer = match (judge(core, request, &asked, &sent)?, request.following()) {
        // A poll changes nothing, so it is worth repeating for as long as the seller is given.
        (SellerAnswer::Lost(_), Some(following)) => {
            let after = sent.as_ref().map_or(Duration::from_secs(POLL_RETRY_SECONDS), |answer| {
                wait_after(answer, core.clock.outside_now(), POLL_RETRY_SECONDS)
            });
            SellerAnswer::Accepted { sealed_url: following.sealed_url.clone(), after }
        }
        (answer, _) => answer,
    };
    let is_delivered = matches!(answer, SellerAnswer::Delivered(_));
    // Until the content comes, the first answer is kept: it has the link.
    let response = sent.ok().filter(|_| is_delivered || request.following().is_none()).map(Response::from);
    let sealed = response.as_ref().map(|response| response.seal(core, request.id())).transpose()?;
    let request =
        core.change(holder, request.id(), Change::Answered(answer, sealed)).await?.into_request()?;
    if is_delivered {
        Ok(Report { request, response, is_holder_notified: None })
    } else {
        Report::of(core, request).await
    }
}

/// The same permit always gives the same bytes.
async fn payment_header(
    core: &Core,
    holder: &HolderId,
    permit: &Permit,
) -> Result<(&'static str, HeaderValue)> {
    let step = permit.request().steps().last();
    let (networks, no_offer) =
        (&core.settings.networks, || Error::internal("a permit has no seller's offer"));
    let step = step.ok_or_else(no_offer)?;
    let (name, value) = match (step.authorization(), step.expiring()) {
        (Some(attempt), _) => attempt.echo.as_ref().ok_or_else(no_offer)?.payment_header(
            &permit.sign(core, holder).await?,
            &step.transfer,
            attempt.valid_before,
            networks,
        )?,
        (_, Some(signed)) => {
            signed.echo.as_ref().ok_or_else(no_offer)?.transaction_header(signed, &step.transfer, networks)?
        }
        _ => return Err(no_offer()),
    };
    let mut value = HeaderValue::try_from(value).map_err(Error::internal)?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// The seller has sent the payment to its chain, and wants the same header again once that has confirmed it.
fn is_settlement_pending(answer: &Incoming) -> bool {
    let headers =
        ["payment-response", x402::REQUIRED_HEADER].into_iter().flat_map(|name| answer.headers.get(name));
    let mut said = headers
        .flat_map(|header| x402::decode_header(header.as_bytes()))
        .flat_map(|json| serde_json::from_slice::<Value>(&json));
    said.any(|said| {
        ["errorReason", "error"]
            .iter()
            .any(|field| said.get(field).is_some_and(|reason| reason == "settlement_pending"))
    })
}

fn judge(
    core: &Core,
    request: &Request,
    asked: &Url,
    sent: &Result<Incoming, SendError>,
) -> Result<SellerAnswer> {
    let is_poll = request.following().is_some();
    let when = if is_poll { "When asked for what was paid for" } else { "When sent the payment" };
    let lost = |error: &SendError| {
        SellerAnswer::Lost(Code::SellerUnreachable.because(format!("{when}, the seller {error}.")))
    };
    let answer = match sent {
        Ok(answer) if answer.is_interrupted => return Ok(lost(&SendError::Interrupted)),
        Ok(answer) => answer,
        Err(error) => return Ok(lost(error)),
    };
    Ok(match progress(answer, asked, is_poll) {
        Progress::Unfinished(url) if url.origin() == asked.origin() && url.username().is_empty() => {
            let after = wait_after(answer, core.clock.outside_now(), if is_poll { 2 } else { 1 });
            SellerAnswer::Accepted {
                sealed_url: core.vault.seal(&poll_context(request), url.as_str().as_bytes())?.into(),
                after,
            }
        }
        Progress::Unfinished(_) => SellerAnswer::Refused(Code::SellerError.because(ELSEWHERE)),
        Progress::Failed => SellerAnswer::Refused(Code::SellerError.because(JOB_FAILED)),
        Progress::Over if answer.status.is_success() => SellerAnswer::Delivered(sha256(&answer.body)),
        Progress::Over => {
            let words = read_challenge(core, answer).ok().and_then(|challenge| challenge.error);
            let words = words.map(|words| format!(" (“{words}”)")).unwrap_or_default();
            let reason = Code::SellerError
                .because(format!("{when}, the seller answered {}{words}.", answer.status.as_u16()));
            if is_settlement_pending(answer) {
                SellerAnswer::Pending
            } else if TRANSIENT.contains(&answer.status) || (is_poll && answer.status.is_server_error()) {
                SellerAnswer::Lost(reason)
            } else {
                SellerAnswer::Refused(reason)
            }
        }
    })
}
