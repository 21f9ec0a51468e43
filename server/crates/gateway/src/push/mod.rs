//! Web Push. A push only tells the holder that a request waits; it can never approve one.

mod announce;
mod devices;
mod vapid;

pub(crate) use announce::announce;
pub use devices::Device;
pub(crate) use devices::{device_ids, remove_all_devices};
pub(crate) use vapid::Vapid;
