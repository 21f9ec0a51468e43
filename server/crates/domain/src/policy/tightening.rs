//! The limits that an agent has lowered for itself. Only its holder can lift them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MIN_DEADLINE_SECONDS, Policy};
use crate::money::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Limit {
    PerPayment,
    PerDay,
    PerMonth,
    PerMinute,
    SlippageBps,
    DeadlineSeconds,
}

impl Limit {
    pub const ALL: [(Self, &str); 6] = [
        (Self::PerPayment, "perPayment"),
        (Self::PerDay, "perDay"),
        (Self::PerMonth, "perMonth"),
        (Self::PerMinute, "perMinute"),
        (Self::SlippageBps, "slippageBps"),
        (Self::DeadlineSeconds, "deadlineSeconds"),
    ];

    /// Forgives letter case and underscores.
    pub fn called(text: &str) -> Option<Self> {
        let wanted = text.replace(['_', '-', ' '], "");
        Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(&wanted)).map(|(limit, _)| limit)
    }

    pub fn is_money(self) -> bool {
        matches!(self, Self::PerPayment | Self::PerDay | Self::PerMonth)
    }

    /// Counts are carried as whole amounts, so that every limit compares and prints in one way.
    pub fn of(self, policy: &Policy) -> Micros {
        match self {
            Self::PerPayment => policy.per_payment,
            Self::PerDay => policy.per_day,
            Self::PerMonth => policy.per_month,
            Self::PerMinute => Micros::whole(policy.per_minute),
            Self::SlippageBps => Micros::whole(policy.slippage_bps),
            Self::DeadlineSeconds => Micros::whole(policy.deadline_seconds),
        }
    }

    fn lower(self, policy: &mut Policy, to: Micros) {
        let value = to.min(self.of(policy));
        let count = u32::try_from(value.millionths() / 1_000_000).unwrap_or(0);
        match self {
            Self::PerPayment => policy.per_payment = value,
            Self::PerDay => policy.per_day = value,
            Self::PerMonth => policy.per_month = value,
            Self::PerMinute => policy.per_minute = count,
            Self::SlippageBps => policy.slippage_bps = count,
            Self::DeadlineSeconds => policy.deadline_seconds = count,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotTighten {
    #[error("The limit in force is {0}, and an agent can only lower it. Only the card holder can raise it.")]
    WouldWiden(Micros),
    #[error("That limit is a whole number.")]
    NotWhole,
    #[error("deadlineSeconds must be at least 10, or no seller could collect a payment in time.")]
    TooShort,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tightening(BTreeMap<Limit, Micros>);

impl Tightening {
    pub fn iter(&self) -> impl Iterator<Item = (Limit, Micros)> {
        self.0.iter().map(|(limit, value)| (*limit, *value))
    }

    /// One-way on write: `value` is compared with the limit in force, this agent's earlier tightening included.
    pub fn add(&mut self, limit: Limit, value: Micros, in_force: &Policy) -> Result<(), CannotTighten> {
        if value > limit.of(in_force) {
            return Err(CannotTighten::WouldWiden(limit.of(in_force)));
        }
        if !limit.is_money() && value.millionths() % 1_000_000 != 0 {
            return Err(CannotTighten::NotWhole);
        }
        if limit == Limit::DeadlineSeconds && value < Micros::whole(MIN_DEADLINE_SECONDS) {
            return Err(CannotTighten::TooShort);
        }
        self.0.insert(limit, value);
        Ok(())
    }

    /// One-way on read: a stored value above the policy's changes nothing.
    pub fn applied_to(&self, policy: &Policy) -> Policy {
        let mut tightened = policy.clone();
        self.iter().for_each(|(limit, value)| limit.lower(&mut tightened, value));
        tightened
    }
}
