//! Blocks, and running transactions and calls on revm.

use std::collections::HashMap;

use alloy::{
    consensus::{Transaction, TxEnvelope, transaction::SignerRecoverable},
    eips::Decodable2718,
    primitives::{Address, B256, Bytes, Log, TxKind, U256, keccak256},
    sol_types::decode_revert_reason,
};
use anyhow::anyhow;
use revm::{
    Context, ExecuteEvm, MainBuilder, MainContext,
    context::{
        TxEnv,
        result::{ExecutionResult, ResultAndState},
    },
    state::{AccountInfo, EvmState},
};

use super::{
    CHAIN_ID, GAS_LIMIT,
    state::{State, StateAt},
};

#[derive(Default)]
pub struct Block {
    pub number: u64,
    pub hash: B256,
    pub parent: B256,
    pub timestamp: u64,
    pub mined: Option<Box<Mined>>,
}

pub struct Mined {
    pub transaction: TxEnvelope,
    pub from: Address,
    pub succeeded: bool,
    pub gas_used: u64,
    pub created: Option<Address>,
    pub logs: Vec<Log>,
}

#[derive(Debug, thiserror::Error)]
#[error("execution reverted: {}", decode_revert_reason(.0).unwrap_or_default().trim_start_matches("revert: "))]
pub struct Reverted(pub Bytes);

#[derive(Default)]
pub struct Ledger {
    state: State,
    genesis: Block,
    later: Vec<Block>,
    by_transaction: HashMap<B256, u64>,
}

impl Ledger {
    pub fn genesis(house: Address) -> Self {
        let mut ledger = Self::default();
        ledger.state.fund(house, U256::from(u128::MAX));
        ledger
    }

    pub fn head(&self) -> &Block {
        self.later.last().unwrap_or(&self.genesis)
    }

    pub fn block(&self, number: u64) -> Option<&Block> {
        number
            .checked_sub(1)
            .map_or(Some(&self.genesis), |index| self.later.get(usize::try_from(index).ok()?))
    }

    pub fn find(&self, transaction: B256) -> Option<(&Block, &Mined)> {
        let block = self.block(*self.by_transaction.get(&transaction)?)?;
        Some((block, block.mined.as_deref()?))
    }

    pub fn account(&self, address: Address, block: u64) -> Option<&AccountInfo> {
        self.state.account(address, block)
    }

    fn run(&self, transaction: TxEnv, number: u64, timestamp: u64) -> anyhow::Result<ResultAndState> {
        let mut evm = Context::mainnet()
            .with_ref_db(StateAt(&self.state, number))
            .modify_cfg_chained(|config| config.chain_id = CHAIN_ID)
            .modify_block_chained(|block| {
                (block.number, block.timestamp) = (U256::from(number), U256::from(timestamp))
            })
            .build_mainnet();
        evm.transact(transaction).map_err(|error| anyhow!("{error}"))
    }

    /// Runs a call that changes nothing. Returns its output and the gas that it used.
    pub fn call(
        &self,
        caller: Address,
        kind: TxKind,
        value: U256,
        data: Bytes,
        block: u64,
    ) -> anyhow::Result<(Bytes, u64)> {
        let block = self.block(block).unwrap_or(self.head());
        let nonce = self.account(caller, block.number).map_or(0, |account| account.nonce);
        let call = TxEnv {
            caller,
            kind,
            value,
            data,
            nonce,
            gas_limit: GAS_LIMIT,
            chain_id: Some(CHAIN_ID),
            ..TxEnv::default()
        };
        let result = self.run(call, block.number, block.timestamp)?.result;
        let gas_used = result.tx_gas_used();
        match result {
            ExecutionResult::Success { output, .. } => Ok((output.into_data(), gas_used)),
            ExecutionResult::Revert { output, .. } => Err(Reverted(output).into()),
            ExecutionResult::Halt { reason, .. } => Err(anyhow!("execution halted: {reason:?}")),
        }
    }

    /// The next block, and what it would change. Fails if the transaction cannot be included.
    pub fn build(&self, timestamp: u64, raw: Option<&[u8]>) -> anyhow::Result<(Block, EvmState)> {
        let (number, parent) = (self.head().number + 1, self.head().hash);
        let hash = keccak256([parent.as_slice(), &timestamp.to_be_bytes(), raw.unwrap_or_default()].concat());
        let mut block = Block { number, hash, parent, timestamp, mined: None };
        let Some(raw) = raw else { return Ok((block, EvmState::default())) };

        let transaction = TxEnvelope::decode_2718_exact(raw)?;
        let from = transaction.recover_signer()?;
        // Gas is free, whatever the transaction offers.
        let environment = TxEnv {
            caller: from,
            kind: transaction.kind(),
            value: transaction.value(),
            data: transaction.input().clone(),
            nonce: transaction.nonce(),
            gas_limit: transaction.gas_limit(),
            chain_id: transaction.chain_id(),
            ..TxEnv::default()
        };
        let ResultAndState { result, state } = self.run(environment, number, timestamp)?;
        let (succeeded, gas_used, created) =
            (result.is_success(), result.tx_gas_used(), result.created_address());
        let logs = if succeeded { result.into_logs() } else { Vec::new() };
        block.mined = Some(Box::new(Mined { transaction, from, succeeded, gas_used, created, logs }));
        Ok((block, state))
    }

    pub fn append(&mut self, (block, changes): (Block, EvmState)) {
        self.state.commit(block.number, changes);
        self.by_transaction
            .extend(block.mined.iter().map(|mined| (*mined.transaction.tx_hash(), block.number)));
        self.later.push(block);
    }
}
