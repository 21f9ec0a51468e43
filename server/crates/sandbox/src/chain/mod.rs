//! An EVM chain in this process. Each transaction gets a block of its own, which is final at once.

mod journal;
mod ledger;
mod rpc;
mod state;

use std::{collections::HashMap, path::Path, sync::Arc};

use alloy::{
    consensus::{SignableTransaction, Transaction, TxEip1559, TxEnvelope, transaction::SignerRecoverable},
    eips::{Decodable2718, Encodable2718},
    primitives::{Address, B256, Bytes, TxKind, U256},
    signers::SignerSync,
};
use anyhow::Context;
use journal::Journal;
pub use ledger::Ledger;
use parking_lot::Mutex;
use purser_gateway::seams::Clock;
pub use rpc::rpc_router;

use crate::token::HOUSE;

pub const CHAIN_ID: u64 = 402_402;
const MAX_EARLY: usize = 1024;
const GAS_LIMIT: u64 = 15_000_000;

pub struct Chain {
    inner: Mutex<(Ledger, Journal)>,
    /// Transactions that came before one with an earlier nonce.
    early: Mutex<HashMap<(Address, u64), Vec<u8>>>,
    clock: Arc<dyn Clock>,
}

impl Chain {
    /// Replays the journal, so the chain is as it was when the sandbox last ran.
    pub fn open(path: &Path, clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        let mut ledger = Ledger::genesis(HOUSE.address());
        let journal = Journal::open(path, |timestamp, raw| {
            let block = ledger.build(timestamp, raw)?;
            ledger.append(block);
            Ok(())
        });
        Ok(Self {
            inner: Mutex::new((ledger, journal.with_context(|| format!("{} is damaged", path.display()))?)),
            early: Mutex::default(),
            clock,
        })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Ledger) -> T) -> T {
        read(&self.inner.lock().0)
    }

    pub fn now_seconds(&self) -> u64 {
        self.clock.now().seconds()
    }

    /// Mines an empty block if a second has passed, so that whoever looks sees the time move.
    pub fn tick(&self) -> anyhow::Result<()> {
        let mut inner = self.inner.lock();
        if self.now_seconds() > inner.0.head().timestamp {
            self.mine(&mut inner, None)?;
        }
        Ok(())
    }

    pub fn send_raw(&self, raw: &[u8]) -> anyhow::Result<()> {
        let transaction = TxEnvelope::decode_2718_exact(raw)?;
        let sender = transaction.recover_signer()?;
        let (mut inner, mut early) = (self.inner.lock(), self.early.lock());
        let mut next = inner.0.account(sender, u64::MAX).map_or(0, |account| account.nonce);
        anyhow::ensure!(transaction.nonce() >= next, "nonce too low");
        anyhow::ensure!(
            early.len() < MAX_EARLY || transaction.nonce() == next,
            "too many transactions wait for an earlier nonce"
        );
        early.insert((sender, transaction.nonce()), raw.to_vec());
        while let Some(raw) = early.remove(&(sender, next)) {
            match self.mine(&mut inner, Some(&raw)) {
                Err(error) if next == transaction.nonce() => return Err(error),
                Err(_) => break,
                Ok(()) => next += 1,
            }
        }
        Ok(())
    }

    /// Sends nothing if the transaction would revert, and fails with the reason.
    pub fn send_from_house(&self, to: TxKind, value: U256, input: Bytes) -> anyhow::Result<B256> {
        self.tick()?;
        let mut inner = self.inner.lock();
        inner.0.call(HOUSE.address(), to, value, input.clone(), u64::MAX)?;
        let nonce = inner.0.account(HOUSE.address(), u64::MAX).map_or(0, |account| account.nonce);
        let unsigned = TxEip1559 {
            chain_id: CHAIN_ID,
            nonce,
            gas_limit: GAS_LIMIT,
            to,
            value,
            input,
            ..TxEip1559::default()
        };
        let signature = HOUSE.sign_hash_sync(&unsigned.signature_hash())?;
        let signed = TxEnvelope::from(unsigned.into_signed(signature));
        self.mine(&mut inner, Some(&signed.encoded_2718()))?;
        anyhow::ensure!(
            inner.0.head().mined.as_ref().is_some_and(|mined| mined.succeeded),
            "the transaction reverted"
        );
        Ok(*signed.tx_hash())
    }

    fn mine(&self, (ledger, journal): &mut (Ledger, Journal), raw: Option<&[u8]>) -> anyhow::Result<()> {
        let timestamp = self.now_seconds().max(ledger.head().timestamp);
        let block = ledger.build(timestamp, raw)?;
        journal.append(timestamp, raw)?;
        ledger.append(block);
        Ok(())
    }
}
