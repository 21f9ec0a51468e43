//! What an amount is worth in the account currency.

use std::{ops::RangeInclusive, time::Duration};

use alloy_primitives::U256;

use crate::{
    address::Address,
    money::{Amount, Micros},
    time::{MINUTE, Timestamp},
};

/// A price in hundred-millionths of a US dollar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dollars(pub u128);

impl Dollars {
    pub const ONE: Self = Self::cents(100);

    pub const fn cents(cents: u128) -> Self {
        Self(cents * 1_000_000)
    }

    /// The fixed price of a currency or a coin on test networks.
    pub fn on_test_networks(unit: &str) -> Option<Self> {
        let cents =
            [("EUR", 110), ("ETH", 300_000), ("AVAX", 3_000), ("MON", 5), ("SOL", 15_000), ("ADA", 50)];
        cents.into_iter().find(|(name, _)| *name == unit).map(|(_, cents)| Self::cents(cents))
    }
}

/// A Chainlink feed of one unit's price in US dollars.
#[derive(Clone, Debug)]
pub struct Feed {
    pub unit: &'static str,
    pub contract: Address,
    pub max_age: Duration,
    /// A price near zero would let any amount through, so one outside this is taken for a fault.
    pub plausible: RangeInclusive<Dollars>,
}

/// What a feed last reported.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub price: Dollars,
    pub updated_at: Timestamp,
}

impl Feed {
    pub fn price_in(&self, round: Round, now: Timestamp) -> Option<Dollars> {
        let is_current = now.since(round.updated_at) <= self.max_age && round.updated_at <= now + MINUTE * 2;
        (is_current && self.plausible.contains(&round.price)).then_some(round.price)
    }
}

/// An asset's price in the account currency, as a fraction so that nothing is rounded twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    pub asset: Dollars,
    pub currency: Dollars,
}

impl Price {
    /// A stablecoin in its own currency.
    pub const PAR: Self = Self { asset: Dollars::ONE, currency: Dollars::ONE };

    /// Rounds up, so that no payment is too small to count. An absurd amount is worth more than any limit.
    pub fn value(self, amount: &Amount) -> Micros {
        let scale = U256::from(10).saturating_pow(U256::from(amount.decimals));
        let worth =
            (U256::from(amount.units.0) * U256::from(self.asset.0)).saturating_mul(U256::from(1_000_000));
        Micros::saturating(worth.div_ceil(scale.saturating_mul(U256::from(self.currency.0.max(1)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        catalogue,
        fixtures::{NOW, base_sepolia},
        money::Units,
        time::HOUR,
    };

    #[test]
    fn values_are_exact_round_up_and_never_wrap() {
        let worth = |symbol, units, asset, currency| {
            let amount = base_sepolia().asset(symbol).unwrap().amount(Units(units));
            Price { asset: Dollars::cents(asset), currency: Dollars::cents(currency) }
                .value(&amount)
                .to_string()
        };
        assert_eq!(worth("USDC", 1_100_000, 100, 110), "1");
        assert_eq!(worth("EURC", 1_210_000, 110, 100), "1.331");
        assert_eq!(worth("ETH", 10u128.pow(15), 300_000, 100), "3");
        assert_eq!(worth("ETH", 1, 300_000, 100), "0.000001");
        assert_eq!(worth("USDC", u128::MAX, 100, 100), "1000000000000");
    }

    #[test]
    fn only_a_currency_feed_may_rest_over_a_weekend() {
        let price = |unit, cents, updated_at| {
            let feed = catalogue::networks()
                .called("base")
                .unwrap()
                .feeds
                .iter()
                .find(|feed| feed.unit == unit)
                .unwrap();
            feed.price_in(Round { price: Dollars::cents(cents), updated_at }, *NOW).is_some()
        };
        assert!(price("EUR", 110, *NOW - HOUR * 60) && price("ETH", 300_000, *NOW - HOUR));
        assert!(!price("EUR", 110, *NOW - HOUR * 80) && !price("ETH", 300_000, *NOW - HOUR * 60));
        assert!(!price("ETH", 1, *NOW) && !price("EUR", 0, *NOW) && !price("EUR", 110, *NOW + HOUR));
    }
}
