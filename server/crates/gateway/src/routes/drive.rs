//! Takes a route's current leg forward. Nothing is signed that would fail, and nothing burned that could not be minted.

use std::sync::Arc;

use purser_chains::{
    Block,
    evm::{cctp, transaction::step_call, uniswap},
};
use purser_domain::{
    ids::HolderId,
    money::Amount,
    reason::{Code, Reason},
    request::{Request, Step, StepState},
    route::Action,
    terms::Terms,
    time::MINUTE,
};

use super::{circle, jupiter, planner::no_route};
use crate::{
    Error, Result,
    gateway::Core,
    holders::Holder,
    ledger::{Candidate, Change, Observation, ReadyMint, Signable},
    networks::{Monitor, unavailable},
    transfers,
};

struct Driving<'a> {
    core: &'a Arc<Core>,
    holder: &'a HolderId,
    request: &'a Request,
    index: usize,
    step: &'a Step,
    monitor: &'a Monitor,
}

/// Why a leg is not signed.
enum Setback {
    ForNow(Reason),
    ForGood(Reason),
    MintedElsewhere(Block),
}

type Ready<T> = std::result::Result<T, Setback>;

pub(crate) async fn drive(core: &Arc<Core>, holder: &HolderId, request: &Request) -> Result<Request> {
    let Some((index, step)) = request.current_leg() else { return Ok(request.clone()) };
    let is_evm = step.transfer.payer.evm().is_some();
    let change = match core.monitors.get(&step.transfer.network) {
        _ if step.state == StepState::Signed && !is_evm => {
            return transfers::broadcast(core, holder, request.clone()).await;
        }
        Some(monitor) if step.state == StepState::Reserved => {
            let driving = Driving { core, holder, request, index, step, monitor };
            match &step.action {
                Some(Action::Swap { least, .. }) if !is_evm => driving.draft_swap(least).await?,
                _ => match driving.prepare().await? {
                    Ok(mint) => return transfers::transact(core, holder, request, mint).await,
                    Err(Setback::ForNow(reason)) => Change::Postpone(reason),
                    Err(Setback::ForGood(reason)) => Change::Falter(index, reason),
                    Err(Setback::MintedElsewhere(block)) => {
                        Change::Observed(index, Observation::MintedElsewhere(block))
                    }
                },
            }
        }
        _ => return transfers::transact(core, holder, request, None).await,
    };
    let changed = core.change(holder, request.id(), change).await?.into_request()?;
    if changed.current_leg().is_some_and(|(_, leg)| leg.expiring().is_some()) {
        transfers::broadcast(core, holder, changed).await
    } else {
        Ok(changed)
    }
}

