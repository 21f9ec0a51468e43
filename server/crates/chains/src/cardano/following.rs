//! What has become of a transaction.

use purser_domain::{B256, address::Address, time::DAY};
use serde::Deserialize;

use super::{Cardano, value::Listed};
use crate::{
    ChainError, Heads,
    endpoint::unreadable,
    expiring::{Fate, Landed, Pending},
};

#[derive(Deserialize)]
pub(super) struct Placement {
    block: B256,
    pub block_height: u64,
    valid_contract: bool,
}

#[derive(Deserialize)]
pub(super) struct Movement {
    #[serde(default)]
    pub inputs: Vec<Listed>,
    pub outputs: Vec<Listed>,
}

impl Cardano {
    pub(super) async fn placement(&self, hash: &str) -> Result<Option<Placement>, ChainError> {
        self.find(format!("/txs/{hash}")).await
    }

    pub(super) async fn movement(&self, hash: &str) -> Result<Option<Movement>, ChainError> {
        self.find(format!("/txs/{hash}/utxos")).await
    }

    /// Takes `hash#index`.
    pub(super) async fn output(&self, reference: &str) -> Result<Option<Listed>, ChainError> {
        let (hash, index) = reference.split_once('#').ok_or_else(unreadable)?;
        let outputs = self.movement(hash).await?.map(|moved| moved.outputs).unwrap_or_default();
        Ok(outputs.into_iter().find(|output| output.output_index.to_string() == index))
    }

    /// A transaction that is not found proves nothing, so its first input is asked what spent it.
    async fn is_dead(&self, pending: &Pending, final_slot: u64) -> Result<bool, ChainError> {
        if final_slot <= pending.valid_through {
            return Ok(false);
        }
        Ok(match self.output(&pending.first_claim).await? {
            Some(input) => {
                input.consumed_by_tx.ok_or_else(unreadable)?.is_none_or(|spender| spender != pending.id)
            }
            // The input itself was rolled back. An index that had only lost it would be mended within a day.
            None => final_slot > pending.valid_through + DAY.as_secs(),
        })
    }

    pub(crate) async fn fates(
        &self,
        payer: Address,
        pending: &[Pending],
        heads: Heads,
    ) -> Result<Vec<Fate>, ChainError> {
        let is_outlived =
            |each: &Pending| each.landed.is_none() && self.slot(heads.latest.time) > each.valid_through;
        // Read before the transactions, so that none can land between the two.
        let final_slot = if pending.iter().any(is_outlived) {
            self.slot(self.block(heads.finalized.number).await?.time)
        } else {
            0
        };
        // One listing shows all that cannot have landed, however many they are.
        let has_several = pending.iter().filter(|each| each.landed.is_none()).count() > 1;
        let unspent = if has_several { self.utxos(payer).await? } else { Vec::new() };
        let is_waiting = |each: &Pending| {
            each.landed.is_none()
                && final_slot <= each.valid_through
                && unspent.iter().any(|utxo| utxo.reference == each.first_claim)
        };
        let mut fates = Vec::new();
        for each in pending {
            // It counts in full meanwhile, so it is not looked at again until it should be final.
            if is_waiting(each) || each.landed.is_some_and(|(block, _)| block > heads.finalized.number) {
                fates.push(Fate::Unchanged);
                continue;
            }
            fates.push(match (self.placement(&each.id).await?, each.landed) {
                (Some(placed), _) if !placed.valid_contract => return Err(ChainError::Contract("escrow")),
                (Some(placed), Some((_, hash))) if placed.block != hash => Fate::Undone(hash),
                (Some(placed), _) if placed.block_height <= heads.accepted.number => Fate::Landed(Landed {
                    block: placed.block_height,
                    block_hash: placed.block,
                    transaction: each.id.clone(),
                    failure_fee: None,
                    is_final: placed.block_height <= heads.finalized.number,
                }),
                (None, Some((block, hash))) if self.block(block).await?.hash != hash => Fate::Undone(hash),
                (None, None) if self.is_dead(each, final_slot).await? => Fate::Dead,
                _ => Fate::Unchanged,
            });
        }
        Ok(fates)
    }
}
