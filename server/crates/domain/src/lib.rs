//! Purser's rules as plain data and pure functions. Nothing here does I/O or reads a clock.

pub mod address;
pub mod audit;
pub mod budget;
pub mod catalogue;
pub mod decimal;
pub mod gas;
pub mod ids;
pub mod intent;
pub mod money;
pub mod network;
pub mod policy;
pub mod price;
pub mod reason;
pub mod request;
pub mod sanitize;
pub mod terms;
pub mod time;
pub mod user_code;
pub mod x402;

#[cfg(test)]
mod fixtures;

pub use alloy_primitives::{B256, Bytes};

/// Stores a type as the text that `Display` writes and `FromStr` reads.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
