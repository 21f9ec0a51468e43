//! What the chain shows of a signed step.

use purser_chains::{Mined, Sighting, expiring::Landed};
use purser_domain::{
    money::Units,
    request::{Landing, Request, WrongState},
};

use crate::ledger::{Observation, books::Books};

impl Books<'_> {
    pub(super) fn observe(
        &self,
        request: &mut Request,
        index: usize,
        observation: Observation,
    ) -> Result<(), WrongState> {
        let step = request.steps().get(index).ok_or(WrongState)?;
        let landing = |block, block_hash, transaction| Landing {
            at: self.now,
            block,
            block_hash,
            transaction,
            fee_paid: Units::ZERO,
            is_fee_final: false,
        };
        match observation {
            Observation::Sighted { sighting, is_final } => {
                let (Sighting { payer, symbol, paid, block, block_hash, transaction, .. }, transfer) =
                    (sighting, &step.transfer);
                if payer != transfer.payer || symbol != transfer.amount.symbol {
                    Err(WrongState)
                } else if paid == Some((transfer.payee, transfer.amount.units)) {
                    request.land(index, landing(block, block_hash, Some(transaction)))
                } else if is_final {
                    // The claim went on something else, so this step can never land.
                    request.release(index)
                } else {
                    Err(WrongState)
                }
            }
            Observation::ConsumedUnseen(finalized) => {
                request.land(index, landing(finalized.number, finalized.hash, None))
            }
            Observation::Mined { mined: Mined { hash, block, block_hash, succeeded, fee }, is_final } => {
                let moved = succeeded
                    && !step.transactions().find(|sent| sent.hash == hash).ok_or(WrongState)?.is_empty;
                request.mined(
                    index,
                    Landing {
                        fee_paid: fee,
                        is_fee_final: is_final,
                        ..landing(block, block_hash, Some(hash.to_string()))
                    },
                    moved,
                )
            }
            Observation::Landed(Landed { block, block_hash, transaction, failure_fee, is_final }) => {
                let fee_paid = failure_fee.unwrap_or(step.expiring().ok_or(WrongState)?.cost);
                request.mined(
                    index,
                    Landing {
                        fee_paid,
                        is_fee_final: is_final,
                        ..landing(block, block_hash, Some(transaction))
                    },
                    failure_fee.is_none(),
                )
            }
            Observation::MintedElsewhere(block) => {
                request.minted_elsewhere(index, (block.number, block.hash), self.now)
            }
            Observation::Dead => request.release(index),
            Observation::Reorganised(block_hash) => request.reopen(index, block_hash, self.now),
        }
    }
}
