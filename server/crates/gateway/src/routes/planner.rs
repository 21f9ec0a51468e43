//! Works out the legs of one swap or one bridge.

use std::sync::Arc;

use purser_chains::evm::{
    cctp,
    uniswap::{self, Quoted},
};
use purser_domain::{
    address::Address,
    gas::Fee,
    money::{Amount, Units},
    network::{Asset, Family, Network, Realm},
    reason::{Code, Reason},
    route::{Action, Leg, Route},
    terms::Transfer,
};

use super::{
    Found,
    circle::{self, BASIS_POINT, WHOLE},
    jupiter,
};
use crate::{
    AgentHandle,
    holders::OpenWallet,
    networks::{Monitor, unavailable},
};

const ALL_BPS: u128 = 10_000;
/// A quote that loses more than this against the price feeds is refused.
const MOST_LOSS_PERCENT: i64 = 3;
// None of these can be estimated before the legs ahead of it have landed. Each is well above what was measured.
const ALLOW_GAS: u64 = 80_000;
const BURN_GAS: u64 = 250_000;
pub(crate) const MINT_GAS: u64 = 300_000;

/// Which end of a swap or a bridge is fixed.
#[derive(Clone, Copy)]
pub(super) enum Size {
    Giving(Units),
    Getting(Units),
}

pub(super) struct Planner<'a> {
    pub handle: &'a AgentHandle,
    pub wallet: Arc<OpenWallet>,
    pub slippage_bps: u32,
}

pub(super) fn no_route(why: String) -> Reason {
    Code::NoRoute.because(why)
}

