//! What comes before the ledger is asked: reading the chain for a candidate, and looking for a retry.

use std::{collections::BTreeSet, sync::Arc};

use purser_domain::{
    gas::Fee,
    ids::HolderId,
    money::Amount,
    price::Price,
    request::Request,
    route::{Need, Route},
    terms::{Terms, Transfer},
};

use super::{Candidate, Command, Opening, Outcome, Quote, requests::Precedent};
use crate::{Result, gateway::Core, holders::Holder};

impl Candidate {
    /// Prices the transfer and reads the balances that it would draw on.
    pub async fn read(
        core: &Core,
        holder: &Holder,
        transfer: Transfer,
        fee: Option<Fee>,
        is_fresh: bool,
    ) -> Result<Self> {
        let network = core.settings.networks.get(&transfer.network);
        let price =
            async |symbol: &str| core.price(network?.asset(symbol)?, transfer.realm, holder.currency).await;
        let gas = fee.as_ref().map(|fee| fee.most.symbol.as_str());
        let prices =
            [price(&transfer.amount.symbol).await, if let Some(gas) = gas { price(gas).await } else { None }];
        let sight = core.monitors.sight(core, &holder.id, &transfer, gas, is_fresh).await?;
        let unpriced = Self {
            terms: Terms::new(transfer, None, fee),
            prices,
            sight,
            route_balances: Vec::new(),
            signable: None,
        };
        Ok(Self { terms: unpriced.priced(unpriced.terms.clone()), ..unpriced })
    }

    /// As [`Self::read`], with a route's legs priced and their balances read too.
    pub async fn read_terms(core: &Core, holder: &Holder, terms: &Terms, is_fresh: bool) -> Result<Self> {
        let mut candidate =
            Self::read(core, holder, terms.transfer.clone(), terms.fee.clone(), is_fresh).await?;
        let Some(mut route) = terms.route.clone() else { return Ok(candidate) };
        for leg in &mut route.legs {
            let value =
                async |amount: &Amount| core.value(&leg.transfer.network, amount, holder.currency).await;
            let (given, left, fee) = (
                value(&leg.transfer.amount).await,
                value(&leg.remainder()).await,
                value(&leg.fee.most).await,
            );
            (leg.loss, leg.fee.value) = (given.zip(left).map(|(given, left)| given.left_after(left)), fee);
        }
        candidate.terms.route = Some(route);
        for (index, Need { transfer, .. }) in terms.needs().iter().enumerate() {
            let sight = core
                .monitors
                .sight(core, &holder.id, transfer, Some(&transfer.amount.symbol), is_fresh)
                .await?;
            candidate.route_balances.extend(sight.iter().map(|sight| sight.balance));
            // With no payment, no authorization is signed, so the token's signing domain does not matter.
            if sight.is_err() || (index == 0 && terms.is_own_move()) {
                candidate.sight = sight;
            }
        }
        Ok(candidate)
    }

    pub fn priced(&self, Terms { transfer, fee, .. }: Terms) -> Terms {
        let [asset, gas] = self.prices;
        let fee = fee.map(|fee| Fee { value: gas.map(|price: Price| price.value(&fee.most)), ..fee });
        let value = asset.map(|price| price.value(&transfer.amount));
        Terms::new(transfer, value, fee)
    }

    /// The same readings applied to other terms, if those draw on the same balances.
    pub fn for_sibling(&self, terms: &Terms) -> Option<Self> {
        let source = |Terms { transfer, fee, .. }: &Terms| {
            (transfer.wallet.clone(), transfer.network.clone(), transfer.amount.symbol.clone(), fee.is_some())
        };
        if terms.route.is_some() || self.terms.route.is_some() {
            let route = |terms: &Terms| terms.route.as_ref().map(Route::unpriced);
            return (terms.transfer == self.terms.transfer && route(terms) == route(&self.terms))
                .then(|| self.clone());
        }
        (source(terms) == source(&self.terms)).then(|| Self {
            route_balances: Vec::new(),
            terms: self.priced(terms.clone()),
            prices: self.prices,
            sight: self.sight.clone(),
            signable: None,
        })
    }
}

impl Core {
    /// The earlier request that answers this one. Asked first, since a seller may be down or may act on every call.
    pub(crate) async fn precedent(
        self: &Arc<Self>,
        holder: &HolderId,
        opening: &Opening,
    ) -> Result<Option<Request>> {
        if !self.batched(&opening.ask.agent, Precedent::of(&opening.ask, opening.repeat)).await? {
            return Ok(None);
        }
        match self.submit(holder, Command::Open(Box::new(opening.clone()))).await? {
            Outcome::Nothing => Ok(None),
            outcome => outcome.into_request().map(Some),
        }
    }

    /// Decides on cached balances, and asks `quote` for fresh ones only if they fall short.
    pub(crate) async fn open<F: Future<Output = Result<Quote>>>(
        self: &Arc<Self>,
        holder: &HolderId,
        opening: Opening,
        quote: impl Fn(bool) -> F,
    ) -> Result<Outcome> {
        let submit = |quote| {
            self.submit(holder, Command::Open(Box::new(Opening { quote: Some(quote), ..opening.clone() })))
        };
        let cached = quote(false).await?;
        let networks: BTreeSet<_> =
            cached.candidates.iter().flat_map(|candidate| candidate.terms.networks().cloned()).collect();
        match submit(cached).await? {
            Outcome::MaybeShort => {
                for network in &networks {
                    self.catch_up(network).await;
                }
                submit(quote(true).await?).await
            }
            outcome => Ok(outcome),
        }
    }
}
