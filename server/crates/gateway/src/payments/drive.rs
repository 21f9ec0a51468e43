//! The job that takes a request to its next state, whether or not its agent is polling.

use std::sync::Arc;

use purser_domain::{
    ids::{HolderId, RequestId},
    reason::Code,
    request::{Request, SellerAnswer, Status},
};

use super::{
    Call,
    deliver::deliver,
    quote::{Buyer, Probed, probe},
};
use crate::{
    Error, Result,
    agents::Agent,
    gateway::Core,
    jobs::Next,
    ledger::{Change, Outcome, Permit, requests},
    routes, transfers,
};

pub(crate) async fn drive(core: &Arc<Core>, holder: &HolderId, id: &RequestId) -> Result<Next> {
    let request = requests::get(&core.db, holder, id).await?;
    let request = match (request.status(), request.ask.purpose.site()) {
        _ if request.wake_at().is_none() => request,
        (Status::PendingApproval, _) => core.change(holder, id, Change::Lapse).await?.into_request()?,
        // The seller is asked again before any money is swapped for it.
        (Status::Approved, Some(_)) if request.route().is_some() => {
            let checked = purchase(core, holder, request).await?;
            let is_due =
                checked.current_leg().is_some() && checked.wake_at().is_some_and(|at| at <= core.now());
            if is_due { routes::drive(core, holder, &checked).await? } else { checked }
        }
        _ if request.current_leg().is_some() => routes::drive(core, holder, &request).await?,
        (_, None) => transfers::drive(core, holder, &request).await?,
        _ => purchase(core, holder, request).await?,
    };
    Ok(request.wake_at().map_or(Next::Done, Next::At))
}

async fn purchase(core: &Arc<Core>, holder: &HolderId, request: Request) -> Result<Request> {
    let (id, call) = (request.id().clone(), Call::load(core, &request.ask).await?);
    let agent = Agent::load(core, request.ask.agent.as_ref().ok_or(Error::NotFound("agent"))?).await?;
    // A signature may never have left, so none is sent once the holder has said stop.
    let is_stopped = request.following().is_none() && agent.is_stopped(&core.settings);
    let outcome = match Permit::resume(request) {
        Ok(_) if is_stopped => {
            let reason = Code::SellerUnreachable.because("The seller's answer was lost, and the payment is not sent again after a revocation or a freeze.");
            core.change(holder, &id, Change::Answered(SellerAnswer::Refused(reason), None)).await?
        }
        Ok(permit) => Outcome::Signed(permit),
        Err(approved) => {
            core.change(holder, &id, ask_seller_again(core, &agent, &approved, &call).await?).await?
        }
    };
    match outcome {
        Outcome::Signed(permit) => Ok(deliver(core, holder, &permit, &call).await?.request),
        outcome => outcome.into_request(),
    }
}

/// The holder may have taken minutes, so only a fresh offer is signed.
async fn ask_seller_again(core: &Arc<Core>, agent: &Agent, request: &Request, call: &Call) -> Result<Change> {
    let approved = request.terms().ok_or_else(|| Error::internal("an approved request has no terms"))?;
    let challenge = match probe(core, call).await {
        Ok(Probed::Priced(challenge)) => challenge,
        Ok(Probed::Free(response)) => return Ok(Change::GotFree(response.seal(core, request.id())?)),
        Err(Error::Seller(why)) => return Ok(Change::Postpone(Code::SellerUnreachable.because(why))),
        Err(error) => return Err(error),
    };
    let buyer = Buyer {
        core,
        agent,
        call,
        wallet: core.open_wallet(&agent.holder.id, &approved.transfer.wallet).await?,
    };
    Ok(Change::Proceed(buyer.quote(&request.ask, &challenge, false).await?))
}
