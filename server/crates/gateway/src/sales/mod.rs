//! A merchant's sales, which the seller API calls payment intents.

mod confirm;
mod cover;
mod create;
mod facilitator;
mod observe;
mod read;
mod refund;
mod replay;
mod tills;
pub mod wire;

pub use create::NewSale;
pub use facilitator::{Settlement, Supported};
pub(crate) use observe::observe;
pub use read::{Cursor, SalePage};
pub(crate) use replay::Replay;
pub(crate) use tills::{Errand, Tills, Wanted};
