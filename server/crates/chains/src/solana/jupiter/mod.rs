//! A swap through Jupiter. Its instructions are a stranger's, so each is checked, the whole is simulated,
//! and one of our own makes the chain enforce the minimum.

mod built;
mod promise;

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
pub use built::Built;
use built::refused;
use promise::{Held, Promise};
use purser_domain::{
    gas::Fee,
    money::{Amount, Units},
    reason::Reason,
    sanitize,
    terms::Transfer,
};
use serde::Deserialize;
use serde_json::{Value, json};
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};
use solana_message::{AddressLookupTableAccount, VersionedMessage, v0};

use super::{
    Account, InContext, Solana, TOKEN_ACCOUNT_BYTES, Unsigned, mint_of,
    transaction::{ASSOCIATED_TOKEN, TOKEN, instruction, key, own_budget, own_fee, token_account},
};
use crate::{
    ChainError,
    endpoint::unreadable,
    expiring::{self, would_fail},
};

pub const WRAPPED_SOL: &str = "So11111111111111111111111111111111111111112";
const WRAPPED: Key = Key::from_str_const(WRAPPED_SOL);
const COMPUTE_UNITS: u32 = 1_400_000;
const FEE: u64 = own_fee(COMPUTE_UNITS);
/// One for what is bought, and one on the way.
const MOST_NEW_ACCOUNTS: u64 = 2;
const MOST_BYTES: usize = 1232;
const MOST_ACCOUNTS: usize = 100;
const TABLE_HEADER_BYTES: usize = 56;

#[derive(Deserialize)]
struct Simulated {
    err: Option<Value>,
    accounts: Option<Vec<Option<Account>>>,
}

/// The wallet's own accounts, with those that the instructions open, and then all that they can change.
fn touched<'a>(
    instructions: impl Iterator<Item = &'a Instruction> + Clone,
    own: impl Iterator<Item = Key>,
) -> (BTreeSet<Key>, BTreeSet<Key>) {
    let opened = instructions
        .clone()
        .filter(|each| each.program_id == ASSOCIATED_TOKEN)
        .filter_map(|each| each.accounts.get(1));
    let own: BTreeSet<_> = opened.map(|account| account.pubkey).chain(own).collect();
    let written = instructions.flat_map(|each| &each.accounts).filter(|account| account.is_writable);
    let written = written.map(|account| account.pubkey).chain(own.iter().copied()).collect();
    (own, written)
}

/// A transfer from an account to itself moves nothing, and fails unless the account holds that much.
fn must_hold(account: Key, wallet: Key, units: u64) -> Instruction {
    let parties = vec![
        AccountMeta::new(account, false),
        AccountMeta::new(account, false),
        AccountMeta::new_readonly(wallet, true),
    ];
    instruction(TOKEN, parties, &[&[3], &units.to_le_bytes()])
}

impl Solana {
    pub async fn swap_fee(&self) -> Result<Fee, ChainError> {
        Fee::flat(&self.network, FEE, self.token_account_rent().await?.saturating_mul(MOST_NEW_ACCOUNTS))
            .ok_or_else(unreadable)
    }

    async fn accounts(&self, keys: &[String], bytes: u64) -> Result<Vec<Option<Account>>, ChainError> {
        let options = json!({ "commitment": "confirmed", "encoding": "base64", "dataSlice": { "offset": 0, "length": bytes } });
        let accounts: Vec<_> =
            self.call::<InContext<_>>("getMultipleAccounts", json!([keys, options])).await?.value;
        (accounts.len() == keys.len()).then_some(accounts).ok_or_else(unreadable)
    }

    /// From the chain, since a table that was not as Jupiter says would put other accounts in the transaction.
    async fn tables(&self, built: &Built) -> Result<Vec<AddressLookupTableAccount>, ChainError> {
        let keys: Vec<_> = built
            .addresses_by_lookup_table_address
            .iter()
            .flat_map(BTreeMap::keys)
            .take(8)
            .cloned()
            .collect();
        let table = |(key, account): (&String, Option<Account>)| {
            let data = BASE64_STANDARD.decode(account?.data.0).ok()?;
            let addresses = data
                .get(TABLE_HEADER_BYTES..)?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(Key::new_from_array)
                .collect();
            Some(AddressLookupTableAccount { key: key.parse().ok()?, addresses })
        };
        Ok(keys
            .iter()
            .zip(self.accounts(&keys, TABLE_HEADER_BYTES as u64 + 256 * 32).await?)
            .filter_map(table)
            .collect())
    }

