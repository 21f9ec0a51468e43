//! What comes before the ledger is asked: reading the chain for a candidate, and looking for a retry.

use std::{collections::BTreeSet, sync::Arc};

use purser_domain::{
    gas::Fee,
    ids::HolderId,
    price::Price,
    request::Request,
    terms::{Terms, Transfer},
};

use super::{Candidate, Command, Opening, Outcome, Quote, requests};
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
        let unpriced = Self { terms: Terms { transfer, value: None, fee }, prices, sight, signable: None };
        Ok(Self { terms: unpriced.priced(unpriced.terms.clone()), ..unpriced })
    }

    pub fn priced(&self, Terms { transfer, fee, .. }: Terms) -> Terms {
        let [asset, gas] = self.prices;
        let fee = fee.map(|fee| Fee { value: gas.map(|price: Price| price.value(&fee.most)), ..fee });
        Terms { value: asset.map(|price| price.value(&transfer.amount)), transfer, fee }
    }

    /// The same readings applied to other terms, if those draw on the same balances.
    pub fn for_sibling(&self, terms: &Terms) -> Option<Self> {
        let source = |Terms { transfer, fee, .. }: &Terms| {
            (transfer.wallet.clone(), transfer.network.clone(), transfer.amount.symbol.clone(), fee.is_some())
        };
        (source(terms) == source(&self.terms)).then(|| Self {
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
        if !requests::has_precedent(&self.db, &opening.ask, opening.repeat, self.now()).await? {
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
            cached.candidates.iter().map(|candidate| candidate.terms.transfer.network.clone()).collect();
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
