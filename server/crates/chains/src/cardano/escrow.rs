//! Masumi's escrow: locking a payment, following it, and getting it back.

use std::time::Duration;

use pallas_crypto::hash::Hasher;
use purser_domain::{
    address::{Address, Credential},
    escrow::{Escrow, EscrowStage, Remedy},
    reason::{Code, Reason},
    time::{MINUTE, Timestamp},
    x402::Lock,
};
use serde::Deserialize;

use super::{
    Cardano,
    datum::{Datum, Redeemer, State},
    transaction::{Outgoing, ScriptSpend, Unsigned},
    value::{LOVELACE, Utxo, Value},
};
use crate::{ChainError, Heads, endpoint::unreadable, expiring::Draft};

const LEAST_COLLATERAL: u32 = 1_435_230;
const MOST_COLLATERAL: u32 = 15_000_000;
/// What the reference implementation allows, beside the datum, for the output once it holds a result.
const RESULT_OUTPUT_BYTES: u64 = 358;
const TOKEN_BYTES: u64 = 50;
/// A parameter of the deployed contract.
const COOLDOWN: Duration = MINUTE.saturating_mul(7);
const REMEDY_LIFETIME: Duration = MINUTE.saturating_mul(10);
const HOPS_AT_A_TIME: usize = 16;
/// What the ledger puts before a Plutus V3 script to hash it.
const PLUTUS_V3: u8 = 3;

pub(super) fn lock(unsigned: &mut Unsigned, lock: &Lock, value: Value, now: Timestamp) -> Result<(), Reason> {
    let invalid = |fault: &str| Code::InvalidOffer.because(format!("The seller's offer {fault}."));
    lock.check_for(Address::Cardano(unsigned.payer), now).map_err(invalid)?;
    let datum = |collateral| Datum::at_lock(unsigned.payer, lock, collateral).encode();
    let bytes = datum(MOST_COLLATERAL).len() as u64
        + RESULT_OUTPUT_BYTES
        + if value.has_tokens() { TOKEN_BYTES } else { 0 };
    let collateral = match unsigned.lovelace_for(bytes).saturating_sub(value.lovelace()).try_into() {
        Ok(0) => 0,
        Ok(lacking @ ..=MOST_COLLATERAL) => LEAST_COLLATERAL.max(lacking),
        _ => return Err(invalid("needs over 15 ADA of collateral")),
    };
    let (to, datum) =
        (lock.terms.contract.cardano().ok_or_else(|| invalid("names no contract"))?, Some(datum(collateral)));
    unsigned.promised =
        Some((lock.seller, value.tokens().next().map_or(value.lovelace(), |(_, quantity)| quantity)));
    unsigned.ends_by = lock.deadlines[0];
    unsigned.send(Outgoing { to, value, datum }, collateral.into());
    Ok(())
}

/// An escrow as the chain shows it now.
pub struct Traced {
    pub escrow: Escrow,
    /// Whether it is over, in a block that is final.
    pub is_final: bool,
    pub is_refund_due: bool,
    contract: Address,
    utxo: Utxo,
    datum: Datum,
    chains_time: Timestamp,
}

