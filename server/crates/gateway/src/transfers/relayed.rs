//! Requests that the wallet signs as an authorization and the relayer carries, so the wallet needs no gas.

use std::sync::Arc;

use purser_domain::{
    ids::HolderId,
    request::{Ask, Request, Status},
    terms::Transfer,
};

use crate::{
    Error, Result,
    gateway::Core,
    holders::Holder,
    ledger::{Candidate, Change, Quote, Signable},
};

pub(crate) async fn quote(
    core: &Core,
    holder: &Holder,
    ask: &Ask,
    transfer: &Transfer,
    is_fresh: bool,
) -> Result<Quote> {
    let claim =
        core.open_wallet(&holder.id, &transfer.wallet).await?.keys.claim(ask.agent.as_ref(), &ask.key, 0);
    let signable = Some(Signable { claim, timeout_seconds: u64::MAX, echo: None, draft: None });
    let candidate =
        Candidate { signable, ..Candidate::read(core, holder, transfer.clone(), None, is_fresh).await? };
    Ok(Quote::only(candidate, is_fresh))
}

/// Takes an approved request through the signing gate. From there on it is the relayer's.
pub(super) async fn drive(core: &Arc<Core>, holder: &HolderId, request: &Request) -> Result<Request> {
    if request.status() != Status::Approved {
        return Ok(request.clone());
    }
    let terms = request.terms().ok_or_else(|| Error::internal("an approved request has no terms"))?;
    let quote = quote(core, &Holder::load(core, holder).await?, &request.ask, &terms.transfer, false).await?;
    core.change(holder, request.id(), Change::Proceed(quote)).await?.into_request()
}
