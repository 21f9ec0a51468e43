//! What left a wallet, from the inputs and outputs of each transaction that names it.

use purser_domain::{address::Address, money::Units, network::Family, time::Timestamp};
use serde::Deserialize;

use super::{
    Cardano, PAGE,
    value::{self, Listed},
};
use crate::{
    ChainError,
    endpoint::unreadable,
    outflows::{Bound, Outflow, patiently},
};

#[derive(Deserialize)]
struct Named {
    tx_hash: String,
    block_height: u64,
    block_time: u64,
}

impl Cardano {
    pub(crate) async fn outflows(
        &self,
        owner: Address,
        since: Timestamp,
    ) -> Result<Vec<Outflow>, ChainError> {
        let mut all = Vec::new();
        for page in 1.. {
            let path = format!("/addresses/{owner}/transactions?order=desc&page={page}");
            let mut named: Vec<Named> = patiently(|| self.find(path.clone())).await?.unwrap_or_default();
            named.retain(|each| each.block_time >= since.seconds());
            for each in &named {
                all.extend(patiently(|| self.outflows_in(each, owner)).await?);
            }
            if named.len() < PAGE {
                break;
            }
        }
        Ok(all)
    }

    async fn outflows_in(
        &self,
        Named { tx_hash, block_height, .. }: &Named,
        owner: Address,
    ) -> Result<Vec<Outflow>, ChainError> {
        let moved = self.movement(tx_hash).await?.ok_or_else(unreadable)?;
        let at = |each: &Listed, address| !each.collateral && each.address.parse() == Ok(address);
        let held = |side: &[Listed], unit: &str| -> u128 {
            side.iter()
                .filter(|each| at(each, owner))
                .filter_map(|each| each.read(Some(tx_hash)))
                .map(|utxo| u128::from(utxo.value.of(unit)))
                .sum()
        };
        let payee = moved.outputs.first().and_then(|first| first.address.parse().ok()).unwrap_or(owner);
        // A dispute pays into the contract too, but from it.
        let is_lock = matches!(self.network.family, Family::Cardano { escrow, .. } if payee == escrow && !moved.inputs.iter().any(|each| at(each, escrow)));
        let mut bound = is_lock.then_some(Bound::Escrow);
        Ok(self
            .network
            .assets
            .iter()
            .filter_map(|asset| {
                let unit = value::unit(asset);
                let lost = held(&moved.inputs, &unit)
                    .checked_sub(held(&moved.outputs, &unit))
                    .filter(|lost| *lost > 0)?;
                Some(Outflow {
                    transaction: tx_hash.clone(),
                    block: *block_height,
                    amount: asset.amount(Units(lost)),
                    payee,
                    bound: bound.take(),
                })
            })
            .collect())
    }
}