impl Cardano {
    /// Follows an escrow on from the output `from`. `None` if the chain no longer has that output.
    pub async fn trace(
        &self,
        from: &str,
        contract: Address,
        heads: Heads,
    ) -> Result<Option<Traced>, ChainError> {
        let Some(mut output) = self.output(from).await? else { return Ok(None) };
        let (mut hash, mut ending) = (from.split('#').next().unwrap_or_default().to_owned(), None);
        let datum_of = |output: &super::value::Listed| {
            Datum::decode(output.inline_datum.as_deref()?)
                .filter(|_| !output.collateral && output.address.parse() == Ok(contract))
        };
        let mut datum = datum_of(&output).ok_or_else(unreadable)?;
        for _ in 0..HOPS_AT_A_TIME {
            let Some(spender) = output.consumed_by_tx.clone().ok_or_else(unreadable)? else { break };
            let moved = self.movement(&spender).await?.ok_or_else(unreadable)?;
            let same_job = |next| {
                datum_of(&next).filter(|theirs| theirs.is_same_job(&datum)).map(|theirs| (next, theirs))
            };
            match moved.outputs.into_iter().find_map(same_job) {
                Some(continued) => ((output, datum), hash) = (continued, spender),
                None => {
                    ending = Some(spender);
                    break;
                }
            }
        }
        let state = datum.state().ok_or_else(unreadable)?;
        // The contract lets only one party end it from each state.
        let stage = match (state, &ending) {
            (State::FundsLocked | State::RefundRequested | State::RefundAuthorized, Some(_)) => {
                EscrowStage::Refunded
            }
            (State::ResultSubmitted | State::WithdrawAuthorized, Some(_)) => EscrowStage::Released,
            (State::Disputed, Some(_)) => EscrowStage::Arbitrated,
            (State::FundsLocked | State::RefundRequested, None) => EscrowStage::Locked,
            (State::ResultSubmitted, None) => EscrowStage::ResultSubmitted,
            (State::Disputed, None) => EscrowStage::Disputed,
            (State::WithdrawAuthorized, None) => EscrowStage::ReleaseAuthorized,
            (State::RefundAuthorized, None) => EscrowStage::RefundAuthorized,
        };
        let is_final = match &ending {
            Some(spender) => self
                .placement(spender)
                .await?
                .is_some_and(|placed| placed.block_height <= heads.finalized.number),
            None => false,
        };
        let ([result_by, dispute_by], utxo) =
            datum.deadlines().zip(output.read(Some(&hash))).ok_or_else(unreadable)?;
        let chains_time = heads.latest.time;
        Ok(Some(Traced {
            escrow: Escrow { stage, output: utxo.reference.clone(), result_by, dispute_by, problem: None },
            is_refund_due: stage == EscrowStage::RefundAuthorized
                || (stage == EscrowStage::Locked && result_by <= chains_time),
            is_final,
            contract,
            utxo,
            datum,
            chains_time,
        }))
    }

    /// The validator is whatever hashes to the contract's address, so the endpoint cannot give another.
    async fn validator(&self, contract: Address) -> Result<Vec<u8>, ChainError> {
        #[derive(Deserialize)]
        struct Script {
            cbor: String,
        }
        let Some(Credential::Script(hash)) = contract.cardano().map(|contract| contract.payment()) else {
            return Err(unreadable());
        };
        let script =
            hex::decode(self.get::<Script>(format!("/scripts/{}/cbor", hex::encode(hash))).await?.cbor)
                .map_err(|_| unreadable())?;
        let is_ours = *Hasher::<224>::hash_tagged(&script, PLUTUS_V3) == hash;
        is_ours
            .then_some(script)
            .ok_or_else(|| ChainError::Endpoint("gave a script that is not the escrow's".into()))
    }

    pub async fn draft_remedy(
        &self,
        remedy: Remedy,
        traced: &Traced,
        buyer: Address,
    ) -> Result<Draft, ChainError> {
        let (mut unsigned, script) =
            futures::try_join!(self.unsigned(buyer), self.validator(traced.contract))?;
        let redeemer = match remedy {
            Remedy::Refund => Redeemer::WithdrawRefund,
            Remedy::Dispute => {
                // The contract wants it to end before the deadline, and the cooldown to run from that end.
                unsigned.ends_by = (traced.chains_time + REMEDY_LIFETIME)
                    .min(traced.escrow.dispute_by - Duration::from_secs(1));
                let (to, value) =
                    (traced.contract.cardano().ok_or_else(unreadable)?, traced.utxo.value.clone());
                let datum = traced.datum.clone().disputed(unsigned.ends_by + COOLDOWN).encode();
                let top_up = unsigned.minimum(to, &value, Some(&datum)).saturating_sub(value.of(LOVELACE));
                unsigned.send(Outgoing { to, value, datum: Some(datum) }, top_up);
                Redeemer::SetRefundRequested
            }
        };
        unsigned.spend = Some(ScriptSpend {
            utxo: traced.utxo.clone(),
            redeemer: redeemer.encode(),
            script,
            valid_from: traced.chains_time,
        });
        Ok(unsigned.into_draft(&self.network, Ok(())))
    }
}
