//! The chain as Blockfrost shows it. The wallet holds only ADA.

use std::collections::BTreeMap;

use pallas_crypto::hash::Hasher;
use pallas_primitives::{
    Fragment,
    conway::{TransactionOutput, Tx, Value as Amount},
};
use serde_json::{Value, json};

use super::{State, Transaction};

pub const PAYEE: &str = "addr_test1vz2fxv2umyhttkxyxp8x0dlpdt3k6cwng5pxj3jhsydzerspjrlsz";
const SLOT_ZERO_SECOND: u64 = 1_655_683_200;

pub fn decode(raw: &[u8]) -> Transaction {
    let body = Tx::decode_fragment(raw).unwrap().transaction_body;
    let id = Hasher::<256>::hash(body.raw_cbor()).to_string();
    let mut outputs = body.outputs.iter().enumerate().map(|(index, output)| match output {
        TransactionOutput::PostAlonzo(output) if let Amount::Coin(lovelace) = output.value => {
            (format!("{id}#{index}"), lovelace)
        }
        _ => panic!("an output holds more than ADA"),
    });
    Transaction {
        units: outputs.next().unwrap().1,
        change: outputs.collect(),
        last_chance: SLOT_ZERO_SECOND + body.ttl.unwrap() - 1,
        inputs: body.inputs.iter().map(|input| format!("{}#{}", input.transaction_id, input.index)).collect(),
        ids: vec![id],
    }
}

impl State {
    fn outputs(&self, through: usize) -> impl Iterator<Item = (String, u64)> {
        let opening = (0..3).map(|index| (format!("{:064}#{index}", 0), 100_000_000));
        opening.chain(self.landed(through).flat_map(|(_, landed)| landed.change.clone()))
    }

    fn spender(&self, reference: &String, through: usize) -> Option<&String> {
        self.landed(through)
            .find(|(_, landed)| landed.inputs.contains(reference))
            .map(|(_, landed)| &landed.ids[0])
    }

    pub(super) fn unspent(&self, through: usize) -> BTreeMap<String, u64> {
        self.outputs(through).filter(|(reference, _)| self.spender(reference, through).is_none()).collect()
    }

    pub(super) fn get(&self, path: &str) -> Option<Value> {
        let head = self.head() - self.lag;
        let hash = |height: usize| format!("{:064x}", self.blocks[height].serial);
        let listed = |(reference, lovelace): (String, u64)| {
            let (transaction, index) = reference.split_once('#').unwrap();
            json!({ "tx_hash": transaction, "output_index": index.parse::<u64>().unwrap(), "address": self.owner,
                "amount": [{ "unit": "lovelace", "quantity": lovelace.to_string() }], "consumed_by_tx": self.spender(&reference, head) })
        };
        match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            ["genesis"] => Some(json!({ "network_magic": 1 })),
            ["blocks", which] => Some(which.parse().unwrap_or(head)).filter(|height| *height <= head)
                .map(|height| json!({ "height": height, "hash": hash(height), "time": self.blocks[height].second })),
            ["epochs", ..] => Some(json!({ "min_fee_a": 44, "min_fee_b": 155_381, "coins_per_utxo_size": "4310",
                "price_mem": 0, "price_step": 0, "collateral_percent": 150, "cost_models_raw": {} })),
            ["addresses", ..] => Some(self.unspent(head).into_iter().map(listed).collect()),
            ["txs", id] => self.landed(head).find(|(_, landed)| landed.ids[0] == id && !self.has_lost_history)
                .map(|(height, _)| json!({ "block": hash(height), "block_height": height, "valid_contract": true })),
            ["txs", id, "utxos"] => {
                let outputs: Vec<_> = self.outputs(head).filter(|(reference, _)| reference.starts_with(id)).map(listed).collect();
                (!outputs.is_empty()).then(|| json!({ "outputs": outputs }))
            }
            _ => panic!("{path} is not served"),
        }
    }
}
