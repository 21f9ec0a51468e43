//! The ways to get an asset from whatever else the wallet holds.

use futures::future::{join_all, try_join_all};
use purser_domain::{
    B256,
    money::{Amount, Units},
    network::{Asset, Network, NetworkId},
    policy::{Protocol, Verdict},
    reason::{Code, Reason},
    request::Ask,
    route::{Leg, Route},
    terms::{Purpose, Terms},
};

use super::{
    Found,
    planner::{Planner, Size, no_route},
};
use crate::{
    AgentHandle, Error, Result,
    ledger::{
        self, Candidate, Quote,
        holdings::{self, HoldingKey},
    },
    networks::AssetBalance,
    payments::Source,
    transfers::{asset_called, positive_amount},
};

/// Each takes dozens of calls to the chains.
const MOST_OFFERS_ROUTED: usize = 3;

pub struct FundingPlan {
    pub network: NetworkId,
    /// What the wallet has that is not promised elsewhere.
    pub free: Amount,
    pub missing: Amount,
    /// Those that nothing blocks come first, and then the cheaper.
    pub ways: Vec<Way>,
    /// What keeps there from being any way, or a balance from being considered.
    pub obstacles: Vec<Reason>,
}

pub struct Way {
    pub network: NetworkId,
    pub symbol: String,
    pub route: Option<Route>,
    pub obstacles: Vec<Reason>,
}

fn free(balance: &AssetBalance) -> Units {
    balance.amount.units.saturating_sub(balance.held.units)
}

impl Planner<'_> {
    /// Works back from the goal: a swap there, a bridge, and a swap at the source, each if it is needed.
    async fn legs_from(
        &self,
        source: &AssetBalance,
        goal: &Network,
        wanted: &Asset,
        units: Units,
    ) -> Found<Vec<Leg>> {
        let unknown = || {
            no_route(format!(
                "There is no way from {} to {}.",
                self.handle.settings().networks.name_of(&source.network),
                goal.name
            ))
        };
        let start = self.handle.settings().networks.get(&source.network).ok_or_else(unknown)?;
        let held = start.asset(&source.amount.symbol).ok_or_else(unknown)?;
        if start.id == goal.id {
            return self.swap(goal, [held, wanted], Size::Getting(units)).await;
        }
        let (burned, minted) = start
            .cctp()
            .and(start.asset("USDC"))
            .zip(goal.cctp().and(goal.asset("USDC")))
            .ok_or_else(unknown)?;
        let enough_for =
            |legs: &[Leg]| Size::Getting(legs.first().map_or(units, |leg| leg.transfer.amount.units));
        let mut legs = if minted == wanted {
            Vec::new()
        } else {
            self.swap(goal, [minted, wanted], enough_for(&[])).await?
        };
        legs = [self.bridge([start, goal], enough_for(&legs)).await?, legs].concat();
        if held != burned {
            legs = [self.swap(start, [held, burned], enough_for(&legs)).await?, legs].concat();
        }
        Ok(legs)
    }

    /// The wallet's balances on the agent's networks of the goal's realm, and why any could not be read.
    async fn balances(&self, goal: &Network) -> Result<(Vec<AssetBalance>, Vec<Reason>)> {
        let (handle, wallet) = (self.handle, self.wallet.owner(goal).wallet);
        let networks = handle.networks(None)?.into_iter().filter(|network| network.realm == goal.realm);
        let reads: Vec<_> = networks
            .map(|network| handle.balances(Some(wallet.as_str()), Some(network.id.as_str())))
            .collect();
        let (mut read, mut unread) = (Vec::new(), Vec::new());
        for balances in try_join_all(reads).await? {
            read.extend(balances.read);
            unread.extend(balances.unread.iter().map(|each| {
                let network = handle.settings().networks.name_of(&each.network);
                Code::NetworkUnavailable
                    .because(format!("{} on {network} could not be read: {}.", each.symbol, each.problem))
            }));
        }
        Ok((read, unread))
    }

    /// One way for each other thing that the wallet holds. Balances are not combined.
    async fn ways<'b>(
        &self,
        balances: &'b [AssetBalance],
        goal: &Network,
        missing: &Amount,
    ) -> Vec<(&'b AssetBalance, Found<Vec<Leg>>)> {
        let Some(wanted) = goal.asset(&missing.symbol) else { return Vec::new() };
        let worth = self.handle.core.value(&goal.id, missing, self.handle.agent.holder.currency).await;
        let sources = balances.iter().filter(|source| {
            free(source) > Units::ZERO && (source.network != goal.id || source.amount.symbol != wanted.symbol)
        });
        let ways = sources.map(|source| async move {
            let legs = match source.value.zip(worth) {
                Some((held, worth)) if held < worth => Err(Code::InsufficientFunds
                    .because(format!("{} is worth less than {missing}.", source.amount))),
                _ => self.legs_from(source, goal, wanted, missing.units).await,
            };
            (source, legs)
        });
        join_all(ways.collect::<Vec<_>>()).await
    }
}

