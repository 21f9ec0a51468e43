//! What the relayer will carry: enough to be worth its gas, for a sponsor who has budget left.

use std::{sync::Arc, time::Duration};

use purser_domain::{
    address::Address,
    gas::{Bid, Fee},
    ids::{HolderId, MerchantId},
    money::{Amount, Micros, Units},
    network::{Network, NetworkId},
    reason::{Code, Reason},
};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Round, secret};
use crate::{
    Operator, Result,
    gateway::Core,
    networks::{WatchError, unavailable},
    tallies,
};

/// What Circle's token uses for a transfer to a new account.
const USUAL_GAS: u64 = 105_000;
const CONDITIONS_AGE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct RelayerLimits {
    /// In whole tokens, whatever the token.
    pub minimum_amount: Micros,
    /// US dollars of gas in 24 hours, on each network.
    pub gas_per_merchant: Micros,
    pub gas_per_holder: Micros,
}

impl Default for RelayerLimits {
    fn default() -> Self {
        Self {
            minimum_amount: Micros::new(1_000).unwrap_or_default(),
            gas_per_merchant: Micros::whole(10),
            gas_per_holder: Micros::whole(2),
        }
    }
}

impl RelayerLimits {
    pub fn is_too_small(&self, amount: &Amount) -> bool {
        purser_domain::price::Price::PAR.value(amount) < self.minimum_amount
    }
}

/// Whose gas budget a relay draws on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Sponsor {
    Merchant(MerchantId),
    Holder(HolderId),
}

impl Sponsor {
    pub(super) fn scope(&self, network: &Network) -> String {
        match self {
            Self::Merchant(id) => format!("gas {} {id}", network.id),
            Self::Holder(id) => format!("gas {} {id}", network.id),
        }
    }
}

/// A transaction as it would be sent now.
pub(super) struct Plan {
    pub fee: Fee,
    pub bid: Bid,
    pub most: Units,
    pub dollars: Micros,
}

impl Round<'_> {
    fn unable(&self, why: &str) -> Reason {
        Code::RelayerUnavailable
            .because(format!("This server's relayer cannot pay the gas on {}: {why}.", self.network.name))
    }

    pub(super) fn most(&self, gas_limit: u64, bid: Bid) -> Units {
        Units(
            bid.max_fee.0.saturating_mul(gas_limit.into()).saturating_add(self.network.data_fee_allowance.0),
        )
    }

    /// `used` is the sponsor's last 24 hours, and `balance` what the account has free.
    pub(super) fn plan(
        &self,
        sponsor: &Sponsor,
        estimated_gas: u64,
        used: i64,
        balance: Units,
    ) -> Result<Plan, Reason> {
        let (limits, market) = (self.core.settings.relayer, self.conditions.market);
        let fee = Fee::plan(self.network, estimated_gas, market)
            .ok_or_else(|| self.unable("the network quotes an absurd fee"))?;
        let bid = fee.first_bid(market);
        let most = self.most(fee.gas_limit, bid);
        let dollars = self.dollars(most).ok_or_else(|| self.unable("there is no current price for gas"))?;
        let (budget, whose) = match sponsor {
            Sponsor::Merchant(_) => (limits.gas_per_merchant, "merchant"),
            Sponsor::Holder(_) => (limits.gas_per_holder, "account"),
        };
        if most > balance {
            Err(self.unable("its account needs funding by the operator"))
        } else if used.saturating_add(dollars.millionths()) > budget.millionths() {
            Err(Code::GasBudgetExceeded.because(format!("This {whose}'s gas budget for 24 hours is used up. Wait, or ask the server's operator to raise it.")))
        } else {
            Ok(Plan { fee, bid, most, dollars })
        }
    }
}

impl Core {
    /// Why the relayer would not carry this just now. It is only a forecast: the budget binds as it sends.
    pub(crate) async fn relay_obstacle(
        self: &Arc<Self>,
        network: &Network,
        sponsor: &Sponsor,
    ) -> Result<Option<Reason>> {
        let used = tallies::last_day(&self.db, &sponsor.scope(network), self.now()).await?;
        let mut obstacle = None;
        // A refusal is never given on an old reading: the operator may have just funded the account.
        for not_before in [self.now() - CONDITIONS_AGE, self.now()] {
            obstacle = match Round::begin(self, &network.id, not_before).await {
                Ok(round) => round.plan(sponsor, USUAL_GAS, used, round.conditions.balance).err(),
                Err(WatchError::Chain(error)) => return Ok(Some(unavailable(network, &error))),
                Err(WatchError::Gateway(error)) => return Err(error),
            };
            if obstacle.is_none() {
                break;
            }
        }
        Ok(obstacle)
    }

    pub(crate) fn relayer_address(&self) -> Address {
        self.relayer.keys.evm_address()
    }
}

pub struct RelayerBalance {
    pub amount: Amount,
    /// At today's gas price.
    pub payments_left: Option<u128>,
}

impl Operator {
    pub fn relayer_address(&self) -> Address {
        self.core.relayer_address()
    }

    /// For taking back what is left in the account.
    pub fn expose_relayer_key(&self) -> Zeroizing<String> {
        Zeroizing::new(secret(&self.core.vault).to_string())
    }

    pub async fn relayer_balance(&self, network: &NetworkId) -> Result<RelayerBalance, WatchError> {
        let round = Round::begin(&self.core, network, self.now()).await?;
        let (market, balance) = (round.conditions.market, round.conditions.balance);
        let each = Fee::plan(round.network, USUAL_GAS, market)
            .map(|fee| round.most(fee.gas_limit, fee.first_bid(market)));
        let coin = round.network.coin().ok_or(crate::Error::NotFound("coin"))?;
        Ok(RelayerBalance {
            amount: coin.amount(balance),
            payments_left: each.and_then(|each| balance.0.checked_div(each.0)),
        })
    }
}
