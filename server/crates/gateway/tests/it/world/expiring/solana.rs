//! The chain as Solana's JSON-RPC shows it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{State, Transaction};

pub const PAYEE: &str = "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk";
pub const FEE_PAYER: &str = "CCTPV2vPZJS2u2BBsUoscuikbYjnpFmbFsvVuJdgUMQe";
/// A blockhash here is this, and then the last height at which it is good.
const BLOCKHASH_START: [u8; 24] = [0xbb; 24];

pub fn decode(raw: &[u8]) -> Transaction {
    let (signatures, message) = raw[1..].split_at(64 * usize::from(raw[0]));
    let number = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().unwrap());
    let own = bs58::encode(signatures.last_chunk::<64>().unwrap()).into_string();
    // TransferChecked: ten bytes, of which the first is 12 and the last is the token's decimals.
    let transfer = message.windows(11).rfind(|data| data.starts_with(&[10, 12]) && data[10] == 6).unwrap();
    let blockhash = message.windows(32).find(|bytes| bytes.starts_with(&BLOCKHASH_START)).unwrap();
    Transaction {
        ids: (raw[0] == 2).then(|| format!("sponsor{own}")).into_iter().chain([own]).collect(),
        units: number(&transfer[2..10]),
        last_chance: number(&blockhash[24..]),
        inputs: Vec::new(),
        change: Vec::new(),
    }
}

impl State {
    pub(super) fn rpc(&mut self, method: &str, params: &Value) -> Value {
        let (head, first) = (self.head() - self.lag, params[0].as_str().unwrap_or_default());
        let finalized = head - self.finality();
        if params[1]["minContextSlot"].as_u64().is_some_and(|least| least > finalized as u64) {
            return json!({ "error": { "message": "Minimum context slot has not been reached" } });
        }
        let history = || self.landed(finalized).filter(|_| !self.has_lost_history);
        let result = match method {
            "getGenesisHash" => json!("EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"),
            "getEpochInfo" => json!({ "absoluteSlot": finalized, "blockHeight": finalized }),
            "getBlockTime" => json!(self.blocks[params[0].as_u64().unwrap() as usize].second),
            "getFirstAvailableBlock" => json!(if self.has_lost_history { finalized } else { 0 }),
            "getLatestBlockhash" => {
                let last = head as u64 + 150;
                let blockhash = bs58::encode([&BLOCKHASH_START[..], &last.to_le_bytes()].concat()).into_string();
                json!({ "value": { "blockhash": blockhash, "lastValidBlockHeight": last } })
            }
            "getAccountInfo" => {
                let is_wallet = first == PAYEE || first.parse().ok() == self.owner;
                let program = if is_wallet { "11111111111111111111111111111111" } else { "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA" };
                let tokens = 1_000_000_000 - self.landed(finalized).map(|(_, landed)| landed.units).sum::<u64>();
                json!({ "value": { "lamports": 1_000_000_000, "owner": program, "data": [BASE64_STANDARD.encode(tokens.to_le_bytes()), "base64"] } })
            }
            "simulateTransaction" => json!({ "value": { "err": null } }),
            "getSignaturesForAddress" => history().rev().map(|(slot, landed)| json!({ "slot": slot, "signature": landed.ids[0] })).collect(),
            "getTransaction" => json!(history().find(|(_, landed)| landed.ids[0] == first).map(|(slot, landed)| {
                json!({ "slot": slot, "meta": { "err": null, "fee": 10_000 }, "transaction": { "signatures": landed.ids } })
            })),
            "sendTransaction" => json!(self.receive(&BASE64_STANDARD.decode(first).unwrap()).ids[0]),
            _ => panic!("{method} is not served"),
        };
        json!({ "result": result })
    }
}
