//! Signs a committed attempt, sends it to the seller, and records the answer.

use std::sync::Arc;

use http::{HeaderValue, StatusCode};
use purser_chains::evm;
use purser_domain::{
    ids::HolderId,
    reason::Code,
    request::{Instrument, SellerAnswer},
};

use super::{Call, Report, Response, quote::read_challenge};
use crate::{
    Error, Result,
    gateway::Core,
    ledger::{Change, Outcome, Permit},
    outbound::{Bounds, Incoming, SendError},
};

/// These say that the seller never handled the request, so the same bytes may be sent again.
const TRANSIENT: [StatusCode; 4] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::BAD_GATEWAY,
    StatusCode::SERVICE_UNAVAILABLE,
    StatusCode::GATEWAY_TIMEOUT,
];

pub(super) async fn deliver(
    core: &Arc<Core>,
    holder: &HolderId,
    permit: &Permit,
    call: &Call,
) -> Result<Report> {
    let id = permit.request().id();
    let (name, value) = payment_header(core, holder, permit).await?;
    let mut outgoing = call.outgoing(Bounds::PAID)?;
    outgoing.headers.insert(name, value);

    let sent = core.transport.send(outgoing).await;
    let answer = judge(core, &sent);
    let response = sent.ok().map(Response::from);
    let sealed = response.as_ref().map(|response| response.seal(core, id)).transpose()?;
    let is_delivered = answer == SellerAnswer::Delivered;
    match core.change(holder, id, Change::Answered(answer, sealed)).await? {
        Outcome::Request(request) if is_delivered => Ok(Report { request: *request, response }),
        Outcome::Request(request) => Report::of(core, *request).await,
        _ => Err(Error::internal("an answer was not recorded")),
    }
}

/// The only place that a wallet's key signs. The same permit always gives the same bytes.
async fn payment_header(
    core: &Core,
    holder: &HolderId,
    permit: &Permit,
) -> Result<(&'static str, HeaderValue)> {
    let signed_step =
        permit.request().steps().last().and_then(|step| Some((&step.transfer, step.attempts.last()?)));
    let (transfer, attempt) = signed_step.ok_or_else(|| Error::internal("a permit has no attempt"))?;
    let Instrument::Authorization { nonce, valid_before, echo } = &attempt.instrument;
    let networks = &core.settings.networks;
    let network = networks.get(&transfer.network).ok_or(Error::NotFound("network"))?;
    let wallet = core.open_wallet(holder, &transfer.wallet).await?;

    let signed = evm::authorization::sign(&wallet.keys, network, transfer, *nonce, *valid_before)?;
    let (name, value) = echo.payment_header(&signed, transfer, *valid_before, networks)?;
    let mut value = HeaderValue::try_from(value).map_err(Error::internal)?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn judge(core: &Core, sent: &Result<Incoming, SendError>) -> SellerAnswer {
    let answer = match sent {
        Ok(answer) if answer.status.is_success() => return SellerAnswer::Delivered,
        Ok(answer) => answer,
        Err(error) => {
            return SellerAnswer::Lost(
                Code::SellerUnreachable.because(format!("When sent the payment, the seller {error}.")),
            );
        }
    };
    let words = read_challenge(core, answer).ok().and_then(|challenge| challenge.error);
    let words = words.map(|words| format!(" (“{words}”)")).unwrap_or_default();
    let reason = Code::SellerError
        .because(format!("When sent the payment, the seller answered {}{words}.", answer.status.as_u16()));
    if TRANSIENT.contains(&answer.status) {
        SellerAnswer::Lost(reason)
    } else {
        SellerAnswer::Refused(reason)
    }
}
