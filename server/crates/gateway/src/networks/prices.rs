//! Prices: fixed on test networks, and otherwise from Chainlink's feeds over the operator's own endpoints.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use purser_domain::{
    money::{Amount, Currency, Micros},
    network::{Asset, NetworkId, Realm},
    price::{Dollars, Price},
    time::{MINUTE, Timestamp},
};

use super::monitor::{FAILURE_AGE, KEEP_WARM};
use crate::gateway::Core;

const MAX_AGE: Duration = MINUTE.saturating_mul(2);

#[derive(Clone, Copy)]
struct Cached {
    price: Option<Dollars>,
    read_at: Timestamp,
    used_at: Timestamp,
}

#[derive(Default)]
pub(crate) struct Prices(Mutex<BTreeMap<&'static str, Cached>>);

impl Core {
    /// `None` if no feed gives a current, plausible price.
    pub(crate) async fn price(&self, asset: &Asset, realm: Realm, currency: Currency) -> Option<Price> {
        if asset.priced_as == currency.code() {
            return Some(Price::PAR);
        }
        Some(Price {
            asset: self.dollars(asset.priced_as, realm).await?,
            currency: self.dollars(currency.code(), realm).await?,
        })
    }

    /// Whether the networks that are turned on could ever price `unit` in that currency.
    pub(crate) fn has_feeds(&self, unit: &str, currency: Currency) -> bool {
        let feeds = || self.settings.networks.iter().flat_map(|network| network.feeds.iter());
        [unit, currency.code()]
            .iter()
            .all(|unit| *unit == Currency::Usd.code() || feeds().any(|feed| feed.unit == *unit))
    }

    pub(crate) async fn value(
        &self,
        network: &NetworkId,
        amount: &Amount,
        currency: Currency,
    ) -> Option<Micros> {
        let network = self.settings.networks.get(network)?;
        Some(self.price(network.asset(&amount.symbol)?, network.realm, currency).await?.value(amount))
    }

    async fn dollars(&self, unit: &'static str, realm: Realm) -> Option<Dollars> {
        if unit == Currency::Usd.code() {
            return Some(Dollars::ONE);
        }
        if realm == Realm::Test {
            return Dollars::on_test_networks(unit);
        }
        let now = self.now();
        let cached = self.prices.0.lock().get_mut(unit).map(|cached| {
            cached.used_at = now;
            *cached
        });
        match cached {
            Some(Cached { price, read_at, .. })
                if now.distance(read_at) < price.map_or(FAILURE_AGE, |_| MAX_AGE) =>
            {
                price
            }
            _ => self.read_price(unit, now).await,
        }
    }

    /// Takes the first network whose feed gives a usable answer.
    async fn read_price(&self, unit: &'static str, used_at: Timestamp) -> Option<Dollars> {
        let mut price = None;
        for monitor in self.settings.networks.iter().filter_map(|network| self.monitors.get(&network.id)) {
            let Some(feed) = monitor.network.feeds.iter().find(|feed| feed.unit == unit) else {
                continue;
            };
            let round = async {
                monitor.verify(self.now()).await?;
                monitor.chain.evm()?.round(feed).await
            }
            .await;
            price = round.as_ref().ok().and_then(|round| feed.price_in(*round, self.now()));
            if price.is_some() {
                break;
            }
            tracing::warn!(
                network = monitor.network.slug,
                unit,
                ?round,
                "a price feed is unreadable, stale or implausible"
            );
        }
        self.prices.0.lock().insert(unit, Cached { price, read_at: self.now(), used_at });
        price
    }

    /// Reads again the prices in use that are halfway to stale, so that no payment waits for one.
    pub(super) async fn keep_prices_warm(&self) {
        let now = self.now();
        let cached = self.prices.0.lock().clone();
        for (unit, Cached { read_at, used_at, .. }) in cached {
            if now.since(used_at) < KEEP_WARM && now.since(read_at) > MAX_AGE / 2 {
                self.read_price(unit, used_at).await;
            }
        }
    }
}
