//! x402 purchases, from an agent's call to the seller's answer, and the holder's say in between.

mod approve;
mod call;
mod deliver;
mod drive;
mod familiarity;
mod follow;
mod history;
mod inspect;
mod pay;
mod quote;
mod response;
mod review;
mod search;
mod spending;
mod status;

pub use call::Call;
pub(crate) use drive::drive;
pub(crate) use familiarity::imitations;
pub use familiarity::{Imitation, PaidBefore};
pub use history::{Listed, Page};
pub use inspect::{InspectedOffer, Inspection};
pub(crate) use pay::usable_key;
pub use pay::{Paid, Purchase};
pub use quote::Source;
pub(crate) use quote::{Probed, probe};
pub use response::Response;
pub(crate) use response::{RESPONSES, SealedResponse};
pub use review::{Question, Review};
pub use search::{Filter, Outcome};
pub use spending::Breakdown;
pub use status::{Lookup, Report};
