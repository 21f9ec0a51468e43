//! The payment header, written only once the signature is shown to match the terms.

use std::collections::BTreeMap;

use alloy_primitives::{B256, Bytes, keccak256};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Offer, Version};
use crate::{
    address::Address,
    money::Units,
    network::{NetworkId, Networks},
    request::Expiring,
    terms::Transfer,
    time::Timestamp,
};

/// The parts of a 402 that go back to the seller, byte for byte: it compares them with its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Echo {
    pub(super) version: Version,
    pub(super) accepted: Box<RawValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) resource: Option<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) extensions: Option<Box<RawValue>>,
}

/// An EIP-3009 signature, with the values that the signer really put under it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SignedAuthorization {
    pub network: NetworkId,
    pub contract: Address,
    pub from: Address,
    pub to: Address,
    pub value: Units,
    pub valid_after_seconds: u64,
    pub valid_before_seconds: u64,
    pub nonce: B256,
    pub signature: Bytes,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the signed payment differs from its terms in its {0}")]
pub struct Mismatch(pub &'static str);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Authorization {
    from: Address,
    to: Address,
    value: Units,
    valid_after: &'static str,
    valid_before: String,
    nonce: B256,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Payload<'a> {
    Authorization {
        signature: &'a Bytes,
        authorization: Authorization,
    },
    Transaction {
        transaction: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        nonce: Option<&'a str>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Terms<'a> {
    V1 {
        scheme: &'a str,
        network: &'a str,
    },
    V2 {
        #[serde(skip_serializing_if = "Option::is_none")]
        resource: Option<&'a RawValue>,
        accepted: &'a RawValue,
        #[serde(skip_serializing_if = "Option::is_none")]
        extensions: Option<&'a RawValue>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Payment<'a> {
    x402_version: u8,
    #[serde(flatten)]
    terms: Terms<'a>,
    payload: Payload<'a>,
}

impl Echo {
    /// The extensions with a `payment-identifier` filled in, if the seller offers that. It is the same on every retry.
    fn with_identifier(&self, nonce: B256) -> Option<Box<RawValue>> {
        type Fields = BTreeMap<String, Box<RawValue>>;
        let fields = |raw: &RawValue| serde_json::from_str::<Fields>(raw.get()).ok();
        let mut extensions = fields(self.extensions.as_deref()?)?;
        let slot = extensions.get_mut("payment-identifier")?;
        let mut extension = fields(slot)?;
        let mut info = extension.get("info").map_or(Some(Fields::new()), |info| fields(info))?;
        info.insert("id".into(), to_raw_value(&format!("pay_{:x}", keccak256(nonce))).ok()?);
        extension.insert("info".into(), to_raw_value(&info).ok()?);
        *slot = to_raw_value(&extension).ok()?;
        to_raw_value(&extensions).ok()
    }

    /// The header's name and value. Both the offer echoed and the signature must be exactly `transfer`.
    pub fn payment_header(
        &self,
        signed: &SignedAuthorization,
        transfer: &Transfer,
        valid_before: Timestamp,
        networks: &Networks,
    ) -> Result<(&'static str, String), Mismatch> {
        let offer = Offer::read(self.clone(), networks);
        let offered = offer.payable.as_ref().map_err(|_| Mismatch("scheme"))?;
        let asset =
            networks.get(&transfer.network).and_then(|network| network.asset(&transfer.amount.symbol));
        let agreements = [
            ("network", signed.network == transfer.network && offered.network == transfer.network),
            (
                "asset",
                asset
                    .and_then(|asset| asset.token.as_ref())
                    .is_some_and(|token| token.contract == signed.contract),
            ),
            ("amount", signed.value == transfer.amount.units && offered.amount == transfer.amount),
            ("payer", signed.from == transfer.payer),
            ("payee", signed.to == transfer.payee && offered.payee == transfer.payee),
            ("expiry", signed.valid_before_seconds == valid_before.seconds()),
        ];
        if let Some((field, _)) = agreements.into_iter().find(|(_, agrees)| !agrees) {
            return Err(Mismatch(field));
        }

        let authorization = Authorization {
            from: signed.from,
            to: signed.to,
            value: signed.value,
            // Zero, so that a clock running ahead of the chain cannot make it "not yet valid".
            valid_after: "0",
            valid_before: signed.valid_before_seconds.to_string(),
            nonce: signed.nonce,
        };
        self.header(
            &offer,
            signed.nonce,
            Payload::Authorization { signature: &signed.signature, authorization },
        )
    }

    /// As [`Self::payment_header`], for a transaction that was compared with `transfer` when it was signed.
    pub fn transaction_header(
        &self,
        signed: &Expiring,
        transfer: &Transfer,
        networks: &Networks,
    ) -> Result<(&'static str, String), Mismatch> {
        let offer = Offer::read(self.clone(), networks);
        let offered = offer.payable.as_ref().map_err(|_| Mismatch("scheme"))?;
        let escrow = offered.lock().map(|lock| &lock.terms);
        if (&offered.network, &offered.amount, offered.payee, escrow)
            != (&transfer.network, &transfer.amount, transfer.payee, transfer.escrow.as_deref())
        {
            return Err(Mismatch("offer"));
        }
        let nonce = transfer.payer.cardano().and(signed.claims.first()).map(String::as_str);
        self.header(
            &offer,
            keccak256(&signed.id),
            Payload::Transaction { transaction: BASE64_STANDARD.encode(&signed.raw), nonce },
        )
    }

    fn header(
        &self,
        offer: &Offer,
        claim: B256,
        payload: Payload<'_>,
    ) -> Result<(&'static str, String), Mismatch> {
        let identified = self.with_identifier(claim);
        let terms = match self.version {
            Version::V1 => Terms::V1 { scheme: &offer.scheme, network: &offer.network },
            Version::V2 => Terms::V2 {
                resource: self.resource.as_deref(),
                accepted: &self.accepted,
                extensions: identified.as_deref().or(self.extensions.as_deref()),
            },
        };
        let json = serde_json::to_vec(&Payment { x402_version: self.version.number(), terms, payload });
        Ok((self.version.payment_header(), BASE64_STANDARD.encode(json.map_err(|_| Mismatch("encoding"))?)))
    }
}
