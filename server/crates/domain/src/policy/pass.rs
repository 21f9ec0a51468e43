//! A pass: a spending card on one wallet and one network, with limits over all its keys.

use serde::{Deserialize, Serialize};

use super::loosens;
use crate::{money::Micros, time::Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassState {
    Active,
    Frozen,
    /// For good.
    Revoked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PassRules {
    pub state: PassState,
    pub per_payment: Micros,
    pub per_day: Micros,
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires_at: Option<Timestamp>,
}

impl PassRules {
    pub fn is_active(&self, now: Timestamp) -> bool {
        self.state == PassState::Active && self.expires_at.is_none_or(|expiry| now < expiry)
    }

    pub fn widens(&self, old: &Self) -> bool {
        let Self { state, per_payment, per_day, expires_at } = *self;
        state < old.state
            || per_payment > old.per_payment
            || per_day > old.per_day
            || loosens(expires_at, old.expires_at)
    }
}
