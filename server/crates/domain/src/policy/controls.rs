//! What a holder sets over all their agents at once.

use serde::{Deserialize, Serialize};

use super::loosens;
use crate::money::Micros;

/// A limit of `None` leaves only the operator's ceiling. Every field is required when read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controls {
    pub frozen: bool,
    #[serde(deserialize_with = "Option::deserialize")]
    pub per_payment: Option<Micros>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub per_day: Option<Micros>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub per_month: Option<Micros>,
}

impl Controls {
    /// Stands in for controls that cannot be read.
    pub const SHUT: Self = Self {
        frozen: true,
        per_payment: Some(Micros::ZERO),
        per_day: Some(Micros::ZERO),
        per_month: Some(Micros::ZERO),
    };

    pub fn widens(&self, old: &Self) -> bool {
        let Self { frozen, per_payment, per_day, per_month } = *self;
        (old.frozen && !frozen)
            || loosens(per_payment, old.per_payment)
            || loosens(per_day, old.per_day)
            || loosens(per_month, old.per_month)
    }
}
