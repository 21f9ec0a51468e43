//! Ethereum JSON-RPC over the sandbox's chain: what the gateway, a wallet library and a facilitator use.

use std::sync::Arc;

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, Bloom, Bytes, TxKind, U64, keccak256},
    rpc::types::{Filter, Log, TransactionRequest},
};
use anyhow::{Context, bail};
use axum::{Json, Router, extract::State, routing::post};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    CHAIN_ID, Chain, GAS_LIMIT, Ledger,
    ledger::{Block, Mined, Reverted},
};

#[derive(Debug, thiserror::Error)]
#[error("the sandbox's chain has no such method")]
struct UnknownMethod;

pub fn rpc_router(chain: Arc<Chain>) -> Router {
    let serve = async |State(chain): State<Arc<Chain>>, Json(body): Json<Value>| {
        Json(match &body {
            Value::Array(batch) => batch.iter().map(|request| answer(&chain, request)).collect(),
            request => answer(&chain, request),
        })
    };
    Router::new().route("/", post(serve)).with_state(chain)
}

fn answer(chain: &Chain, request: &Value) -> Value {
    let (id, method) = (request.get("id"), request.get("method").and_then(Value::as_str).unwrap_or_default());
    let error = match dispatch(chain, method, Params(request.get("params"))) {
        Ok(result) => return json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(error) => error,
    };
    let (code, data) = match error.downcast_ref::<Reverted>() {
        Some(Reverted(data)) => (3, Some(data)),
        None if error.is::<UnknownMethod>() => (-32601, None),
        None => (-32000, None),
    };
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("{error:#}"), "data": data } })
}

#[derive(Clone, Copy)]
struct Params<'a>(Option<&'a Value>);

impl Params<'_> {
    fn get<T: DeserializeOwned>(self, index: usize) -> anyhow::Result<T> {
        let value = self.0.and_then(|params| params.get(index)).unwrap_or(&Value::Null);
        T::deserialize(value).with_context(|| format!("parameter {index} is not valid"))
    }

    fn block(self, index: usize, ledger: &Ledger) -> anyhow::Result<u64> {
        let number = height(self.get(index)?, ledger);
        ledger.block(number).map(|block| block.number).context("that block does not exist yet")
    }
}

/// Every tag but `earliest` means the head, since each block is final at once.
fn height(tag: Option<BlockNumberOrTag>, ledger: &Ledger) -> u64 {
    match tag {
        Some(BlockNumberOrTag::Number(number)) => number,
        Some(BlockNumberOrTag::Earliest) => 0,
        _ => ledger.head().number,
    }
}

fn dispatch(chain: &Chain, method: &str, params: Params) -> anyhow::Result<Value> {
    chain.tick()?;
    if method == "eth_sendRawTransaction" {
        let raw: Bytes = params.get(0)?;
        return chain.send_raw(&raw).map(|()| json!(keccak256(&raw)));
    }
    chain.read(|ledger| {
        let account = || {
            anyhow::Ok(
                ledger
                    .account(params.get::<Address>(0)?, params.block(1, ledger)?)
                    .cloned()
                    .unwrap_or_default(),
            )
        };
        Ok(match method {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "net_version" => json!(CHAIN_ID.to_string()),
            "eth_blockNumber" => json!(U64::from(ledger.head().number)),
            "eth_gasPrice" | "eth_maxPriorityFeePerGas" => json!(U64::ZERO),
            "eth_getBalance" => json!(account()?.balance),
            "eth_getTransactionCount" => json!(U64::from(account()?.nonce)),
            "eth_getCode" => json!(account()?.code.unwrap_or_default().original_bytes()),
            "eth_getBlockByNumber" => json!(ledger.block(height(params.get(0)?, ledger)).map(block_json)),
            "eth_getTransactionByHash" => {
                json!(ledger.find(params.get(0)?).map(transaction_json).transpose()?)
            }
            "eth_getTransactionReceipt" => json!(ledger.find(params.get(0)?).map(receipt_json)),
            "eth_getLogs" => json!(matching_logs(ledger, &params.get(0)?)),
            "eth_call" => json!(call(ledger, params)?.0),
            // With room for refunds, and for the gas that a nested call must hold back.
            "eth_estimateGas" => json!(U64::from((call(ledger, params)?.1 * 3 / 2).min(GAS_LIMIT))),
            _ => bail!(UnknownMethod),
        })
    })
}

