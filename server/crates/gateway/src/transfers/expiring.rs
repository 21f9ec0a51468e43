//! Payments on Solana and Cardano: drafting a transaction for the ledger to sign, and sending one of the wallet's own.

use std::{sync::Arc, time::Duration};

use purser_chains::{
    ChainError,
    expiring::{Draft, Order},
};
use purser_domain::{
    ids::HolderId,
    money::Units,
    reason::Code,
    request::{Ask, Request, Status, StepState},
    terms::Transfer,
    x402::{Method, Payable},
};

use crate::{
    Error, Result, escrows,
    gateway::Core,
    holders::Holder,
    ledger::{self, Candidate, Change, Quote, Signable},
    networks::unavailable,
};

/// After this, a node that refuses a transaction may only be saying that it has it already.
const FIRST_SEND: Duration = Duration::from_secs(5);

/// What a draft is for.
pub(crate) struct Drafting<'a> {
    pub core: &'a Core,
    pub holder: &'a Holder,
    pub ask: &'a Ask,
    pub transfer: &'a Transfer,
    /// Set for a purchase.
    pub offer: Option<&'a Payable>,
    pub is_fresh: bool,
}

impl Drafting<'_> {
    pub async fn draft(&self) -> Result<Result<Draft, ChainError>> {
        let Self { core, holder, ask, transfer, offer, .. } = self;
        let monitor = core.monitors.get(&transfer.network).ok_or(Error::NotFound("network"))?;
        let claim =
            core.open_wallet(&holder.id, &transfer.wallet).await?.keys.claim(ask.agent.as_ref(), &ask.key, 0);
        let order = Order {
            transfer,
            method: offer.map_or(&Method::Direct, |offer| &offer.method),
            claim,
            now: core.now(),
        };
        Ok(async {
            monitor.verify(core.now()).await?;
            monitor.chain.draft(&order).await
        }
        .await)
    }

    /// The chain is asked for more only if the wallet could pay at all, or if a route could make it able to.
    pub async fn candidate(&self) -> Result<Candidate> {
        let unsigned =
            Candidate::read(self.core, self.holder, self.transfer.clone(), None, self.is_fresh).await?;
        let can_pay =
            unsigned.sight.as_ref().is_ok_and(|sight| sight.balance.units >= self.transfer.amount.units);
        let is_sponsored = self.offer.is_some_and(|offer| matches!(offer.method, Method::Sponsored { .. }));
        if can_pay || is_sponsored { self.candidate_from(self.draft().await?).await } else { Ok(unsigned) }
    }

    pub async fn candidate_from(&self, draft: Result<Draft, ChainError>) -> Result<Candidate> {
        let Self { core, holder, transfer, offer, is_fresh, .. } = self;
        let network = core.settings.networks.get(&transfer.network).ok_or(Error::NotFound("network"))?;
        let (fee, unsigned) = draft.map_or_else(
            |error| (None, Err(unavailable(network, &error))),
            |draft| (draft.fee, draft.unsigned),
        );
        let most = fee.as_ref().map_or(Units::ZERO, |fee| fee.most.units);
        let mut candidate = Candidate::read(core, holder, (*transfer).clone(), fee, *is_fresh).await?;
        // If the coin does not reach, the ledger's own words for that say by how much.
        let lacks_coin = candidate.sight.as_ref().is_ok_and(|sight| {
            sight.gas.map_or(sight.balance.units.saturating_sub(transfer.amount.units), |gas| gas.units)
                < most
        });
        match unsigned {
            Ok(unsigned) => {
                candidate.signable = Some(Signable {
                    claim: Default::default(),
                    timeout_seconds: offer.map_or(u64::MAX, |offer| offer.timeout_seconds),
                    echo: offer.map(|offer| offer.echo.clone()),
                    draft: Some(Arc::new((unsigned, core.open_wallet(&holder.id, &transfer.wallet).await?))),
                });
            }
            Err(obstacle) if lacks_coin && obstacle.code != Code::InvalidOffer => {}
            Err(obstacle) => candidate.sight = Err(obstacle),
        }
        Ok(candidate)
    }
}

pub(super) async fn drive(core: &Arc<Core>, holder: &HolderId, request: &Request) -> Result<Request> {
    let (id, mut request) = (request.id(), request.clone());
    if let Some(terms) = request.terms().filter(|_| request.status() == Status::Approved) {
        let drafting = Drafting {
            core,
            holder: &Holder::load(core, holder).await?,
            ask: &request.ask,
            transfer: &terms.transfer,
            offer: None,
            is_fresh: false,
        };
        let candidate = if request.ask.purpose.is_remedy() {
            escrows::redraft(&drafting).await?
        } else {
            drafting.candidate().await?
        };
        request =
            core.change(holder, id, Change::Proceed(Quote::only(candidate, false))).await?.into_request()?;
    }

    broadcast(core, holder, request).await
}

/// Sends the request's current step, if it is signed. Only bytes that are on disk leave.
pub(crate) async fn broadcast(core: &Arc<Core>, holder: &HolderId, request: Request) -> Result<Request> {
    let step = request.current().map(|(_, step)| step).filter(|step| step.state == StepState::Signed);
    let Some((signed, monitor)) =
        step.and_then(|step| step.expiring().zip(core.monitors.get(&step.transfer.network)))
    else {
        return Ok(request);
    };
    // They may never have left, so none are sent once the holder has said stop.
    let problem = match ledger::objections(core, holder, &request).await?.into_iter().next() {
        Some(objection) => Some(objection),
        None if core.now() > signed.claimed_until => None,
        None => {
            let is_news =
                request.status() == Status::Stuck || core.now().since(signed.signed_at) < FIRST_SEND;
            monitor
                .chain
                .broadcast(&signed.raw)
                .await
                .err()
                .filter(|_| is_news)
                .map(|error| unavailable(&monitor.network, &error))
        }
    };
    core.change(holder, request.id(), Change::Broadcast(problem)).await?.into_request()
}