impl AgentHandle {
    /// Adds a candidate for each route to an offer that only a lack of its asset stands in the way of.
    pub(crate) async fn with_funding(&self, ask: &Ask, mut quote: Quote) -> Result<Quote> {
        let (core, holder) = (&self.core, &self.agent.holder);
        if ![Protocol::Swap, Protocol::Bridge]
            .iter()
            .any(|protocol| self.agent.policy.protocols.contains(protocol))
        {
            return Ok(quote);
        }
        let decisions = ledger::preview(core, &holder.id, ask, &quote.candidates).await?;
        if decisions.iter().any(|decision| decision.verdict != Verdict::Refuse) {
            return Ok(quote);
        }
        let is_only_short = |reasons: &[Reason]| {
            reasons
                .iter()
                .filter(|reason| !reason.code.is_agent_limit())
                .map(|reason| reason.code)
                .eq([Code::InsufficientFunds])
        };
        let short = quote.candidates.iter().zip(decisions).filter(|(candidate, decision)| {
            candidate.terms.fee.is_none() && is_only_short(&decision.reasons)
        });
        let short: Vec<_> = short
            .filter_map(|(candidate, _)| {
                Some((candidate.terms.clone(), candidate.sight.as_ref().ok()?.balance))
            })
            .collect();
        let holdings = holdings::load(&core.db, &holder.id).await?;
        let (offered, mut outage) = (quote.candidates.len(), None);
        for (terms, balance) in short.into_iter().take(MOST_OFFERS_ROUTED) {
            let (transfer, price) = (&terms.transfer, &terms.transfer.amount);
            let goal = self.settings().networks.get(&transfer.network).ok_or(Error::NotFound("network"))?;
            let free = holdings
                .get(&HoldingKey::of(transfer, &price.symbol))
                .copied()
                .unwrap_or_default()
                .cover(balance);
            let (planner, missing) = (
                self.planner(Some(transfer.wallet.as_str())).await?,
                price.with_units(price.units.saturating_sub(free)),
            );
            let (balances, unread) = planner.balances(goal).await?;
            outage = outage.or(unread.into_iter().next());
            for (_, legs) in planner.ways(&balances, goal, &missing).await {
                outage =
                    outage.or(legs.clone().err().filter(|reason| reason.code == Code::NetworkUnavailable));
                if let Ok(legs) = legs {
                    let routed = Terms { route: Some(planner.route(legs, true)), ..terms.clone() };
                    quote.candidates.push(Candidate::read_terms(core, holder, &routed, false).await?);
                }
            }
        }
        // A refusal would use up the key, and send the holder to add funds that they have.
        match outage.filter(|_| quote.candidates.len() == offered) {
            Some(outage) => Err(Error::Unavailable(format!(
                "The wallet is short of this asset, and no route could be looked for. {}",
                outage.message
            ))),
            None => Ok(quote),
        }
    }

    /// How the wallet could come to have `amount` free. Nothing is recorded.
    pub async fn plan_funding(&self, asset: &str, amount: &str, source: &Source) -> Result<FundingPlan> {
        let (planner, goal) = (
            self.planner(source.wallet.as_deref()).await?,
            self.network_to_send_on(source.network.as_deref())?,
        );
        self.networks(Some(goal.id.as_str()))?;
        let wanted = positive_amount(amount, asset_called(asset, goal)?)?;
        let (balances, mut obstacles) = planner.balances(goal).await?;
        let unread = || {
            Error::Unavailable(format!("The wallet's {} on {} could not be read.", wanted.symbol, goal.name))
        };
        let held = balances
            .iter()
            .find(|each| each.network == goal.id && each.amount.symbol == wanted.symbol)
            .map(free)
            .ok_or_else(unread)?;
        let (missing, mut ways) = (wanted.with_units(wanted.units.saturating_sub(held)), Vec::new());
        if missing.units > Units::ZERO {
            for (source, legs) in planner.ways(&balances, goal, &missing).await {
                let (route, obstacles) = match legs.map(|legs| planner.own_move(legs)) {
                    Ok(terms) => self.judge_way(&terms.ok_or(Error::NotFound("route"))?).await?,
                    Err(reason) => (None, vec![reason]),
                };
                ways.push(Way {
                    network: source.network.clone(),
                    symbol: source.amount.symbol.clone(),
                    route,
                    obstacles,
                });
            }
            ways.sort_by_key(|way| {
                (way.route.is_none(), way.obstacles.len(), way.route.as_ref().and_then(Route::cost))
            });
            if goal.family.is_evm() && goal.cctp().is_none() {
                obstacles.push(no_route(format!("{} has no exchange and no bridge.", goal.name)));
            } else if ways.is_empty() {
                obstacles.push(
                    Code::InsufficientFunds
                        .because("The wallet holds nothing else on this agent's networks. Add funds to it."),
                );
            }
        }
        Ok(FundingPlan { network: goal.id.clone(), free: wanted.with_units(held), missing, ways, obstacles })
    }

    async fn judge_way(&self, terms: &Terms) -> Result<(Option<Route>, Vec<Reason>)> {
        let (holder, digest) = (&self.agent.holder, B256::ZERO);
        let swaps = terms.legs().iter().any(|leg| leg.action.protocol() == Some(Protocol::Swap));
        let ask = self.ask(
            if swaps { Purpose::Swap { digest } } else { Purpose::Bridge { digest } },
            "plan",
            None,
        )?;
        let candidate = Candidate::read_terms(&self.core, holder, terms, false).await?;
        let refusals = ledger::refusals(&self.core, &holder.id, &ask, &candidate).await?;
        Ok((candidate.terms.route, refusals))
    }
}
