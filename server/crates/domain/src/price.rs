//! What an amount is worth in the account currency.

use alloy_primitives::U256;

use crate::{
    money::{Amount, Currency, Micros},
    network::{Asset, Realm},
};

/// Millionths of the account currency for one whole coin, as a fraction so that nothing is rounded twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    numerator: u128,
    denominator: u128,
}

/// The dollar price of a euro on test networks.
const TEST_EURO: u128 = 1_100_000;
const ONE: u128 = 1_000_000;

impl Price {
    const PAR: Self = Self { numerator: ONE, denominator: 1 };

    /// The price that needs no feed: par for a stablecoin in its own currency, a fixed one on test networks.
    pub fn fixed(asset: &Asset, realm: Realm, currency: Currency) -> Option<Self> {
        let in_dollars = |currency| if currency == Currency::Eur { TEST_EURO } else { ONE };
        match (asset.peg, realm) {
            (peg, _) if peg == currency => Some(Self::PAR),
            (peg, Realm::Test) => {
                Some(Self { numerator: in_dollars(peg) * ONE, denominator: in_dollars(currency) })
            }
            (_, Realm::Main) => None,
        }
    }

    /// Rounds up, so that no payment is too small to count. An absurd amount is worth more than any limit.
    pub fn value(self, amount: &Amount) -> Micros {
        let scale = U256::from(10).saturating_pow(U256::from(amount.decimals));
        let value = (U256::from(amount.units.0) * U256::from(self.numerator))
            .div_ceil(scale.saturating_mul(U256::from(self.denominator)));
        Micros::new(value.saturating_to()).map_or(Micros::ABSURD, |value| value.min(Micros::ABSURD))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::base_sepolia, money::Units};

    fn worth(units: u128, realm: Realm, currency: Currency) -> Option<String> {
        let usdc = &base_sepolia().assets[0];
        Price::fixed(usdc, realm, currency).map(|price| price.value(&usdc.amount(Units(units))).to_string())
    }

    #[test]
    fn a_stablecoin_is_at_par_only_in_its_own_currency() {
        assert_eq!(worth(250_000, Realm::Main, Currency::Usd).unwrap(), "0.25");
        assert_eq!(worth(250_000, Realm::Main, Currency::Eur), None);
        assert_eq!(worth(1_100_000, Realm::Test, Currency::Eur).unwrap(), "1");
    }

    #[test]
    fn values_round_up_and_never_wrap() {
        assert_eq!(worth(1, Realm::Test, Currency::Eur).unwrap(), "0.000001");
        assert_eq!(worth(u128::MAX, Realm::Main, Currency::Usd).unwrap(), "1000000000000");
    }
}
