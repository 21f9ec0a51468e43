//! Whether a simulated swap did only what was approved.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use solana_address::Address as Key;

use super::{FEE, WRAPPED};
use crate::solana::{
    Account, is_token_programs,
    transaction::{SYSTEM, token_account},
};

/// One of the wallet's token accounts.
#[derive(Default)]
pub(super) struct Held {
    lamports: u64,
    pub units: u64,
    /// Its delegate and its closing authority, each if it has one.
    others: [Option<Vec<u8>>; 2],
}

impl Held {
    pub fn of(account: &Account, wallet: Key) -> Option<Self> {
        let data = BASE64_STANDARD.decode(&account.data.0).ok().filter(|_| is_token_programs(account))?;
        let optional =
            |tag: usize| Some((*data.get(tag)? != 0).then_some(data.get(tag + 4..tag + 36)?.to_vec()));
        let units = u64::from_le_bytes(data.get(64..72)?.try_into().ok()?);
        (data.get(32..64)? == wallet.as_ref()).then_some(Self {
            lamports: account.lamports,
            units,
            others: [optional(72)?, optional(129)?],
        })
    }
}

/// By how much each asset may fall or must rise: a token account's by its address, and SOL's by the wallet's.
pub(super) struct Promise {
    pub wallet: Key,
    pub changes: BTreeMap<Key, i128>,
}

impl Promise {
    /// What the swap costs in fees and rent, or `None` if it does anything but what was promised.
    pub fn cost(&self, watched: &[(Key, Option<Account>)], after: &[Option<Account>]) -> Option<u64> {
        let promised = |key| self.changes.get(key).copied().unwrap_or_default();
        let (mut sol, mut cost) = (0, FEE);
        (watched.len() == after.len()).then_some(())?;
        for ((key, before), after) in watched.iter().zip(after) {
            let after = after.as_ref().filter(|account| account.lamports > 0);
            let lamports =
                |account: Option<&Account>| i128::from(account.map_or(0, |account| account.lamports));
            let (gained, is_wrapped) =
                (lamports(after) - lamports(before.as_ref()), *key == token_account(self.wallet, WRAPPED));
            if *key == self.wallet {
                after
                    .is_none_or(|account| account.owner.parse() == Ok(SYSTEM) && account.data.0.is_empty())
                    .then_some(())?;
                sol += gained;
                continue;
            }
            let was = before.as_ref().and_then(|account| Held::of(account, self.wallet)).unwrap_or_default();
            let is = after.map_or(Some(Held::default()), |account| Held::of(account, self.wallet))?;
            (is.others == was.others).then_some(())?;
            // Purser can neither show nor withdraw wrapped SOL, so none may be left behind.
            (!is_wrapped || is.units <= was.units).then_some(())?;
            if is_wrapped && gained < 0 {
                sol += gained;
            } else {
                (i128::from(is.units) - i128::from(was.units) >= promised(key)
                    && is.lamports >= was.lamports)
                    .then_some(())?;
                cost = cost.checked_add(gained.try_into().ok()?)?;
            }
        }
        (sol + i128::from(cost) >= promised(&self.wallet)).then_some(cost)
    }
}