    pub async fn draft_swap(
        &self,
        transfer: &Transfer,
        least: &Amount,
        built: &Built,
    ) -> Result<Result<expiring::Unsigned, Reason>, ChainError> {
        let wallet = key(transfer.payer).ok_or_else(unreadable)?;
        let side = |amount: &Amount| {
            let mint = mint_of(self.network.asset(&amount.symbol).ok_or_else(unreadable)?)?;
            Ok::<_, ChainError>((
                mint.map(|mint| token_account(wallet, mint)),
                u64::try_from(amount.units.0).map_err(|_| unreadable())?,
            ))
        };
        let ((source, units), (destination, least)) = (side(&transfer.amount)?, side(least)?);
        let [before, after] = match built.vetted(wallet) {
            Ok(vetted) => vetted,
            Err(reason) => return Ok(Err(reason)),
        };

        let arrival = destination.unwrap_or(token_account(wallet, WRAPPED));
        let (own, written) =
            touched(before.iter().chain(&after), [wallet, arrival].into_iter().chain(source));
        if written.len() > MOST_ACCOUNTS {
            return Ok(Err(refused("are too long")));
        }
        let names: Vec<_> = written.iter().map(Key::to_string).collect();
        let (accounts, tables, blockhash) = futures::try_join!(
            self.accounts(&names, TOKEN_ACCOUNT_BYTES),
            self.tables(built),
            self.blockhash()
        )?;
        let held = |account: &Option<Account>| Held::of(account.as_ref()?, wallet);
        let watched: Vec<_> = written
            .into_iter()
            .zip(accounts)
            .filter(|(key, account)| own.contains(key) || held(account).is_some())
            .collect();

        let had = watched
            .iter()
            .find(|(key, _)| *key == arrival)
            .and_then(|(_, account)| held(account))
            .map_or(0, |held| held.units);
        let minimum = must_hold(arrival, wallet, had.saturating_add(least));
        let all: Vec<_> =
            own_budget(COMPUTE_UNITS).into_iter().chain(before).chain([minimum]).chain(after).collect();
        let Ok(message) = v0::Message::try_compile(
            &wallet,
            &all,
            &tables,
            blockhash.blockhash.parse().map_err(|_| unreadable())?,
        ) else {
            return Ok(Err(refused("are too long")));
        };
        let unsigned = Unsigned {
            promised: (wallet, wallet, units),
            memo: String::new(),
            message: VersionedMessage::V0(message),
            valid_through: blockhash.last_valid_block_height,
            cost: Units::ZERO,
        };
        let wire = unsigned.wire(&[0; 64]);
        if wire.len() > MOST_BYTES {
            return Ok(Err(refused("are too long")));
        }

        let addresses: Vec<_> = watched.iter().map(|(key, _)| key.to_string()).collect();
        let options = json!({ "encoding": "base64", "commitment": "confirmed", "replaceRecentBlockhash": true, "accounts": { "encoding": "base64", "addresses": addresses } });
        let tried: Simulated = self
            .call::<InContext<_>>("simulateTransaction", json!([BASE64_STANDARD.encode(wire), options]))
            .await?
            .value;
        if let Some(error) = tried.err {
            return Ok(Err(would_fail(format!(
                "the swap gives less than its minimum, or cannot be made (“{}”)",
                sanitize::line(&error.to_string(), 160)
            ))));
        }
        let changes =
            [(source.unwrap_or(wallet), -i128::from(units)), (destination.unwrap_or(wallet), least.into())]
                .into();
        let cost = Promise { wallet, changes }.cost(&watched, &tried.accounts.unwrap_or_default());
        let priced = cost.map(|cost| {
            expiring::Unsigned::Solana(Box::new(Unsigned { cost: Units(cost.into()), ..unsigned }))
        });
        Ok(priced.ok_or_else(|| refused("would move more than was approved")))
    }
}
