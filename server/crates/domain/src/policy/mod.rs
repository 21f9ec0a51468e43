//! An agent's policy, the operator's ceilings, and the decision that they give.

mod controls;
mod evaluate;
mod funds;
mod lease;
mod mandate;
mod pass;
mod payees;
mod rehearsal;
#[cfg(test)]
mod tests;
mod tightening;

use std::collections::BTreeSet;

pub use controls::{Controls, Restored};
pub use evaluate::{Decision, Familiarity, Left, Room, Situation, Verdict, evaluate};
pub use funds::Cover;
pub use lease::{Lease, LeaseTerms};
pub use mandate::Mandate;
pub use pass::{PassRules, PassState};
pub use payees::{BadPayee, Payee, Payees, Site};
pub use rehearsal::{Rehearsal, Share, rehearse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tightening::{CannotTighten, Limit, Tightening};

use crate::{ids::WalletId, money::Micros, network::NetworkId, time::Timestamp};

/// Facilitators refuse a signature with under six seconds left, so a shorter life would be useless.
pub const MIN_DEADLINE_SECONDS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    AlwaysAsk,
    Autonomous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverLimit {
    Deny,
    Ask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    X402,
    Send,
    Swap,
    Bridge,
    Escrow,
}

impl Protocol {
    pub fn describe(self) -> &'static str {
        match self {
            Self::X402 => "x402 payments",
            Self::Send => "transfers",
            Self::Swap => "swaps",
            Self::Bridge => "bridges",
            Self::Escrow => "escrow payments",
        }
    }
}

/// Every field is required when read, so that a missing value can never mean "no limit".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub spending: bool,
    pub mode: Mode,
    pub per_payment: Micros,
    pub per_day: Micros,
    pub per_month: Micros,
    pub per_minute: u32,
    #[serde(deserialize_with = "Option::deserialize")]
    pub ask_above: Option<Micros>,
    pub ask_new_payee: bool,
    pub over_limit: OverLimit,
    pub slippage_bps: u32,
    pub deadline_seconds: u32,
    /// "any", or a list.
    #[schemars(with = "Vec<String>", extend("type" = ["array", "string"]))]
    pub payees: Payees,
    pub protocols: BTreeSet<Protocol>,
    pub wallets: BTreeSet<WalletId>,
    pub networks: BTreeSet<NetworkId>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires_at: Option<Timestamp>,
}

impl Policy {
    /// What a new agent starts with: it may look at its wallets, and pay nothing.
    pub fn closed(wallets: BTreeSet<WalletId>, networks: BTreeSet<NetworkId>) -> Self {
        Self {
            spending: false,
            mode: Mode::AlwaysAsk,
            per_payment: Micros::ZERO,
            per_day: Micros::ZERO,
            per_month: Micros::ZERO,
            per_minute: 60,
            ask_above: None,
            ask_new_payee: true,
            over_limit: OverLimit::Deny,
            slippage_bps: 50,
            deadline_seconds: 600,
            payees: Payees::Only(BTreeSet::new()),
            protocols: BTreeSet::new(),
            wallets,
            networks,
            expires_at: None,
        }
    }

    /// Whether this allows anything that `old` does not. Such a change needs a passkey.
    pub fn widens(&self, old: &Self) -> bool {
        // Taken apart so that a new field cannot be forgotten here.
        let Self {
            spending,
            mode,
            per_payment,
            per_day,
            per_month,
            per_minute,
            ask_above,
            ask_new_payee,
            over_limit,
            slippage_bps,
            deadline_seconds,
            payees,
            protocols,
            wallets,
            networks,
            expires_at,
        } = self;
        (*spending && !old.spending)
            || (*mode == Mode::Autonomous && old.mode == Mode::AlwaysAsk)
            || *per_payment > old.per_payment
            || *per_day > old.per_day
            || *per_month > old.per_month
            || *per_minute > old.per_minute
            || loosens(*ask_above, old.ask_above)
            || (!*ask_new_payee && old.ask_new_payee)
            || (*over_limit == OverLimit::Ask && old.over_limit == OverLimit::Deny)
            || *slippage_bps > old.slippage_bps
            || *deadline_seconds > old.deadline_seconds
            || !payees.is_within(&old.payees)
            || !protocols.is_subset(&old.protocols)
            || !wallets.is_subset(&old.wallets)
            || !networks.is_subset(&old.networks)
            || loosens(*expires_at, old.expires_at)
    }

    /// Names the first value that could only be a mistake.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.slippage_bps > 10_000 {
            return Err("slippageBps can be at most 10000.");
        }
        if self.deadline_seconds < MIN_DEADLINE_SECONDS {
            return Err("deadlineSeconds must be at least 10, or no seller could collect a payment in time.");
        }
        Ok(())
    }
}

/// For bounds where `None` is no bound at all.
fn loosens<T: Ord>(new: Option<T>, old: Option<T>) -> bool {
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}

/// The operator's bounds on every holder. No policy and no approval passes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceilings {
    pub per_payment: Micros,
    pub per_day: Micros,
    pub slippage_bps: u32,
    pub deadline_seconds: u32,
    /// Symbols. `None` allows every asset in the catalogue.
    pub assets: Option<BTreeSet<String>>,
    pub payees: Payees,
}

impl Default for Ceilings {
    fn default() -> Self {
        Self {
            per_payment: Micros::whole(50),
            per_day: Micros::whole(200),
            slippage_bps: 50,
            deadline_seconds: 600,
            assets: None,
            payees: Payees::Any,
        }
    }
}

impl Ceilings {
    /// `policy` with each number lowered to what can really be used.
    pub fn bound(&self, policy: &Policy, controls: &Controls) -> Policy {
        let under =
            |limit: Micros, holders: Option<Micros>| holders.map_or(limit, |holders| holders.min(limit));
        Policy {
            per_payment: under(policy.per_payment, controls.per_payment).min(self.per_payment),
            per_day: under(policy.per_day, controls.per_day).min(self.per_day),
            per_month: under(policy.per_month, controls.per_month),
            slippage_bps: policy.slippage_bps.min(self.slippage_bps),
            deadline_seconds: self.signature_seconds(policy),
            ..policy.clone()
        }
    }

    /// The longest that a signature made under `policy` may live.
    pub fn signature_seconds(&self, policy: &Policy) -> u32 {
        policy.deadline_seconds.min(self.deadline_seconds)
    }
}