impl Planner<'_> {
    pub fn route(&self, legs: Vec<Leg>, funds_payment: bool) -> Route {
        Route { legs, funds_payment, slippage_bps: self.slippage_bps }
    }

    fn transfer(&self, network: &Network, amount: Amount) -> Transfer {
        let owner = self.wallet.owner(network);
        owner.transfer(network, owner.address, amount)
    }

    async fn monitor(&self, network: &Network) -> Found<&Monitor> {
        let monitor = self
            .handle
            .core
            .monitors
            .get(&network.id)
            .ok_or_else(|| no_route(format!("{} is not turned on.", network.name)))?;
        monitor
            .verify(self.handle.now())
            .await
            .map_err(|error| unavailable(network, &error))
            .map(|()| monitor)
    }

    /// One leg, after the allowance for `spender` if it needs one.
    async fn legs(
        &self,
        network: &Network,
        amount: Amount,
        action: Action,
        gas: u64,
        spender: Option<Address>,
    ) -> Found<Vec<Leg>> {
        let (chain, failed) = (&self.monitor(network).await?.chain, |error| unavailable(network, &error));
        let leg =
            |action, fee| Leg { transfer: self.transfer(network, amount.clone()), action, fee, loss: None };
        if let Ok(solana) = chain.solana() {
            return Ok(vec![leg(action, solana.swap_fee().await.map_err(failed)?)]);
        }
        let market = chain.evm().map_err(failed)?.market().await.map_err(failed)?;
        let calls =
            spender.map(|spender| (Action::Allow { spender }, ALLOW_GAS)).into_iter().chain([(action, gas)]);
        let legs: Option<_> =
            calls.map(|(action, gas)| Some(leg(action, Fee::plan(network, gas, market)?))).collect();
        legs.ok_or_else(|| no_route(format!("{} quotes an absurd fee.", network.name)))
    }

    async fn quote(&self, network: &Network, pair @ [from, to]: [&Asset; 2], units: Units) -> Found<Quoted> {
        let quoted = if network.family == Family::Solana {
            let built = jupiter::build(
                &self.handle.core,
                &self.transfer(network, from.amount(units)),
                pair,
                self.slippage_bps,
            )
            .await?;
            built.map(|built| Quoted { out: built.out_amount, pools: Vec::new(), gas: 0 })
        } else {
            let (chain, failed) = (&self.monitor(network).await?.chain, |error| unavailable(network, &error));
            uniswap::quote(chain.evm().map_err(failed)?, network, pair, units).await.map_err(failed)?
        };
        let no_pool = || {
            no_route(format!("No pool on {} gives {} for {}.", network.name, to.symbol, from.amount(units)))
        };
        quoted.filter(|quoted| quoted.out > Units::ZERO).ok_or_else(no_pool)
    }

    /// In millionths of the account currency.
    async fn worth(&self, network: &Network, amount: &Amount) -> Found<i64> {
        let value = self.handle.core.value(&network.id, amount, self.handle.agent.holder.currency).await;
        let unpriced = || {
            Code::PriceUnavailable.because(format!(
                "There is no current price for {}, so a quote cannot be checked.",
                amount.symbol
            ))
        };
        value.map(|value| value.millionths()).ok_or_else(unpriced)
    }

    /// A swap always gives all of a fixed amount, which uses up its allowance. To get an amount, it gives enough to bear the slippage.
    pub async fn swap(
        &self,
        network: &Network,
        pair @ [from, to]: [&Asset; 2],
        size: Size,
    ) -> Found<Vec<Leg>> {
        let is_jupiters = network.family == Family::Solana && network.realm == Realm::Main;
        if !is_jupiters && network.uniswap().is_none() {
            return Err(no_route(format!("{} has no exchange.", network.name)));
        }
        let slippage = u128::from(self.slippage_bps).min(ALL_BPS - 1);
        let (given, quoted, least) = match size {
            Size::Giving(given) => {
                let quoted = self.quote(network, pair, given).await?;
                let least = quoted.out.scaled(ALL_BPS - slippage, ALL_BPS);
                (given, quoted, least)
            }
            Size::Getting(wanted) => {
                let (one, aim) = (
                    Units(10_u128.saturating_pow(from.decimals.into())),
                    wanted.scaled(ALL_BPS, ALL_BPS - slippage),
                );
                let worths = [
                    self.worth(network, &to.amount(aim)).await?,
                    self.worth(network, &from.amount(one)).await?,
                ];
                let guess = one.scaled(worths[0].unsigned_abs().into(), worths[1].unsigned_abs().into());
                // One more, against the rounding in each quote.
                let given =
                    guess.scaled(aim.0.saturating_add(1), self.quote(network, pair, guess).await?.out.0);
                (given, self.quote(network, pair, given).await?, wanted)
            }
        };
        let (given, got) = (from.amount(given), to.amount(quoted.out));
        let (given_worth, got_worth) = (self.worth(network, &given).await?, self.worth(network, &got).await?);
        if quoted.out < least || given_worth - got_worth > (given_worth / 100 * MOST_LOSS_PERCENT).max(10) {
            return Err(Code::PoorRate.because(format!("{given} would get only {got} on {}, which is over {MOST_LOSS_PERCENT}% worse than the price feeds.", network.name)));
        }
        let spender =
            network.uniswap().filter(|_| from.token.is_some()).map(|uniswap| Address::Evm(uniswap.router));
        self.legs(
            network,
            given,
            Action::Swap { least: to.amount(least), pools: quoted.pools },
            quoted.gas,
            spender,
        )
        .await
    }

    /// From a network that is slow to finalize, the fast transfer is taken if its fee is within the slippage.
    pub async fn bridge(&self, [from, to]: [&Network; 2], size: Size) -> Found<Vec<Leg>> {
        let ends = from.cctp().zip(to.cctp()).zip(from.asset("USDC")).filter(|_| from.realm == to.realm);
        let unbridged = || no_route(format!("There is no bridge from {} to {}.", from.name, to.name));
        let ((source, destination), usdc) = ends.ok_or_else(unbridged)?;
        let rates = circle::rates(&self.handle.core, from.realm, source.domain, destination.domain).await?;
        let most_rate = (u128::from(self.slippage_bps) * BASIS_POINT).min(WHOLE - 1);
        let offered =
            |finality| rates.iter().copied().find(|(each, rate)| *each == finality && *rate <= most_rate);
        let too_dear = || {
            no_route(format!(
                "Circle offers no transfer from {} to {} for a fee within the slippage.",
                from.name, to.name
            ))
        };
        let (finality, rate) = offered(cctp::FAST)
            .filter(|_| source.is_slow)
            .or(offered(cctp::STANDARD))
            .ok_or_else(too_dear)?;
        // Circle advises a margin, since its rate can rise before the burn.
        let rate = (rate + rate / 5).min(most_rate);
        let burned = match size {
            Size::Giving(given) => given,
            Size::Getting(wanted) => wanted.scaled(WHOLE, WHOLE - rate),
        };
        let most_fee = burned.scaled(rate, WHOLE);
        if most_fee >= burned {
            return Err(no_route("That is too little to pay the bridge's fee.".into()));
        }
        let burn = Action::Burn { to: to.id.clone(), most_fee, is_fast: finality == cctp::FAST };
        let burning =
            self.legs(from, usdc.amount(burned), burn, BURN_GAS, Some(Address::Evm(source.messenger)));
        let minting =
            self.legs(to, usdc.amount(burned.saturating_sub(most_fee)), Action::Mint, MINT_GAS, None);
        futures::try_join!(burning, minting).map(|(burning, minting)| [burning, minting].concat())
    }
}
