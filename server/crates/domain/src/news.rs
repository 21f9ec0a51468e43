//! What a holder can hear of, beside the requests that wait for them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// A new agent or passkey.
    Access,
    Refusal,
    Limit,
    Balance,
    Undelivered,
    DailyTotal,
}
