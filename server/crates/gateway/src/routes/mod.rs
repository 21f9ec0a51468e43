//! Swaps and bridges, on their own or to fund a purchase.

mod circle;
mod drive;
mod funding;
mod jupiter;
mod orders;
mod planner;

pub(crate) use drive::drive;
pub use funding::{FundingPlan, Way};
pub use orders::Exchange;
pub(crate) use planner::MINT_GAS;
use purser_domain::reason::Reason;

use crate::secrets::Token;

/// What was found, or why there is no way.
type Found<T> = Result<T, Reason>;

/// Each origin is the service's own unless it is set.
#[derive(Clone, Debug, Default)]
pub struct ExchangeSettings {
    pub attestation_origin: Option<String>,
    pub jupiter_origin: Option<String>,
    pub jupiter_key: Option<Token>,
}
