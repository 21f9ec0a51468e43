//! Transfers that a wallet sends itself: an agent's `send`, and the holder's withdrawal.

mod drive;
mod order;
mod send;
mod withdraw;

pub(crate) use drive::drive;
pub use order::Order;
pub use send::Sending;
