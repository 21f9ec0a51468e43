//! A seller's 402 answer.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Echo, Method, Offer, Version};
use crate::{
    network::Networks,
    reason::{Code, Reason},
    sanitize,
};

/// More than any honest seller lists, and it bounds the work that one 402 can cause.
const MAX_OFFERS: usize = 64;
/// An offer that is paid by a transaction takes several reads of its chain to price.
const MAX_TRANSACTIONS: usize = 6;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChallengeError {
    #[error("its 402 carries no x402 terms")]
    NotX402,
    #[error("its x402 terms are malformed ({0})")]
    Malformed(String),
    #[error("it speaks x402 version {0}, and Purser speaks 1 and 2")]
    Version(u64),
    #[error("its 402 lists {0} offers; between 1 and {MAX_OFFERS} can be read")]
    OfferCount(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Challenge {
    /// `None` when the seller does not speak x402 at all.
    pub version: Option<Version>,
    /// The seller's words for what it sells.
    pub description: Option<String>,
    /// The seller's words for why it answered 402.
    pub error: Option<String>,
    pub offers: Vec<Offer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    x402_version: u64,
    #[serde(default)]
    error: serde_json::Value,
    resource: Option<Box<RawValue>>,
    accepts: Vec<Box<RawValue>>,
    extensions: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Described {
    description: String,
}

/// Sellers differ on padding.
pub fn decode_header(header: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(header.split(|byte| *byte == b'=').next()?).ok()
}

impl Challenge {
    /// Compares the offers that can be paid byte for byte, and the others by why they cannot.
    pub fn has_same_offers(&self, other: &Self) -> bool {
        fn written(offer: &Offer) -> Result<&str, &Reason> {
            offer.payable.as_ref().map(|payable| payable.echo.accepted.get())
        }
        self.offers.iter().map(written).eq(other.offers.iter().map(written))
    }

    /// Reads the v2 header if there is one, else a v1 body.
    pub fn read(header: Option<&[u8]>, body: &[u8], networks: &Networks) -> Result<Self, ChallengeError> {
        let malformed =
            |error: &dyn ToString| ChallengeError::Malformed(sanitize::line(&error.to_string(), 200));
        let wire: Wire = match header {
            Some(header) => {
                let json = decode_header(header).ok_or_else(|| malformed(&"not base64"))?;
                serde_json::from_slice(&json).map_err(|error| malformed(&error))?
            }
            None => serde_json::from_slice(body).map_err(|_| ChallengeError::NotX402)?,
        };
        let version = match wire.x402_version {
            1 => Version::V1,
            2 => Version::V2,
            other => return Err(ChallengeError::Version(other)),
        };
        if !(1..=MAX_OFFERS).contains(&wire.accepts.len()) {
            return Err(ChallengeError::OfferCount(wire.accepts.len()));
        }
        let described = wire
            .resource
            .iter()
            .chain(&wire.accepts)
            .find_map(|raw| serde_json::from_str::<Described>(raw.get()).ok());
        let words = |text: &str| sanitize::name(text, 200);
        let mut transactions = 0;
        let offers = wire.accepts.into_iter().map(|accepted| {
            let echo = Echo {
                version,
                accepted,
                resource: wire.resource.clone(),
                extensions: wire.extensions.clone(),
            };
            let mut offer = Offer::read(echo, networks);
            if offer.payable.as_ref().is_ok_and(|payable| !matches!(payable.method, Method::Authorization)) {
                transactions += 1;
                if transactions > MAX_TRANSACTIONS {
                    offer.payable = Err(Code::InvalidOffer.because(
                        "This seller lists too many offers on Solana and Cardano for this one to be read.",
                    ));
                }
            }
            offer
        });
        Ok(Self {
            version: Some(version),
            description: described.and_then(|described| words(&described.description)),
            error: wire.error.as_str().and_then(words),
            offers: offers.collect(),
        })
    }
}
