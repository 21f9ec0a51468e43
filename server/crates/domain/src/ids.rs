//! Prefixed identifiers. They sort by creation time, so new rows land together in an index.

use std::{fmt, sync::Arc};

use alloy_primitives::hex;
use serde::{Deserialize, Deserializer, Serialize};

use crate::time::Timestamp;

/// The random part of an identifier.
pub type IdEntropy = [u8; 8];

macro_rules! id {
    ($name:ident, $prefix:literal) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(now: Timestamp, entropy: IdEntropy) -> Self {
                Self(format!("{}_{:012x}{}", $prefix, now.millis(), hex::encode(entropy)).into())
            }

            /// Sorts before every id made from then on.
            pub fn first_at(time: Timestamp) -> Self {
                Self::new(time, IdEntropy::default())
            }

            /// Sorts after every id.
            pub fn last() -> Self {
                Self(concat!($prefix, "_g").into())
            }

            pub fn is_well_formed(&self) -> bool {
                let digits = self.0.strip_prefix(concat!($prefix, "_"));
                digits.is_some_and(|digits| hex::decode(digits).is_ok_and(|bytes| bytes.len() == 14))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        /// Any text can be looked up: one that is no identifier finds nothing.
        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                let tidy = text.trim().chars().take(64);
                Self(
                    tidy.map(|c| if c.is_control() { '?' } else { c.to_ascii_lowercase() })
                        .collect::<String>()
                        .into(),
                )
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(String::deserialize(deserializer)?.as_str().into())
            }
        }

        crate::schema_as_text!($name);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

id!(AgentId, "agt");
id!(ClientId, "cli");
id!(ConnectionId, "con");
id!(DeviceId, "dev");
id!(EventId, "evt");
id!(HolderId, "hld");
id!(KeyId, "key");
id!(LeaseId, "lea");
id!(PassId, "pas");
id!(RequestId, "req");
id!(SaleId, "pi");
id!(SessionId, "ses");
id!(WalletId, "wal");

/// Nine random digits, so that another server's merchant is not taken for one of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MerchantId(pub u32);

impl MerchantId {
    pub fn new(entropy: [u8; 4]) -> Self {
        Self(100_000_000 + u32::from_le_bytes(entropy) % 900_000_000)
    }
}

impl fmt::Display for MerchantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
