//! What a holder sets over all their agents at once.

use serde::{Deserialize, Serialize};

use super::loosens;
use crate::{money::Micros, time::Timestamp};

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
    /// Set from a restore until the chains have been read. Meanwhile the account cannot be unfrozen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<Restored>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub backed_up_at: Timestamp,
    /// No request made before this was still open at the backup.
    pub open_since: Timestamp,
    /// When every signature that the lost server could have made has expired.
    pub quiet_at: Timestamp,
}

impl Controls {
    /// Stands in for controls that cannot be read.
    pub const SHUT: Self = Self {
        frozen: true,
        per_payment: Some(Micros::ZERO),
        per_day: Some(Micros::ZERO),
        per_month: Some(Micros::ZERO),
        restored: None,
    };

    pub fn widens(&self, old: &Self) -> bool {
        let Self { frozen, per_payment, per_day, per_month, restored: _ } = *self;
        (old.frozen && !frozen)
            || loosens(per_payment, old.per_payment)
            || loosens(per_day, old.per_day)
            || loosens(per_month, old.per_month)
    }
}
