//! Gets an approved transfer signed and to the network, and keeps it there until it is in a block.

use std::sync::Arc;

use purser_domain::{
    ids::HolderId,
    request::{Request, Status, StepState},
};

use crate::{
    Result,
    gateway::Core,
    ledger::{Change, Outlook, ReadyMint},
    networks::unavailable,
};

pub(crate) async fn drive(core: &Arc<Core>, holder: &HolderId, request: &Request) -> Result<Request> {
    if request.terms().is_some_and(|terms| terms.transfer.payer.evm().is_none()) {
        return super::expiring::drive(core, holder, request).await;
    }
    if request.is_relayed() {
        return super::relayed::drive(core, holder, request).await;
    }
    transact(core, holder, request, None).await
}

/// Takes the request's current step, which is a transaction on an EVM network, as far as it can go now.
pub(crate) async fn transact(
    core: &Arc<Core>,
    holder: &HolderId,
    request: &Request,
    mint: Option<ReadyMint>,
) -> Result<Request> {
    let Some((index, step)) = request.current() else { return Ok(request.clone()) };
    let (id, transfer, is_unsigned) = (request.id(), &step.transfer, step.state == StepState::Reserved);
    let problem =
        |reason| if is_unsigned { Change::Postpone(reason) } else { Change::Broadcast(Some(reason)) };
    let wallet = core.open_wallet(holder, &transfer.wallet).await?;
    let change = match core.monitors.outlook(core, transfer, is_unsigned && !step.is_mint()).await {
        Ok((market, sent_count, block)) => {
            Change::Transact(Outlook { step: index, mint, market, sent_count, block, wallet })
        }
        Err(reason) => return core.change(holder, id, problem(reason)).await?.into_request(),
    };
    let request = core.change(holder, id, change).await?.into_request()?;

    // Only bytes that are on disk leave.
    let latest = request
        .steps()
        .get(index)
        .filter(|step| step.state == StepState::Signed)
        .and_then(|step| step.transactions().next_back());
    let (Some(latest), Some(monitor)) = (latest, core.monitors.get(&transfer.network)) else {
        return Ok(request);
    };
    let problem =
        monitor.chain.broadcast(&latest.raw).await.err().map(|error| unavailable(&monitor.network, &error));
    if problem.is_none() && request.status() != Status::Stuck {
        return Ok(request);
    }
    core.change(holder, id, Change::Broadcast(problem)).await?.into_request()
}
