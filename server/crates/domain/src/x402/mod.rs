//! x402 on the wire: reading a seller's 402, and writing the payment that answers it.

mod challenge;
mod facilitation;
mod masumi;
mod offer;
mod payment;
#[cfg(test)]
pub(crate) mod tests;

pub use challenge::{Challenge, ChallengeError, decode_header};
pub use facilitation::{Invalid, SETTLEMENT_SECONDS, check_new_payment, read_payment};
pub use masumi::Lock;
pub use offer::{Method, Offer, Payable};
pub use payment::{Echo, Mismatch, SignedAuthorization};
use serde::{Deserialize, Serialize};

/// Carries a v2 seller's terms. A v1 seller puts them in the body.
pub const REQUIRED_HEADER: &str = "payment-required";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Version {
    V1,
    V2,
}

impl Version {
    pub fn payment_header(self) -> &'static str {
        match self {
            Self::V1 => "x-payment",
            Self::V2 => "payment-signature",
        }
    }

    pub fn number(self) -> u8 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }
}