impl Driving<'_> {
    async fn prepare(&self) -> Result<Ready<Option<ReadyMint>>> {
        Ok(match self.step.action {
            Some(Action::Mint) => self.ready_mint().await.map(Some),
            Some(Action::Burn { .. }) if let Some(setback) = self.far_side().await? => Err(setback),
            _ => self.try_out().await.map(|()| None),
        })
    }

    /// No money sets out for a swap that can no longer give its minimum.
    async fn check_later_swaps(&self) -> Ready<()> {
        for Step { transfer, action, .. } in self.request.steps().iter().skip(self.index + 2) {
            let (Some(Action::Swap { least, .. }), Some(monitor)) =
                (action, self.core.monitors.get(&transfer.network))
            else {
                continue;
            };
            let network = &monitor.network;
            let Some(pair) = network.asset(&transfer.amount.symbol).zip(network.asset(&least.symbol)) else {
                continue;
            };
            let quoted = async {
                uniswap::quote(monitor.chain.evm()?, network, pair.into(), transfer.amount.units).await
            };
            let quoted = quoted.await.map_err(|error| Setback::ForNow(unavailable(network, &error)))?;
            if quoted.is_none_or(|quoted| quoted.out < least.units) {
                let why =
                    format!("The price on {} has moved past the least that was approved.", network.name);
                return Err(Setback::ForGood(Code::WouldFail.because(why)));
            }
        }
        Ok(())
    }

    async fn try_out(&self) -> Ready<()> {
        self.check_later_swaps().await?;
        let falter = |why: &str| {
            Setback::ForGood(
                Code::WouldFail.because(format!("The next step would fail, so it was not signed: {why}.")),
            )
        };
        let call = step_call(&self.monitor.network, self.step, self.core.now() + MINUTE * 10)
            .ok_or_else(|| falter("it cannot be made here"))?;
        let tried = async { self.monitor.chain.evm()?.estimate_call(self.step.transfer.payer, call).await };
        match tried.await.map_err(|error| Setback::ForNow(unavailable(&self.monitor.network, &error)))? {
            Ok(gas) if self.step.fee.as_ref().is_some_and(|fee| gas <= fee.gas_limit) => Ok(()),
            Ok(_) => Err(falter("it needs more gas than was approved")),
            Err(words) if words.contains("Too little received") => {
                Err(falter("the price has moved past the least that was approved"))
            }
            Err(words) => Err(falter(&format!("“{words}”"))),
        }
    }

    /// Why the mint that follows this burn could not be made.
    async fn far_side(&self) -> Result<Option<Setback>> {
        let mint = self
            .request
            .steps()
            .get(self.index + 1)
            .and_then(|mint| Some((&mint.transfer, &mint.fee.as_ref()?.most)));
        let (transfer, gas) = mint.ok_or_else(|| Error::internal("a burn has no mint"))?;
        let sight =
            self.core.monitors.sight(self.core, self.holder, transfer, Some(&gas.symbol), true).await?;
        let network = self.core.settings.networks.name_of(&transfer.network);
        Ok(match sight {
            Ok(sight) if sight.gas.is_some_and(|held| held.units >= gas.units) => None,
            Ok(_) => {
                let why = format!(
                    "The wallet no longer has {gas} on {network} to mint with, so nothing was burned."
                );
                Some(Setback::ForGood(Code::InsufficientGas.because(why)))
            }
            Err(reason) => Some(Setback::ForNow(reason)),
        })
    }

    async fn ready_mint(&self) -> Ready<ReadyMint> {
        let (core, network) = (self.core, &self.monitor.network);
        let waiting =
            |why: &str| {
                Setback::ForNow(Code::InTransit.because(format!(
                    "{} is on its way to {}. {why}",
                    self.step.transfer.amount, network.name
                )))
            };
        let unattested = || waiting("Circle has not attested it yet.");
        let burn = self.request.burn_before(self.index).ok_or_else(unattested)?;
        let source = core.settings.networks.describe(&burn.transfer.network).ok_or_else(unattested)?;
        let attested = circle::attestation(core, burn, [source, network])
            .await
            .map_err(|reason| waiting(&reason.message))?
            .ok_or_else(unattested)?;
        let call = cctp::mint_call(network, attested.call_data.clone()).ok_or_else(unattested)?;

        let failed = |error| waiting(&unavailable(network, &error).message);
        let (chain, heads) = (
            self.monitor.chain.evm().map_err(failed)?,
            self.monitor.heads(core.now()).await.map_err(failed)?,
        );
        let words = match chain.estimate_call(self.step.transfer.payer, call).await.map_err(failed)? {
            Ok(gas) => {
                let coin = network.coin().ok_or_else(unattested)?;
                let coins = chain
                    .balance(self.step.transfer.payer, coin, heads.latest.number)
                    .await
                    .map_err(failed)?;
                return Ok(ReadyMint { call_data: attested.call_data, gas, coins });
            }
            Err(words) => words,
        };
        if attested.is_minted(chain, network, heads.finalized.number).await.map_err(failed)? {
            return Err(Setback::MintedElsewhere(heads.finalized));
        }
        if attested.expires_at.is_some_and(|block| block <= heads.latest.number) {
            circle::attest_again(core, network.realm, attested.nonce)
                .await
                .map_err(|reason| waiting(&reason.message))?;
            return Err(waiting("Its attestation expired, so Circle has been asked for another."));
        }
        Err(waiting(&format!("The network would not mint it yet: “{words}”.")))
    }

    /// Jupiter's instructions live no longer than a blockhash, so they are fetched now.
    async fn draft_swap(&self, least: &Amount) -> Result<Change> {
        let (core, transfer, network) = (self.core, &self.step.transfer, &self.monitor.network);
        let asset = |amount: &Amount| network.asset(&amount.symbol).ok_or(Error::NotFound("asset"));
        let slippage_bps = self.request.route().map_or(0, |route| route.slippage_bps);
        let built =
            match jupiter::build(core, transfer, [asset(&transfer.amount)?, asset(least)?], slippage_bps)
                .await
            {
                Ok(Some(built)) => built,
                Ok(None) => {
                    return Ok(Change::Falter(self.index, no_route("Jupiter no longer has a route.".into())));
                }
                Err(reason) => return Ok(Change::Postpone(reason)),
            };
        // Read first, so that its block is from before the signature.
        let read =
            Candidate::read(core, &Holder::load(core, self.holder).await?, transfer.clone(), None, false)
                .await?;
        let drafted = async { self.monitor.chain.solana()?.draft_swap(transfer, least, &built).await };
        Ok(match (read.sight.clone(), drafted.await) {
            (Err(reason), _) => Change::Postpone(reason),
            (_, Err(error)) => Change::Postpone(unavailable(network, &error)),
            (_, Ok(Err(reason))) => Change::Falter(self.index, reason),
            (_, Ok(Ok(unsigned))) => {
                let draft =
                    Some(Arc::new((unsigned, core.open_wallet(self.holder, &transfer.wallet).await?)));
                let signable = Some(Signable {
                    claim: Default::default(),
                    timeout_seconds: u64::MAX,
                    echo: None,
                    draft,
                });
                Change::SignLeg(
                    self.index,
                    Box::new(Candidate { terms: Terms::new(transfer.clone(), None, None), signable, ..read }),
                )
            }
        })
    }
}
