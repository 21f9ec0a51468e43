//! Follows a payment that is locked in escrow. Purser claims a refund that is due, and the holder can dispute a result.

use std::sync::Arc;

use purser_chains::{ChainError, cardano::Traced};
use purser_domain::{
    escrow::{Escrow, Remedy},
    ids::{HolderId, RequestId},
    money::Units,
    reason::Code,
    request::{Ask, Request},
    terms::{Purpose, Transfer},
};

use crate::{
    Error, HolderHandle, Result,
    gateway::Core,
    holders::Holder,
    jobs::Next,
    ledger::{self, Candidate, Change, Opening, Quote, requests},
    transfers::Drafting,
};

/// An escrow moves in minutes at the quickest, so it is read this much less often than a payment.
const POLLS_APART: u32 = 6;
const NOT_DISPUTABLE: Error = Error::Conflict("This escrow has no result that can still be disputed.");

/// `None` unless the chain shows the lock.
async fn trace(core: &Core, locked: &Request) -> Result<Option<Traced>, ChainError> {
    let monitor = locked.terms().and_then(|terms| core.monitors.get(&terms.transfer.network));
    let (Some(monitor), Some(terms), Some(lock)) = (monitor, locked.escrow_terms(), locked.transaction())
    else {
        return Ok(None);
    };
    let (chain, heads) = (monitor.chain.cardano()?, monitor.heads(core.now()).await?);
    // Where it was last seen may since have been rolled back.
    for from in locked.escrow.iter().map(|escrow| escrow.output.clone()).chain([format!("{lock}#0")]) {
        if let Some(traced) = chain.trace(&from, terms.contract, heads).await? {
            return Ok(Some(traced));
        }
    }
    Ok(None)
}

async fn candidate(drafting: &Drafting<'_>, remedy: Remedy, traced: &Traced) -> Result<Candidate> {
    let monitor = drafting.core.monitors.get(&drafting.transfer.network).ok_or(Error::NotFound("network"))?;
    let draft =
        async { monitor.chain.cardano()?.draft_remedy(remedy, traced, drafting.transfer.payer).await };
    drafting.candidate_from(draft.await).await
}

/// For a remedy that could not be signed when it was opened.
pub(crate) async fn redraft(drafting: &Drafting<'_>) -> Result<Candidate> {
    let Purpose::Remedy { remedy, of, output } = &drafting.ask.purpose else {
        return Err(Error::internal("only a remedy is drafted again here"));
    };
    match trace(drafting.core, &requests::get(&drafting.core.db, &drafting.holder.id, of).await?).await {
        Ok(Some(traced)) if traced.escrow.output == *output && !traced.escrow.stage.is_over() => {
            candidate(drafting, *remedy, &traced).await
        }
        Ok(_) => {
            let unsigned =
                Candidate::read(drafting.core, drafting.holder, drafting.transfer.clone(), None, false)
                    .await?;
            Ok(Candidate {
                sight: Err(Code::WouldFail.because("The escrow has moved on since this was asked for.")),
                ..unsigned
            })
        }
        Err(error) => drafting.candidate_from(Err(error)).await,
    }
}

/// A request of its own, whose fee counts against the agent that locked the money. Gives the one that is
/// already under way if there is one, and records nothing if it cannot be made.
async fn open(
    core: &Arc<Core>,
    holder: &Holder,
    locked: &Request,
    remedy: Remedy,
    traced: &Traced,
) -> Result<Result<Request, String>> {
    let (lock, contract) = locked
        .terms()
        .zip(locked.escrow_terms())
        .map(|(terms, escrow)| (&terms.transfer, escrow.contract))
        .ok_or(Error::NotFound("escrow"))?;
    let coin = core
        .settings
        .networks
        .get(&lock.network)
        .and_then(|network| network.coin())
        .ok_or(Error::NotFound("network"))?;
    let transfer =
        Transfer { payee: contract, amount: coin.amount(Units::ZERO), escrow: None, ..lock.clone() };
    let (id, purpose) = (
        RequestId::new(core.now(), core.entropy.bytes()),
        Purpose::Remedy { remedy, of: locked.id().clone(), output: traced.escrow.output.clone() },
    );
    let ask = Ask::new(id.clone(), locked.ask.agent.clone(), id.as_str(), purpose, core.now());
    let opening = Opening::new(ask.clone(), ask.purpose.fingerprint(), false);
    if let Some(earlier) = core.precedent(&holder.id, &opening).await? {
        return Ok(Ok(earlier));
    }

    let candidate = candidate(
        &Drafting { core, holder, ask: &ask, transfer: &transfer, offer: None, is_fresh: true },
        remedy,
        traced,
    )
    .await?;
    if let Some(reason) = ledger::refusals(core, &holder.id, &ask, &candidate).await?.into_iter().next() {
        return Ok(Err(reason.message));
    }
    let request = core
        .open(&holder.id, opening, |_| async { Ok(Quote::only(candidate.clone(), true)) })
        .await?
        .into_request()?;
    crate::transfers::drive(core, &holder.id, &request).await.map(Ok)
}

/// The job, from when the lock lands until the escrow's end is final.
pub(crate) async fn follow(core: &Arc<Core>, holder: &HolderId, id: &RequestId) -> Result<Next> {
    let locked = requests::get(&core.db, holder, id).await?;
    // If the lock was rolled back, its landing again starts this again.
    let Some(terms) = locked.terms().filter(|_| locked.landing().is_some()) else { return Ok(Next::Done) };
    let network =
        core.settings.networks.describe(&terms.transfer.network).ok_or(Error::NotFound("network"))?;
    let later = || Next::At(core.now() + network.poll_every * POLLS_APART);
    let traced = trace(core, &locked)
        .await
        .inspect_err(|error| tracing::warn!(request = %id, "an escrow cannot be followed: {error}"));
    let Ok(Some(traced)) = traced else { return Ok(later()) };

    let problem = match traced.is_refund_due {
        true => open(core, &Holder::load(core, holder).await?, &locked, Remedy::Refund, &traced).await?.err(),
        false => None,
    };
    let escrow = Escrow { problem, ..traced.escrow };
    if locked.escrow.as_ref() != Some(&escrow) {
        core.change(holder, id, Change::Escrow(escrow)).await?;
    }
    Ok(if traced.is_final { Next::Done } else { later() })
}

impl HolderHandle {
    /// Asks for the money back in spite of a result. The seller can then give way, or the contract's arbitrators decide.
    pub async fn dispute(&self, id: &RequestId) -> Result<Request> {
        let locked = self.request(id).await?;
        let traced = trace(&self.core, &locked)
            .await
            .map_err(|error| Error::Unavailable(format!("Cardano cannot be used just now: {error}.")))?;
        let traced =
            traced.filter(|traced| traced.escrow.can_be_disputed(self.now())).ok_or(NOT_DISPUTABLE)?;
        open(&self.core, &self.holder, &locked, Remedy::Dispute, &traced).await?.map_err(Error::Invalid)
    }
}
