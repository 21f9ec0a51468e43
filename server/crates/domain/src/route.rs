//! Swaps and bridges: the transactions that turn what a wallet holds into something else, or move it to another network.

use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    gas::Fee,
    money::{Amount, Micros, Units},
    network::{NetworkId, Networks},
    policy::Protocol,
    terms::{Purpose, Terms, Transfer},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub legs: Vec<Leg>,
    /// Whether the request's own transfer follows. If not, that only says what goes into the route.
    pub funds_payment: bool,
    /// The most that any leg allows.
    pub slippage_bps: u32,
}

/// One transaction from the wallet, whose proceeds come to the wallet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leg {
    /// What goes in, or for a mint the least that comes out.
    pub transfer: Transfer,
    pub action: Action,
    pub fee: Fee,
    /// The most by which what comes out is worth less than what goes in.
    pub loss: Option<Micros>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    /// Lets the next leg's contract take exactly its amount.
    Allow {
        spender: Address,
    },
    /// On Solana there are no pools, since Jupiter finds them at the time.
    Swap {
        least: Amount,
        pools: Vec<Pool>,
    },
    Burn {
        to: NetworkId,
        most_fee: Units,
        is_fast: bool,
    },
    Mint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// In millionths.
    pub fee: u32,
    /// What comes out of it.
    pub token: Address,
}

impl Action {
    pub fn protocol(&self) -> Option<Protocol> {
        match self {
            Self::Allow { .. } => None,
            Self::Swap { .. } => Some(Protocol::Swap),
            Self::Burn { .. } | Self::Mint => Some(Protocol::Bridge),
        }
    }

    /// Whether it takes its amount out of the wallet.
    pub fn spends(&self) -> bool {
        matches!(self, Self::Swap { .. } | Self::Burn { .. })
    }

    /// The least that it puts in the wallet.
    pub fn proceeds<'a>(&'a self, transfer: &'a Transfer) -> Option<&'a Amount> {
        match self {
            Self::Swap { least, .. } => Some(least),
            Self::Mint => Some(&transfer.amount),
            Self::Allow { .. } | Self::Burn { .. } => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow { .. } => "allow",
            Self::Swap { .. } => "swap",
            Self::Burn { .. } => "burn",
            Self::Mint => "mint",
        }
    }

    pub fn describe(&self, transfer: &Transfer, networks: &Networks) -> String {
        let (amount, on) = (&transfer.amount, networks.name_of(&transfer.network));
        match self {
            Self::Allow { .. } => format!("Allow exactly {amount} to be taken on {on}"),
            Self::Swap { least, .. } => format!("Swap {amount} for at least {least} on {on}"),
            Self::Burn { to, .. } => format!("Bridge {amount} from {on} to {}", networks.name_of(to)),
            Self::Mint => format!("Receive at least {amount} on {on}"),
        }
    }
}

impl Leg {
    /// The least that is left of its amount afterwards, wherever that is.
    pub fn remainder(&self) -> Amount {
        let amount = &self.transfer.amount;
        match &self.action {
            Action::Swap { least, .. } => least.clone(),
            Action::Burn { most_fee, .. } => amount.with_units(amount.units.saturating_sub(*most_fee)),
            Action::Allow { .. } | Action::Mint => amount.clone(),
        }
    }
}

impl Route {
    pub fn fees(&self) -> Option<Micros> {
        self.legs.iter().map(|leg| leg.fee.value).sum()
    }

    /// The most that going this way can cost: network fees, exchange fees and slippage.
    pub fn cost(&self) -> Option<Micros> {
        Some(self.fees()?.saturating_add(self.legs.iter().map(|leg| leg.loss).sum::<Option<_>>()?))
    }

    /// Roughly how long it takes.
    pub fn seconds(&self, networks: &Networks) -> u64 {
        let seconds = |leg: &Leg| {
            let network = networks.describe(&leg.transfer.network)?;
            let waiting = match leg.action {
                Action::Burn { is_fast: false, .. } if network.cctp()?.is_slow => 20 * 60,
                Action::Burn { .. } => 20,
                _ if !network.family.is_evm() => 15,
                _ => 0,
            };
            Some(
                waiting
                    + network.poll_every.as_secs().saturating_mul(network.confirmations.saturating_add(1)),
            )
        };
        self.legs.iter().filter_map(seconds).fold(0, u64::saturating_add)
    }

    /// The same route with no values, which change with prices.
    pub fn unpriced(&self) -> Self {
        let bare = |leg: &Leg| Leg { loss: None, fee: Fee { value: None, ..leg.fee.clone() }, ..leg.clone() };
        Self { legs: self.legs.iter().map(bare).collect(), ..*self }
    }
}

/// What the wallet must hold of one asset on one network before a route starts.
#[derive(Clone, Debug)]
pub struct Need {
    pub transfer: Transfer,
    pub is_only_gas: bool,
    /// What earlier legs will have brought in.
    arrived: Units,
}

impl Terms {
    pub fn legs(&self) -> &[Leg] {
        self.route.as_ref().map_or(&[], |route| &route.legs)
    }

    /// Whether the money stays the holder's: a swap or a bridge, with no payment after it.
    pub fn is_own_move(&self) -> bool {
        self.route.as_ref().is_some_and(|route| !route.funds_payment)
    }

    pub fn networks(&self) -> impl Iterator<Item = &NetworkId> {
        [&self.transfer]
            .into_iter()
            .chain(self.legs().iter().map(|leg| &leg.transfer))
            .map(|transfer| &transfer.network)
    }

    pub fn protocols(&self, purpose: &Purpose) -> impl Iterator<Item = Protocol> {
        [purpose.protocol()].into_iter().chain(self.legs().iter().filter_map(|leg| leg.action.protocol()))
    }

    /// Empty unless there is a route.
    pub fn needs(&self) -> Vec<Need> {
        fn entry<'n>(needs: &'n mut Vec<Need>, at: &Transfer, amount: &Amount) -> Option<&'n mut Need> {
            let is_it = |need: &Need| {
                need.transfer.network == at.network && need.transfer.amount.symbol == amount.symbol
            };
            if !needs.iter().any(is_it) {
                let transfer = Transfer { amount: amount.with_units(Units::ZERO), ..at.clone() };
                needs.push(Need { transfer, is_only_gas: true, arrived: Units::ZERO });
            }
            needs.iter_mut().find(|need| is_it(need))
        }
        let draw = |needs: &mut Vec<Need>, at: &Transfer, amount: &Amount, is_gas: bool| {
            if let Some(need) = entry(needs, at, amount) {
                let held = &mut need.transfer.amount.units;
                held.0 = held.0.saturating_add(amount.units.saturating_sub(need.arrived).0);
                need.arrived = need.arrived.saturating_sub(amount.units);
                need.is_only_gas &= is_gas;
            }
        };
        let mut needs = Vec::new();
        for Leg { transfer, action, fee, .. } in self.legs() {
            if action.spends() {
                draw(&mut needs, transfer, &transfer.amount, false);
            }
            draw(&mut needs, transfer, &fee.most, true);
            if let Some(proceeds) = action.proceeds(transfer)
                && let Some(need) = entry(&mut needs, transfer, proceeds)
            {
                need.arrived.0 = need.arrived.0.saturating_add(proceeds.units.0);
            }
        }
        if self.route.as_ref().is_some_and(|route| route.funds_payment) {
            draw(&mut needs, &self.transfer, &self.transfer.amount, false);
        }
        needs.retain(|need| need.transfer.amount.units > Units::ZERO);
        needs
    }
}
