//! Purser's rules as plain data and pure functions. Nothing here does I/O or reads a clock.

pub mod address;
pub mod audit;
pub mod budget;
pub mod catalogue;
pub mod decimal;
pub mod escrow;
pub mod exchanges;
pub mod gas;
pub mod ids;
pub mod intent;
pub mod lookalike;
pub mod money;
pub mod network;
pub mod news;
pub mod policy;
pub mod price;
pub mod reason;
pub mod request;
pub mod route;
pub mod sale;
pub mod sanitize;
pub mod terms;
pub mod time;
pub mod user_code;
pub mod x402;

#[cfg(test)]
mod fixtures;

pub use alloy_primitives::{B256, Bytes};

pub fn sha256(bytes: impl AsRef<[u8]>) -> B256 {
    B256::new(<sha2::Sha256 as sha2::Digest>::digest(bytes).into())
}

/// Stores a type as the text that `Display` writes and `FromStr` reads.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        $crate::schema_as_text!($type);

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

macro_rules! schema_as_text {
    ($type:ty) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}
pub(crate) use schema_as_text;
