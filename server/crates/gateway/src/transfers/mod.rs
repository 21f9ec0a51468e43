//! Transfers to an address: an agent's `send`, and the holder's withdrawal. The relayer carries one that has no gas.

mod drive;
mod expiring;
mod order;
pub(crate) mod relayed;
mod send;
mod withdraw;

pub(crate) use drive::{drive, transact};
pub(crate) use expiring::{Drafting, broadcast};
pub use order::Order;
pub(crate) use order::{asset_called, positive_amount, quote, recipient};
pub use send::Instruction;
