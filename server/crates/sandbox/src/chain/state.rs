//! Accounts and storage as of any block.

use std::{collections::HashMap, convert::Infallible, hash::Hash};

use alloy::primitives::{Address, B256, U256};
use revm::{
    DatabaseRef,
    state::{AccountInfo, Bytecode, EvmState},
};

/// Every value that each key has had, with the block that set it.
struct History<K, V>(HashMap<K, Vec<(u64, V)>>);

impl<K, V> Default for History<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V: PartialEq> History<K, V> {
    fn at(&self, key: &K, block: u64) -> Option<&V> {
        let versions = self.0.get(key)?;
        let newer = versions.partition_point(|(set_in, _)| *set_in <= block);
        versions.get(newer.checked_sub(1)?).map(|(_, value)| value)
    }

    fn set(&mut self, key: K, block: u64, value: V) {
        let versions = self.0.entry(key).or_default();
        if versions.last().is_none_or(|(_, last)| *last != value) {
            versions.push((block, value));
        }
    }
}

#[derive(Default)]
pub struct State {
    accounts: History<Address, AccountInfo>,
    storage: History<(Address, U256), U256>,
}

impl State {
    pub fn account(&self, address: Address, block: u64) -> Option<&AccountInfo> {
        self.accounts.at(&address, block)
    }

    pub fn fund(&mut self, address: Address, balance: U256) {
        self.accounts.set(address, 0, AccountInfo::from_balance(balance));
    }

    pub fn commit(&mut self, block: u64, changes: EvmState) {
        for (address, account) in changes.into_iter().filter(|(_, account)| account.is_touched()) {
            for (slot, value) in account.changed_storage_slots() {
                self.storage.set((address, *slot), block, value.present_value);
            }
            self.accounts.set(address, block, account.info);
        }
    }
}

pub struct StateAt<'a>(pub &'a State, pub u64);

impl DatabaseRef for StateAt<'_> {
    type Error = Infallible;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(self.0.account(address, self.1).cloned())
    }

    /// Only asked for an account that came without its code, and those that have any always bring it.
    fn code_by_hash_ref(&self, _: B256) -> Result<Bytecode, Infallible> {
        Ok(Bytecode::default())
    }

    fn storage_ref(&self, address: Address, slot: U256) -> Result<U256, Infallible> {
        Ok(self.0.storage.at(&(address, slot), self.1).copied().unwrap_or_default())
    }

    fn block_hash_ref(&self, _: u64) -> Result<B256, Infallible> {
        Ok(B256::ZERO)
    }
}
