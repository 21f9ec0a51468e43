//! Builds and signs a transfer, in the order of instructions that x402 asks for.

use purser_domain::{
    address::Address,
    money::Units,
    reason::{Code, Reason},
    request::Expiring,
    time::MINUTE,
    x402::Method,
};
use solana_address::Address as Key;
use solana_instruction::{AccountMeta, Instruction};
use solana_message::{VersionedMessage, v0};

use crate::{
    KeyError,
    expiring::{Order, Signing, would_fail},
};

pub(super) const SYSTEM: Key = Key::new_from_array([0; 32]);
pub(super) const TOKEN: Key = Key::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub(super) const TOKEN_PROGRAMS: [Key; 2] =
    [TOKEN, Key::from_str_const("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb")];
pub(super) const ASSOCIATED_TOKEN: Key = Key::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
const COMPUTE_BUDGET: Key = Key::from_str_const("ComputeBudget111111111111111111111111111111");
const MEMO: Key = Key::from_str_const("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");

/// Compute units, and millionths of a lamport for each.
const OWN_BUDGET: (u32, u64) = (100_000, 50_000);
/// What the reference client asks. A seller's own memo can be longer, and the memo program charges by the byte.
const SPONSORED_BUDGET: (u32, u64) = (20_000, 1);
/// A transaction's first claim is this and its memo, which helps to find it.
pub(super) const MEMO_CLAIM: &str = "memo ";
const UNITS_PER_MEMO_BYTE: u32 = 400;
pub(super) const OWN_FEE: u64 = own_fee(OWN_BUDGET.0);

/// One signature, and the price of the whole budget.
pub(super) const fn own_fee(compute_units: u32) -> u64 {
    5_000 + compute_units as u64 * OWN_BUDGET.1 / 1_000_000
}

fn budget((compute_units, price): (u32, u64)) -> [Instruction; 2] {
    [
        instruction(COMPUTE_BUDGET, Vec::new(), &[&[2], &compute_units.to_le_bytes()]),
        instruction(COMPUTE_BUDGET, Vec::new(), &[&[3], &price.to_le_bytes()]),
    ]
}

pub(super) fn own_budget(compute_units: u32) -> [Instruction; 2] {
    budget((compute_units, OWN_BUDGET.1))
}

pub(super) fn key(address: Address) -> Option<Key> {
    if let Address::Solana(bytes) = address { Some(Key::new_from_array(bytes)) } else { None }
}

pub(super) fn token_account(owner: Key, mint: Key) -> Key {
    Key::find_program_address(&[owner.as_ref(), TOKEN.as_ref(), mint.as_ref()], &ASSOCIATED_TOKEN).0
}

pub(super) struct Payment {
    payer: Key,
    pub payee: Key,
    pub mint: Option<Key>,
    units: u64,
    decimals: u8,
    sponsor: Option<Key>,
    budget: (u32, u64),
    /// Without one, two equal payments under one blockhash would be one transaction.
    memo: String,
    pub opens_account: bool,
}

pub struct Unsigned {
    /// The payer, the payee and the amount.
    pub(super) promised: (Key, Key, u64),
    pub(super) memo: String,
    pub(super) message: VersionedMessage,
    pub(super) valid_through: u64,
    pub(super) cost: Units,
}

pub(super) fn instruction(program_id: Key, accounts: Vec<AccountMeta>, data: &[&[u8]]) -> Instruction {
    Instruction { program_id, accounts, data: data.concat() }
}

impl Payment {
    pub fn of(Order { transfer, method, claim, .. }: &Order<'_>, mint: Option<Key>) -> Option<Self> {
        let (sponsor, memo, budget) = match method {
            Method::Sponsored { fee_payer, memo } => {
                let extra = memo.as_ref().map_or(0, |memo| memo.len() as u32 * UNITS_PER_MEMO_BYTE);
                (
                    Some(Key::new_from_array(*fee_payer)),
                    memo.clone(),
                    (SPONSORED_BUDGET.0 + extra, SPONSORED_BUDGET.1),
                )
            }
            _ => (None, None, OWN_BUDGET),
        };
        Some(Self {
            payer: key(transfer.payer)?,
            payee: key(transfer.payee)?,
            units: transfer.amount.units.0.try_into().ok()?,
            decimals: transfer.amount.decimals,
            memo: memo.unwrap_or_else(|| hex::encode(claim.split_at(16).0)),
            opens_account: false,
            mint,
            sponsor,
            budget,
        })
    }

