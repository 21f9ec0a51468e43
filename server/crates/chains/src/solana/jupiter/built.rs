//! Jupiter's instructions, and which of them may be signed.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::{
    money::Units,
    reason::{Code, Reason},
};
use serde::{Deserialize, de::IgnoredAny};
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};

use super::WRAPPED;
use crate::solana::transaction::{ASSOCIATED_TOKEN, SYSTEM, TOKEN, token_account};

const JUPITER: Key = Key::from_str_const("JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4");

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
    pub(super) addresses_by_lookup_table_address: Option<BTreeMap<String, IgnoredAny>>,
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

pub(super) fn refused(what: &str) -> Reason {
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
    pub(super) fn vetted(&self, wallet: Key) -> Result<[Vec<Instruction>; 2], Reason> {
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
