//! What a seller's middleware sends a facilitator, checked against our own catalogue.

use alloy_primitives::{B256, Bytes};
use serde::Deserialize;
use serde_json::Value;

use super::{Echo, Offer, SignedAuthorization, Version};
use crate::{
    address::Address,
    money::{Amount, Units},
    network::{Network, Networks},
    reason::Code,
    time::{HOUR, Timestamp},
};

/// Facilitators leave this long for a transaction to reach a block.
pub const SETTLEMENT_SECONDS: u64 = 6;

/// With the reason code that the reference facilitator gives, where it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid(pub &'static str, pub String);

impl Invalid {
    pub fn new(code: &'static str, message: &str) -> Self {
        Self(code, message.to_owned())
    }
}

#[derive(Deserialize)]
struct Payload {
    signature: Bytes,
    authorization: Fields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    from: Address,
    to: Address,
    value: Units,
    valid_after: Units,
    valid_before: Units,
    nonce: B256,
}

/// Checks all that needs neither the chain nor the signature.
pub fn read_payment(
    payment: &Value,
    requirements: &Value,
    network: &Network,
) -> Result<(SignedAuthorization, Amount), Invalid> {
    let version = match payment.get("x402Version").and_then(Value::as_u64) {
        Some(1) => Version::V1,
        Some(2) => Version::V2,
        _ => return Err(Invalid::new("invalid_x402_version", "x402Version must be 1 or 2.")),
    };
    let malformed =
        |error: serde_json::Error| Invalid("invalid_payload", format!("The payment is malformed: {error}."));
    let accepted = serde_json::value::to_raw_value(requirements).map_err(malformed)?;
    let echo = Echo { version, accepted, resource: None, extensions: None };
    let offer = Offer::read(echo, &Networks::new(vec![network.clone()])).payable.map_err(|reason| {
        match reason.code {
            Code::UnsupportedNetwork => Invalid(
                "invalid_network",
                format!("This merchant is paid on {} ({}).", network.name, network.id),
            ),
            Code::UnsupportedScheme => Invalid("unsupported_scheme", reason.message),
            Code::DomainMismatch => Invalid("invalid_exact_evm_token_name_mismatch", reason.message),
            _ => Invalid("invalid_payment_requirements", reason.message),
        }
    })?;
    let Payload { signature, authorization: signed } =
        Payload::deserialize(payment.get("payload").unwrap_or(&Value::Null)).map_err(malformed)?;

    let seconds = |time: Units| u64::try_from(time.0).unwrap_or(u64::MAX);
    let (valid_after_seconds, valid_before_seconds) =
        (seconds(signed.valid_after), seconds(signed.valid_before));
    let is_enough =
        signed.value == offer.amount.units || (version == Version::V1 && signed.value > offer.amount.units);
    if offer.payee != signed.to {
        return Err(recipient_mismatch());
    }
    if !is_enough {
        return Err(Invalid::new(
            "invalid_exact_evm_payload_authorization_value_mismatch",
            "The authorization is not for the amount required.",
        ));
    }
    let token = network.asset(&offer.amount.symbol).and_then(|asset| asset.token.as_ref());
    let authorization = SignedAuthorization {
        network: network.id.clone(),
        contract: token
            .ok_or_else(|| Invalid::new("invalid_payment_requirements", "The asset is not a token."))?
            .contract,
        from: signed.from,
        to: signed.to,
        value: signed.value,
        valid_after_seconds,
        valid_before_seconds,
        nonce: signed.nonce,
        signature,
    };
    Ok((authorization, offer.amount.with_units(signed.value)))
}

fn recipient_mismatch() -> Invalid {
    Invalid::new(
        "invalid_exact_evm_recipient_mismatch",
        "Only payments to this merchant's payout address are settled.",
    )
}

/// What must hold to begin settling. A payment that has begun is answered for even once these no longer do.
pub fn check_new_payment(
    signed: &SignedAuthorization,
    payout: Address,
    now: Timestamp,
) -> Result<(), Invalid> {
    if signed.to != payout {
        Err(recipient_mismatch())
    } else if signed.valid_after_seconds > now.seconds() {
        Err(Invalid::new(
            "invalid_exact_evm_payload_authorization_valid_after",
            "The authorization is not valid yet.",
        ))
    } else if !(now.seconds() + SETTLEMENT_SECONDS..=(now + HOUR * 25).seconds())
        .contains(&signed.valid_before_seconds)
    {
        Err(Invalid::new(
            "invalid_exact_evm_payload_authorization_valid_before",
            "The authorization must expire in from 6 seconds to 25 hours.",
        ))
    } else {
        Ok(())
    }
}
