//! What a request asks for: the part that a policy judges and a holder approves.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    ids::WalletId,
    money::{Amount, Micros},
    network::{NetworkId, Realm},
    policy::{Protocol, Site},
};

/// What the money is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Purpose {
    X402 {
        method: String,
        url: String,
        site: Site,
        /// Covers the whole call. It is keyed, because headers and body may hold secrets.
        call_digest: B256,
    },
}

impl Purpose {
    pub fn protocol(&self) -> Protocol {
        match self {
            Self::X402 { .. } => Protocol::X402,
        }
    }

    pub fn site(&self) -> Option<&Site> {
        match self {
            Self::X402 { site, .. } => Some(site),
        }
    }

    /// Equal for identical purchases, whatever key they were made under.
    pub fn fingerprint(&self) -> B256 {
        match self {
            Self::X402 { call_digest, .. } => *call_digest,
        }
    }
}

/// One movement of one asset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transfer {
    pub wallet: WalletId,
    pub network: NetworkId,
    pub realm: Realm,
    pub payer: Address,
    pub payee: Address,
    pub amount: Amount,
}

impl Transfer {
    /// Whether an approval of `approved` covers this: everything the same, and the price no higher.
    pub fn is_within(&self, approved: &Self) -> bool {
        self.amount.units <= approved.amount.units
            && *approved == Self { amount: self.amount.with_units(approved.amount.units), ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub transfer: Transfer,
    /// In the account currency. Without a price there is none, and the request is refused.
    pub value: Option<Micros>,
}