fn call(ledger: &Ledger, params: Params) -> anyhow::Result<(Bytes, u64)> {
    let TransactionRequest { from, to, value, input, .. } = params.get(0)?;
    let input = input.into_input().unwrap_or_default();
    ledger.call(
        from.unwrap_or_default(),
        to.unwrap_or(TxKind::Create),
        value.unwrap_or_default(),
        input,
        params.block(1, ledger)?,
    )
}

fn block_json(block: &Block) -> Value {
    json!({
        "number": U64::from(block.number),
        "hash": block.hash,
        "parentHash": block.parent,
        "timestamp": U64::from(block.timestamp),
        "baseFeePerGas": U64::ZERO,
        "gasLimit": U64::from(GAS_LIMIT),
        "gasUsed": U64::from(block.mined.as_ref().map_or(0, |mined| mined.gas_used)),
        "transactions": block.mined.iter().map(|mined| mined.transaction.tx_hash()).collect::<Vec<_>>(),
    })
}

fn transaction_json((block, mined): (&Block, &Mined)) -> anyhow::Result<Value> {
    let Value::Object(mut fields) = serde_json::to_value(&mined.transaction)? else {
        bail!("a transaction is not an object")
    };
    let place = [
        ("from", json!(mined.from)),
        ("blockHash", json!(block.hash)),
        ("blockNumber", json!(U64::from(block.number))),
        ("transactionIndex", json!(U64::ZERO)),
    ];
    fields.extend(place.map(|(name, value)| (name.to_owned(), value)));
    Ok(fields.into())
}

fn receipt_json((block, mined): (&Block, &Mined)) -> Value {
    use alloy::{consensus::Transaction, eips::Typed2718};
    json!({
        "type": U64::from(mined.transaction.ty()),
        "transactionHash": mined.transaction.tx_hash(),
        "transactionIndex": U64::ZERO,
        "blockHash": block.hash,
        "blockNumber": U64::from(block.number),
        "from": mined.from,
        "to": mined.transaction.to(),
        "contractAddress": mined.created,
        "status": U64::from(mined.succeeded),
        "gasUsed": U64::from(mined.gas_used),
        "cumulativeGasUsed": U64::from(mined.gas_used),
        "effectiveGasPrice": U64::ZERO,
        "logs": logs(block).collect::<Vec<_>>(),
        "logsBloom": mined.logs.iter().collect::<Bloom>(),
    })
}

fn logs(block: &Block) -> impl Iterator<Item = Log> {
    block.mined.iter().flat_map(move |mined| {
        mined.logs.iter().zip(0..).map(move |(log, index)| Log {
            inner: log.clone(),
            block_hash: Some(block.hash),
            block_number: Some(block.number),
            transaction_hash: Some(*mined.transaction.tx_hash()),
            transaction_index: Some(0),
            log_index: Some(index),
            ..Log::default()
        })
    })
}

fn matching_logs(ledger: &Ledger, filter: &Filter) -> Vec<Log> {
    let (from, to) = filter.block_option.as_range();
    let first = if filter.get_block_hash().is_some() { 0 } else { height(from.copied(), ledger) };
    let blocks = (first..=height(to.copied(), ledger))
        .map_while(|number| ledger.block(number))
        .filter(|block| filter.get_block_hash().is_none_or(|hash| hash == block.hash));
    blocks.flat_map(logs).filter(|log| filter.matches(&log.inner)).collect()
}
