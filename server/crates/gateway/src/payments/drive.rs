//! The job that takes a request to its next state, whether or not its agent is polling.

use std::sync::Arc;

use purser_domain::{
    ids::{HolderId, RequestId},
    reason::Code,
    request::{Request, Status},
};

use super::{
    Call,
    deliver::deliver,
    quote::{Buyer, Probed, probe},
};
use crate::{
    Error, Result,
    gateway::Core,
    holders::Holder,
    jobs::Next,
    ledger::{Change, Outcome, requests},
};

pub(crate) async fn drive(core: &Arc<Core>, holder: &HolderId, id: &RequestId) -> Result<Next> {
    let outcome = match requests::resume(&core.db, holder, id).await? {
        Ok(permit) => Outcome::Signed(permit),
        Err(request) if request.status() == Status::Approved => {
            core.change(holder, id, ask_seller_again(core, holder, &request).await?).await?
        }
        Err(_) => core.change(holder, id, Change::Lapse).await?,
    };
    let request = match outcome {
        Outcome::Signed(permit) => {
            deliver(core, holder, &permit, &Call::load(core, &permit.request().ask).await?).await?.request
        }
        Outcome::Request(request) => *request,
        Outcome::MaybeShort | Outcome::Nothing => return Err(Error::internal("a change gave no request")),
    };
    Ok(request.wake_at().map_or(Next::Done, Next::At))
}

/// The holder may have taken minutes, so only a fresh offer is signed.
async fn ask_seller_again(core: &Arc<Core>, holder: &HolderId, request: &Request) -> Result<Change> {
    let approved = request.terms().ok_or_else(|| Error::internal("an approved request has no terms"))?;
    let challenge = match probe(core, &Call::load(core, &request.ask).await?).await {
        Ok(Probed::Priced(challenge)) => challenge,
        Ok(Probed::Free(response)) => return Ok(Change::GotFree(response.seal(core, request.id())?)),
        Err(Error::Seller(why)) => return Ok(Change::Postpone(Code::SellerUnreachable.because(why))),
        Err(error) => return Err(error),
    };
    let wallet = core.open_wallet(holder, &approved.transfer.wallet).await?;
    let buyer = Buyer { core, holder: &Holder::load(core, holder).await?, wallet, only_network: None };
    Ok(Change::Proceed(buyer.quote(&request.ask, &challenge, false).await?))
}
