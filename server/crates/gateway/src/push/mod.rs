//! Notifications, by Web Push, APNs or ntfy. One can tell and can decline; it can never approve.

mod announce;
mod apns;
mod channel;
mod deliver;
mod devices;
mod news;
mod notification;
mod ntfy;
mod pairing;
mod tickets;
mod vapid;

pub(crate) use announce::announce;
pub(crate) use apns::Apns;
pub use apns::ApnsSettings;
pub use channel::Kind;
pub(crate) use deliver::{deliver, queue};
pub use devices::Device;
pub(crate) use devices::{carry_device_over, is_reachable, remove_all_devices, remove_devices_of};
pub(crate) use news::{News, tell, tell_daily_total};
pub(crate) use notification::Message;
pub use pairing::Paired;
pub(crate) use vapid::Vapid;
