//! Network fees: the most that a transaction may cost, and what each attempt bids within that (EIP-1559).

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use crate::{
    money::{Amount, Micros, Units},
    network::Network,
};

/// What a plain transfer uses, and so what an empty transaction does.
pub const PLAIN_GAS: u64 = 21_000;

/// Prices for a unit of gas, as the network shows them now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Market {
    pub base_fee: u128,
    pub tip: u128,
}

impl Market {
    /// Enough to stay includable through three full blocks.
    fn price(self) -> u128 {
        (self.base_fee.saturating_mul(3) / 2).saturating_add(self.tip)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bid {
    pub max_fee: Units,
    pub tip: Units,
}

/// What is reserved for a transaction's fee. Every replacement, the empty one included, fits within it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fee {
    /// In the network's own coin.
    pub most: Amount,
    /// What `most` is worth in the account currency, if there is a price.
    pub value: Option<Micros>,
    /// These two are zero where there is no gas.
    pub gas_limit: u64,
    pub price_cap: Units,
    /// The part of `most` that goes with the payment: a new token account's rent, minimum ADA, or an escrow's collateral.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposit: Option<Units>,
}

impl Fee {
    /// The value is left for the caller to fill in.
    pub fn plan(network: &Network, estimated_gas: u64, market: Market) -> Option<Self> {
        let gas_limit = match estimated_gas {
            ..=PLAIN_GAS => PLAIN_GAS,
            // A margin is real money where the whole limit is billed.
            gas if network.bills_gas_limit => gas.checked_add(gas / 10)?,
            gas => gas.checked_add(gas / 2)?,
        };
        let price_cap = market.price().checked_mul(2)?;
        let most = price_cap.checked_mul(gas_limit.into())?.checked_add(network.data_fee_allowance.0)?;
        Some(Self {
            most: network.coin()?.amount(Units(most)),
            value: None,
            gas_limit,
            price_cap: Units(price_cap),
            deposit: None,
        })
    }

    /// For a network with no gas market. The value is left for the caller to fill in.
    pub fn flat(network: &Network, most_fee: u64, deposit: u64) -> Option<Self> {
        let most = network.coin()?.amount(Units(u128::from(most_fee) + u128::from(deposit)));
        Some(Self {
            most,
            value: None,
            gas_limit: 0,
            price_cap: Units::ZERO,
            deposit: (deposit > 0).then_some(Units(deposit.into())),
        })
    }

    /// Real attempts stop at four fifths of the cap, so that an empty one can always outbid them.
    fn highest_price(&self, is_empty: bool) -> u128 {
        if is_empty {
            self.price_cap.0.saturating_mul(self.gas_limit.into()) / u128::from(PLAIN_GAS)
        } else {
            self.price_cap.0 / 5 * 4
        }
    }

    /// A transaction that cannot be mined would hold up every later one, so none is signed while this is false.
    pub fn can_meet(&self, market: Market) -> bool {
        market.base_fee <= self.highest_price(false)
    }

    pub fn first_bid(&self, market: Market) -> Bid {
        let max_fee = market.price().min(self.highest_price(false));
        Bid { max_fee: Units(max_fee), tip: Units(market.tip.min(max_fee)) }
    }

    /// Nodes take a replacement only if both its prices are a tenth higher. `None` if that does not fit.
    pub fn outbid(&self, previous: Bid, market: Market, is_empty: bool) -> Option<Bid> {
        let raised = |price: Units| price.0.saturating_add(price.0 / 8 + 1);
        let (least, highest) = (raised(previous.max_fee), self.highest_price(is_empty));
        let max_fee = (least <= highest).then(|| market.price().clamp(least, highest))?;
        Some(Bid { max_fee: Units(max_fee), tip: Units(market.tip.max(raised(previous.tip)).min(max_fee)) })
    }

    /// What `paid` is worth, at the price that the fee was reserved at. Rounds up.
    pub fn value_of(&self, paid: Units) -> Micros {
        let reserved = U256::from(self.value.unwrap_or_default().millionths());
        Micros::saturating((reserved * U256::from(paid.0)).div_ceil(U256::from(self.most.units.0.max(1))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{catalogue, fixtures};

    #[test]
    fn the_margin_is_small_where_the_limit_is_billed() {
        let limit = |name, gas| {
            Fee::plan(catalogue::networks().called(name).unwrap(), gas, Market::default()).unwrap().gas_limit
        };
        assert_eq!(
            [limit("ethereum", 60_000), limit("monad", 60_000), limit("monad", 21_000)],
            [90_000, 66_000, 21_000]
        );
    }

    proptest! {
        #![proptest_config(fixtures::seeded())]

        #[test]
        fn an_empty_transaction_always_fits_after_any_replacements(
            gas in 21_000u64..200_000,
            markets in prop::collection::vec((1u128..1_000_000_000_000, 100u128..5_000_000_000), 2..12),
        ) {
            let mut markets = markets.into_iter().map(|(base_fee, tip)| Market { base_fee, tip });
            let fee = Fee::plan(fixtures::base_sepolia(), gas, markets.next().unwrap()).unwrap();
            let mut bid = fee.first_bid(markets.next().unwrap());
            for market in markets {
                if let Some(higher) = fee.outbid(bid, market, false) {
                    prop_assert!(higher.max_fee.0 * 10 >= bid.max_fee.0 * 11 && higher.tip.0 * 10 >= bid.tip.0 * 11);
                    bid = higher;
                }
                prop_assert!(bid.tip <= bid.max_fee && bid.max_fee.0 * u128::from(fee.gas_limit) <= fee.most.units.0);
                let empty = fee.outbid(bid, market, true).unwrap();
                prop_assert!(empty.max_fee.0 * u128::from(PLAIN_GAS) <= fee.most.units.0);
            }
        }
    }
}
