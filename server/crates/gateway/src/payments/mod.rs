//! x402 purchases, from an agent's call to the seller's answer, and the holder's say in between.

mod approve;
mod call;
mod deliver;
mod drive;
mod follow;
mod history;
mod inspect;
mod pay;
mod quote;
mod response;
mod status;

pub use approve::{Question, Review};
pub use call::Call;
pub(crate) use drive::drive;
pub use history::{Listed, Page};
pub use inspect::{InspectedOffer, Inspection};
pub use pay::{Paid, Purchase};
pub use quote::Source;
pub use response::Response;
pub(crate) use response::{RESPONSES, SealedResponse};
pub use status::{Lookup, Report};
