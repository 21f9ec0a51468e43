//! x402 messages from strangers: a seller's offers, and a payment handed to the facilitator.
#![no_main]

use purser_domain::{catalogue, x402};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let networks = catalogue::networks();
    let challenges = [None, Some(bytes)].map(|header| x402::Challenge::read(header, bytes, networks));
    for offer in challenges.iter().flatten().flat_map(|challenge| &challenge.offers) {
        assert!(offer.payable.iter().all(|payable| payable.amount.units.0 > 0));
    }
    if let Ok(json) = serde_json::from_slice::<serde_json::Value>(bytes) {
        for network in networks.evm() {
            drop(x402::read_payment(&json, &json["accepted"], network));
        }
    }
});
