//! A swap through Jupiter. Its instructions are a stranger's, so each is checked, the whole is simulated,
//! and one of our own makes the chain enforce the minimum.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::{
    gas::Fee,
    money::{Amount, Units},
    reason::{Code, Reason},
    sanitize,
    terms::Transfer,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};
use solana_message::{AddressLookupTableAccount, VersionedMessage, v0};

use super::{
    Account, InContext, Solana, TOKEN_ACCOUNT_BYTES, Unsigned, is_token_programs, mint_of,
    transaction::{ASSOCIATED_TOKEN, SYSTEM, TOKEN, instruction, key, own_budget, own_fee, token_account},
};
use crate::{
    ChainError,
    endpoint::unreadable,
    expiring::{self, would_fail},
};

pub const WRAPPED_SOL: &str = "So11111111111111111111111111111111111111112";
const WRAPPED: Key = Key::from_str_const(WRAPPED_SOL);
const JUPITER: Key = Key::from_str_const("JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4");
const COMPUTE_UNITS: u32 = 1_400_000;
const FEE: u64 = own_fee(COMPUTE_UNITS);
/// One for what is bought, and one on the way.
const MOST_NEW_ACCOUNTS: u64 = 2;
const MOST_BYTES: usize = 1232;
const MOST_ACCOUNTS: usize = 100;
const TABLE_HEADER_BYTES: usize = 56;

/// What Jupiter's `/build` answers. Its compute budget and its blockhash are not used.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Built {
    pub out_amount: Units,
    #[serde(default)]
    setup_instructions: Vec<Wire>,
    swap_instruction: Wire,
    cleanup_instruction: Option<Wire>,
    #[serde(default)]
    other_instructions: Vec<Wire>,
    tip_instruction: Option<Wire>,
    addresses_by_lookup_table_address: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    program_id: String,
    accounts: Vec<WireAccount>,
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireAccount {
    pubkey: String,
    is_writable: bool,
    is_signer: bool,
}

impl Wire {
    fn read(&self) -> Option<Instruction> {
        let meta = |account: &WireAccount| {
            Some(AccountMeta {
                pubkey: account.pubkey.parse().ok()?,
                is_signer: account.is_signer,
                is_writable: account.is_writable,
            })
        };
        Some(Instruction {
            program_id: self.program_id.parse().ok()?,
            accounts: self.accounts.iter().map(meta).collect::<Option<_>>()?,
            data: BASE64_STANDARD.decode(&self.data).ok()?,
        })
    }
}

fn refused(what: &str) -> Reason {
    Code::NoRoute.because(format!("Jupiter's instructions {what}, so they were not signed."))
}

/// Opening the wallet's own token accounts, and wrapping and unwrapping its SOL.
fn is_housekeeping(instruction: &Instruction, wallet: Key) -> bool {
    let (accounts, wrapped) = (
        instruction.accounts.iter().map(|account| account.pubkey).collect::<Vec<_>>(),
        token_account(wallet, WRAPPED),
    );
    match (instruction.program_id, instruction.data.as_slice(), accounts.as_slice()) {
        (ASSOCIATED_TOKEN, [] | [0 | 1], [_, _, owner, ..]) => *owner == wallet,
        (SYSTEM, [2, 0, 0, 0, ..], [_, to]) | (TOKEN, [17], [to, ..]) => *to == wrapped,
        (TOKEN, [9], [closed, to, _]) => (*closed, *to) == (wrapped, wallet),
        _ => false,
    }
}

impl Built {
    /// The instructions up to the swap's own, and those after it.
    fn vetted(&self, wallet: Key) -> Result<[Vec<Instruction>; 2], Reason> {
        let read = |wire: &Wire| wire.read().ok_or_else(|| refused("could not be read"));
        let mut before = self.setup_instructions.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let after = self
            .cleanup_instruction
            .iter()
            .chain(&self.other_instructions)
            .chain(&self.tip_instruction)
            .map(read)
            .collect::<Result<Vec<_>, _>>()?;
        let swap = read(&self.swap_instruction)?;
        if swap.program_id != JUPITER
            || !before.iter().chain(&after).all(|each| is_housekeeping(each, wallet))
        {
            return Err(refused("do something that is no part of a swap"));
        }
        before.push(swap);
        let mut accounts = before.iter().chain(&after).flat_map(|each| &each.accounts);
        if accounts.any(|account| account.is_signer && account.pubkey != wallet) {
            return Err(refused("need somebody else's signature"));
        }
        Ok([before, after])
    }
}

/// One of the wallet's token accounts.
#[derive(Default)]
struct Held {
    lamports: u64,
    units: u64,
    /// Its delegate and its closing authority, each if it has one.
    others: [Option<Vec<u8>>; 2],
}

impl Held {
    fn of(account: &Account, wallet: Key) -> Option<Self> {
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
struct Promise {
    wallet: Key,
    changes: BTreeMap<Key, i128>,
}

impl Promise {
    /// What the swap costs in fees and rent, or `None` if it does anything but what was promised.
    fn cost(&self, watched: &[(Key, Option<Account>)], after: &[Option<Account>]) -> Option<u64> {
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
            if is_wrapped {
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

#[derive(Deserialize)]
struct Simulated {
    err: Option<Value>,
    accounts: Option<Vec<Option<Account>>>,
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
        let opened = before
            .iter()
            .chain(&after)
            .filter(|each| each.program_id == ASSOCIATED_TOKEN)
            .filter_map(|each| each.accounts.get(1));
        let own: BTreeSet<_> =
            opened.map(|account| account.pubkey).chain([wallet, arrival]).chain(source).collect();
        let written =
            before.iter().chain(&after).flat_map(|each| &each.accounts).filter(|account| account.is_writable);
        let written: BTreeSet<_> = written.map(|account| account.pubkey).chain(own.iter().copied()).collect();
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

        // A transfer from an account to itself moves nothing, and fails unless the account holds that much.
        let had = watched
            .iter()
            .find(|(key, _)| *key == arrival)
            .and_then(|(_, account)| held(account))
            .map_or(0, |held| held.units);
        let parties = vec![
            AccountMeta::new(arrival, false),
            AccountMeta::new(arrival, false),
            AccountMeta::new_readonly(wallet, true),
        ];
        let minimum = instruction(TOKEN, parties, &[&[3], &had.saturating_add(least).to_le_bytes()]);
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