    /// The account that the money arrives in.
    pub fn destination(&self) -> Key {
        self.mint.map_or(self.payee, |mint| token_account(self.payee, mint))
    }

    fn instructions(&self) -> Vec<Instruction> {
        let (writes, reads) =
            (|key| AccountMeta::new(key, false), |key| AccountMeta::new_readonly(key, false));
        let (units, destination) = (self.units.to_le_bytes(), writes(self.destination()));
        let opening = self.mint.filter(|_| self.opens_account).map(|mint| {
            let accounts = vec![
                AccountMeta::new(self.payer, true),
                destination.clone(),
                reads(self.payee),
                reads(mint),
                reads(SYSTEM),
                reads(TOKEN),
            ];
            // CreateIdempotent.
            instruction(ASSOCIATED_TOKEN, accounts, &[&[1]])
        });
        let transfer = match self.mint {
            Some(mint) => {
                let accounts = vec![
                    writes(token_account(self.payer, mint)),
                    reads(mint),
                    destination,
                    AccountMeta::new_readonly(self.payer, true),
                ];
                // TransferChecked.
                instruction(TOKEN, accounts, &[&[12], &units, &[self.decimals]])
            }
            None => instruction(
                SYSTEM,
                vec![AccountMeta::new(self.payer, true), destination],
                &[&2_u32.to_le_bytes(), &units],
            ),
        };
        budget(self.budget)
            .into_iter()
            .chain(opening)
            .chain([transfer, instruction(MEMO, Vec::new(), &[self.memo.as_bytes()])])
            .collect()
    }

    pub fn compile(&self, blockhash: &str, valid_through: u64, cost: Units) -> Option<Unsigned> {
        let message = v0::Message::try_compile(
            &self.sponsor.unwrap_or(self.payer),
            &self.instructions(),
            &[],
            blockhash.parse().ok()?,
        );
        Some(Unsigned {
            message: VersionedMessage::V0(message.ok()?),
            promised: (self.payer, self.payee, self.units),
            memo: self.memo.clone(),
            valid_through,
            cost,
        })
    }

    /// A seller that named the wallet as its fee payer would have the wallet pay a fee that nobody counted.
    pub(super) fn sponsors_fault(&self) -> Option<Reason> {
        let accounts = self.instructions().into_iter().flat_map(|instruction| instruction.accounts);
        if self.opens_account {
            Some(would_fail("the seller has no account for this token"))
        } else if accounts.map(|account| account.pubkey).any(|account| Some(account) == self.sponsor) {
            Some(
                Code::InvalidOffer
                    .because("The seller's offer names a feePayer that is part of the transfer."),
            )
        } else {
            None
        }
    }
}

impl Unsigned {
    /// The wallet signs last. A sponsor's place before it is left empty.
    pub(super) fn wire(&self, signature: &[u8]) -> Vec<u8> {
        let signers = self.message.header().num_required_signatures;
        [
            &[signers],
            vec![0; 64 * usize::from(signers.saturating_sub(1))].as_slice(),
            signature,
            &self.message.serialize(),
        ]
        .concat()
    }

    pub(crate) fn sign(
        &self,
        Signing { keys, transfer, taken, now, .. }: &Signing<'_>,
    ) -> Result<Result<Expiring, Reason>, KeyError> {
        let (secret, (payer, payee, units)) = (keys.solana()?, &self.promised);
        let is_as_reserved = (key(transfer.payer), key(transfer.payee), transfer.amount.units)
            == (Some(*payer), Some(*payee), Units((*units).into()));
        if !is_as_reserved || secret.public_key().as_ref() != payer.as_array() {
            return Err(KeyError);
        }
        let signature = secret.sign(self.message.serialize());
        let id = bs58::encode(signature).into_string();
        if taken.contains(&id) {
            return Ok(Err(Code::InputsBusy.because("An identical payment is under way. This one waits for a new blockhash, or the two would be one.")));
        }
        Ok(Ok(Expiring {
            raw: self.wire(signature.as_ref()).into(),
            valid_through: self.valid_through,
            claims: vec![format!("{MEMO_CLAIM}{}", self.memo), id.clone()],
            // Far longer than a blockhash lives.
            claimed_until: *now + MINUTE * 30,
            signed_at: *now,
            cost: self.cost,
            echo: None,
            id,
        }))
    }
}
