//! What the gateway knows of each chain: cached readings, balances, and the watcher that settles payments.

mod balances;
mod monitor;
mod prices;
mod readiness;
mod watcher;

pub use balances::{AssetBalance, Balances, Reachability, Unread};
pub(crate) use monitor::{MAX_SKEW, Monitor, Monitors, Owner};
pub(crate) use prices::Prices;
pub(crate) use readiness::unavailable;
pub use watcher::{Backlog, WatchError};
