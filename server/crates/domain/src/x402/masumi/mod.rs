//! The `masumi` transfer method: a seller's signed terms for a payment into escrow.
//!
//! No script runs when money is locked, so whatever is not checked here could lose it.

mod commitment;
mod signature;
#[cfg(test)]
mod tests;

use std::time::Duration;

use alloy_primitives::{B256, hex};
pub use commitment::Unechoed;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    address::{Address, Shelley},
    escrow::{EscrowTerms, REGISTRY_POLICY},
    network::Network,
    sha256,
    time::{DAY, HOUR, MINUTE, Timestamp},
};

/// A seller could otherwise tie the money up for as long as it liked.
const LONGEST_LOCK: Duration = DAY.saturating_mul(30);
/// Less would leave no time for a block.
const LEAST_TO_PAY: Duration = Duration::from_secs(10);
const MAX_COSE_BYTES: usize = 512;

/// The rest of a sentence about the seller's offer.
type Fault = &'static str;

/// All that goes into an escrow's datum from the seller, checked.
#[derive(Clone, Debug)]
pub struct Lock {
    pub terms: EscrowTerms,
    pub seller: Shelley,
    pub reference_key: Vec<u8>,
    pub reference_signature: Vec<u8>,
    pub seller_nonce: Vec<u8>,
    pub buyer_nonce: Vec<u8>,
    pub agent: Vec<u8>,
    /// To pay, to submit a result, to dispute it, and before arbitrators can act.
    pub deadlines: [Timestamp; 4],
    /// Parts of the job that the buyer must check against its own request.
    pub unechoed: Vec<Unechoed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Extra {
    input_commitment: Value,
    terms: Map<String, Value>,
    reference_key: String,
    reference_signature: String,
    blockchain_identifier: String,
    #[serde(default)]
    are_fees_sponsored: bool,
    // Known, and of no concern to the buyer: the pinned address already fixes the deployment.
    #[serde(rename = "assetTransferMethod")]
    _method: Value,
    #[serde(rename = "confirmationPolicy")]
    _confirmations: Option<Value>,
    #[serde(rename = "deployment")]
    _deployment: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Terms {
    version: String,
    payment_type: String,
    seller_address: Address,
    seller_return_address: Option<Address>,
    seller_nonce: String,
    buyer_nonce: String,
    agent_identifier: Option<String>,
    input_hash: String,
    pay_by_time: String,
    submit_result_time: String,
    unlock_time: String,
    external_dispute_unlock_time: String,
}

fn require(holds: bool, fault: Fault) -> Result<(), Fault> {
    holds.then_some(()).ok_or(fault)
}

/// Only in lower case, since the text itself goes into digests and identifiers.
fn bytes(text: &str) -> Result<Vec<u8>, Fault> {
    hex::decode(text)
        .ok()
        .filter(|bytes| hex::encode(bytes) == text)
        .ok_or("has a field that is not lower-case hexadecimal")
}

/// SHA-256 of a label and the RFC 8785 form of `value`.
fn digest(label: &str, value: &impl serde::Serialize) -> Result<B256, Fault> {
    Ok(sha256(format!(
        "{label}{}",
        serde_jcs::to_string(value).map_err(|_| "has JSON with no canonical form")?
    )))
}

/// What Masumi's tools find a payment by.
pub(super) fn identifier([seller_nonce, agent, buyer_nonce, signature, key, contract]: [&str; 6]) -> String {
    hex::encode(lz_str::compress_to_uint8_array(&format!(
        "{seller_nonce}{agent}.{buyer_nonce}.{signature}.{key}.{contract}"
    )))
}

fn signed_digest(offer: &Value, terms: &Map<String, Value>) -> Result<B256, Fault> {
    let mut signed = terms.clone();
    for (name, source) in [
        ("scheme", "/scheme"),
        ("assetTransferMethod", "/extra/assetTransferMethod"),
        ("network", "/network"),
        ("contractAddress", "/payTo"),
        ("amount", "/amount"),
        ("asset", "/asset"),
        ("maxTimeoutSeconds", "/maxTimeoutSeconds"),
    ] {
        signed.insert(
            name.into(),
            offer.pointer(source).ok_or("lacks a field that the seller must sign")?.clone(),
        );
    }
    digest("masumi:x402:terms:v1\n", &signed)
}

impl Terms {
    fn deadlines(&self) -> Result<[Timestamp; 4], Fault> {
        let read = |text: &String| {
            text.parse().ok().map(Timestamp::from_millis).filter(|time| time.millis().to_string() == *text)
        };
        let times = [
            &self.pay_by_time,
            &self.submit_result_time,
            &self.unlock_time,
            &self.external_dispute_unlock_time,
        ]
        .map(read);
        let [Some(pay), Some(result), Some(unlock), Some(arbitration)] = times else {
            return Err("has a deadline that is not a time in milliseconds");
        };
        let is_spaced = pay + MINUTE * 5 <= result
            && result + MINUTE * 15 <= unlock
            && unlock + MINUTE * 15 <= arbitration;
        require(is_spaced, "has deadlines that are out of order or too close together")
            .map(|()| [pay, result, unlock, arbitration])
    }
}

impl Lock {
    /// `offer` is the whole entry of `accepts`, whose `payTo` the caller has found to be `contract`.
    pub(super) fn read(offer: &Value, network: &Network, contract: Address) -> Result<Self, Fault> {
        let malformed = |_| "has escrow terms with a missing, unknown or malformed field";
        let extra = Extra::deserialize(offer.get("extra").unwrap_or(&Value::Null)).map_err(malformed)?;
        let terms = Terms::deserialize(&extra.terms).map_err(malformed)?;
        require(
            (terms.version.as_str(), terms.payment_type.as_str()) == ("1", "Web3CardanoV2")
                && !extra.are_fees_sponsored,
            "is not for version 2 of Masumi's escrow",
        )?;

        let is_key_here = |address: Address| network.has(address) && !address.is_script();
        require(
            is_key_here(terms.seller_address) && terms.seller_return_address.is_none_or(is_key_here),
            "names a seller that is not a key on this network",
        )?;
        let seller = terms.seller_address.cardano().ok_or("names no seller")?;
        let agent = terms.agent_identifier.clone().unwrap_or_default();
        require(
            agent.is_empty() || (agent.starts_with(REGISTRY_POLICY) && agent.len() <= 120),
            "claims an agent that is not under the registry's policy",
        )?;

        let (seller_nonce, buyer_nonce) = (bytes(&terms.seller_nonce)?, bytes(&terms.buyer_nonce)?);
        require(
            seller_nonce.len() == 32 && matches!(buyer_nonce.len(), 0 | 7..=13),
            "has a nonce of the wrong length",
        )?;
        let (reference_key, reference_signature) =
            (bytes(&extra.reference_key)?, bytes(&extra.reference_signature)?);
        require(
            reference_key.len().max(reference_signature.len()) <= MAX_COSE_BYTES,
            "has an oversized key or signature",
        )?;
        signature::verify(&reference_key, &reference_signature, seller, signed_digest(offer, &extra.terms)?)
            .ok_or("has escrow terms that its seller did not sign")?;
        let named = identifier([
            &terms.seller_nonce,
            &agent,
            &terms.buyer_nonce,
            &extra.reference_signature,
            &extra.reference_key,
            &contract.to_string(),
        ]);
        require(
            named == extra.blockchain_identifier,
            "has a blockchainIdentifier that does not match its terms",
        )?;

        let job = commitment::read(&extra.input_commitment)?;
        require(
            hex::encode(job.input_hash) == terms.input_hash,
            "has terms that were signed for another job",
        )?;
        let deadlines @ [pay, result, unlock, _] = terms.deadlines()?;
        let minutes = |deadline: Timestamp| (deadline.since(pay).as_secs() + 30) / 60;
        Ok(Self {
            agent: bytes(&agent)?,
            terms: EscrowTerms {
                contract,
                payout: terms.seller_return_address,
                agent: Some(agent).filter(|agent| !agent.is_empty()),
                input_hash: job.input_hash,
                job: job.echoed,
                result_minutes: minutes(result),
                dispute_minutes: minutes(unlock),
            },
            seller,
            reference_key,
            reference_signature,
            seller_nonce,
            buyer_nonce,
            deadlines,
            unechoed: job.unechoed,
        })
    }

    /// What depends on the time and on who is buying.
    pub fn check_for(&self, buyer: Address, now: Timestamp) -> Result<(), Fault> {
        let [pay, .., arbitration] = self.deadlines;
        require(now + LEAST_TO_PAY <= pay, "must be paid by a time that has passed")?;
        // The holder is shown the other deadlines as counted from this one.
        require(pay <= now + HOUR, "has deadlines that start over an hour from now")?;
        require(arbitration <= now + LONGEST_LOCK, "could keep the money locked for over 30 days")?;
        require(
            self.terms.payout.unwrap_or(Address::Cardano(self.seller)) != buyer,
            "pays out to the buyer's own address",
        )
    }
}
