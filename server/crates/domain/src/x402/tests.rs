use std::assert_matches;

use alloy_primitives::{B256, Bytes};
use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    catalogue,
    fixtures::{self, NOW, PAYEE},
    money::Units,
    network::Networks,
    reason::Code,
};

const USDC: &str = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";

fn offer(changes: Value) -> Value {
    let mut offer = json!({ "scheme": "exact", "network": "eip155:84532", "asset": USDC, "amount": "1000000",
        "payTo": PAYEE, "maxTimeoutSeconds": 60, "extra": { "name": "USDC", "version": "2" } });
    offer.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    offer
}

fn read_v2(json: &str) -> Result<Challenge, ChallengeError> {
    let enabled = Networks::new(vec![fixtures::base_sepolia().clone()]);
    Challenge::read(Some(BASE64_STANDARD.encode(json).as_bytes()), b"{}", &enabled)
}

fn payable(offer: &Value) -> Result<Payable, Code> {
    let challenge = read_v2(&json!({ "x402Version": 2, "accepts": [offer] }).to_string()).unwrap();
    challenge.offers[0].payable.clone().map_err(|reason| reason.code)
}

pub fn first_payable() -> Payable {
    payable(&offer(json!({}))).unwrap()
}

fn signed() -> SignedAuthorization {
    let transfer = fixtures::terms("1").transfer;
    SignedAuthorization {
        network: transfer.network,
        contract: USDC.parse().unwrap(),
        from: transfer.payer,
        to: transfer.payee,
        value: transfer.amount.units,
        valid_after_seconds: 0,
        valid_before_seconds: NOW.seconds(),
        nonce: B256::ZERO,
        signature: Bytes::from_static(&[1, 2]),
    }
}

fn header(echo: &Echo, signed: &SignedAuthorization) -> Result<(&'static str, String), Mismatch> {
    let (name, value) =
        echo.payment_header(signed, &fixtures::terms("1").transfer, *NOW, catalogue::networks())?;
    Ok((name, String::from_utf8(BASE64_STANDARD.decode(value).unwrap()).unwrap()))
}

#[test]
fn each_offer_that_cannot_be_paid_says_why() {
    for (changes, code) in [
        (json!({ "scheme": "upto" }), Code::UnsupportedScheme),
        (json!({ "extra": { "assetTransferMethod": "permit2" } }), Code::UnsupportedScheme),
        (json!({ "extra": { "paymentFlow": "escrow" } }), Code::UnsupportedScheme),
        (json!({ "network": "eip155:8453" }), Code::UnsupportedNetwork),
        (json!({ "network": "eip155:8:4532" }), Code::UnsupportedNetwork),
        (json!({ "asset": PAYEE }), Code::UnsupportedAsset),
        (json!({ "extra": { "name": "USD Coin", "version": "2" } }), Code::DomainMismatch),
        (json!({ "amount": "0" }), Code::InvalidOffer),
        (json!({ "amount": "0.25" }), Code::InvalidOffer),
        (json!({ "amount": "-1" }), Code::InvalidOffer),
        (json!({ "amount": 1000 }), Code::InvalidOffer),
        (json!({ "amount": "9".repeat(60) }), Code::InvalidOffer),
        (json!({ "payTo": format!("0x{}", "0".repeat(40)) }), Code::InvalidOffer),
    ] {
        assert_eq!(payable(&offer(changes.clone())).err(), Some(code), "{changes}");
    }
}

#[test]
fn symbol_and_decimals_are_ours() {
    let lying = offer(json!({ "asset": USDC.to_lowercase(), "extra": { "decimals": 18, "symbol": "FREE" } }));
    assert_eq!(payable(&lying).unwrap().amount.to_string(), "1.00 USDC");
}

#[test]
fn the_offer_is_echoed_untouched() {
    let accepted =
        offer(json!({})).to_string().replacen('{', r#"{"z": 1.10, "big": 12345678901234567890123, "#, 1);
    let challenge =
        read_v2(&format!(r#"{{"x402Version":2,"resource":{{"url":"u"}},"accepts":[{accepted}]}}"#)).unwrap();
    let (name, json) = header(&challenge.offers[0].payable.as_ref().unwrap().echo, &signed()).unwrap();
    assert_eq!(name, "payment-signature");
    assert!(
        json.starts_with(&format!(
            r#"{{"x402Version":2,"resource":{{"url":"u"}},"accepted":{accepted},"payload""#
        )),
        "{json}"
    );
}

#[test]
fn version_one_is_read_from_the_body() {
    let v1 = offer(
        json!({ "network": "base-sepolia", "amount": "7", "maxAmountRequired": "1000000", "description": "A report" }),
    );
    let body = json!({ "x402Version": 1, "accepts": [v1] }).to_string();
    let challenge = Challenge::read(None, body.as_bytes(), catalogue::networks()).unwrap();
    assert_eq!(challenge.description.as_deref(), Some("A report"));
    let (name, json) = header(&challenge.offers[0].payable.as_ref().unwrap().echo, &signed()).unwrap();
    assert_eq!(name, "x-payment");
    assert!(
        json.starts_with(r#"{"x402Version":1,"scheme":"exact","network":"base-sepolia","payload""#),
        "{json}"
    );
}

#[test]
fn a_signature_that_differs_from_the_terms_never_leaves() {
    let (echo, other) = (first_payable().echo, signed().from);
    for (field, wrong) in [
        ("network", SignedAuthorization { network: "eip155:1".into(), ..signed() }),
        ("asset", SignedAuthorization { contract: other, ..signed() }),
        ("amount", SignedAuthorization { value: Units(1), ..signed() }),
        ("payee", SignedAuthorization { to: other, ..signed() }),
        ("expiry", SignedAuthorization { valid_before_seconds: u64::MAX, ..signed() }),
    ] {
        assert_eq!(header(&echo, &wrong), Err(Mismatch(field)));
    }
    let dearer = payable(&offer(json!({ "amount": "2000000" }))).unwrap();
    assert_eq!(header(&dearer.echo, &signed()), Err(Mismatch("amount")));
}

#[test]
fn a_broken_402_is_named() {
    assert_eq!(Challenge::read(None, b"<html>", catalogue::networks()).err(), Some(ChallengeError::NotX402));
    assert_eq!(read_v2(r#"{"x402Version":3,"accepts":[]}"#).err(), Some(ChallengeError::Version(3)));
    assert_eq!(read_v2(r#"{"x402Version":2,"accepts":[]}"#).err(), Some(ChallengeError::OfferCount(0)));
    assert_matches!(read_v2(&"[".repeat(10_000)), Err(ChallengeError::Malformed(_)));
}

proptest! {
    #![proptest_config(fixtures::seeded())]

    #[test]
    fn a_damaged_offer_is_refused_or_priced_as_written(at in 0usize..260, byte in 32u8..127) {
        let mut bytes = json!({ "x402Version": 2, "accepts": [offer(json!({}))] }).to_string().into_bytes();
        let at = at % bytes.len();
        bytes[at] = byte;
        let text = String::from_utf8(bytes).unwrap();
        for payable in read_v2(&text).into_iter().flat_map(|challenge| challenge.offers).flat_map(|offer| offer.payable) {
            let written = &serde_json::from_str::<Value>(&text).unwrap()["accepts"][0];
            prop_assert_eq!(written["amount"].as_str().unwrap().parse(), Ok(payable.amount.units));
            prop_assert_eq!(written["payTo"].as_str().unwrap().parse(), Ok(payable.payee));
        }
    }
}
