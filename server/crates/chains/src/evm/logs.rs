//! Turns a token's logs into sightings of our authorizations, or into what left a wallet.

use std::collections::HashMap;

use alloy::{rpc::types::Log, sol_types::SolEvent};
use purser_domain::{B256, address::Address, money::Units, network::Network};

use super::{
    cctp::DepositForBurn,
    token::{AuthorizationCanceled, AuthorizationUsed, Transfer},
};
use crate::{
    Sighting,
    outflows::{Bound, Outflow},
};

/// Each has the payer as its first indexed argument, so one query fetches all three.
pub const EVENTS: [B256; 3] =
    [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH, Transfer::SIGNATURE_HASH];

/// Anyone can have a token log a transfer of nothing, so those are left out.
pub fn outflows(transfers: &[Log], burns: &[Log], network: &Network) -> Vec<Outflow> {
    let outflow = |log: &Log| {
        let (transfer, (asset, _)) =
            (Transfer::decode_log(&log.inner).ok()?, network.asset_at(Address::Evm(log.address()))?);
        let burn = burns
            .iter()
            .filter(|burn| burn.transaction_hash == log.transaction_hash)
            .find_map(|burn| DepositForBurn::decode_log(&burn.inner).ok());
        let bound = burn.filter(|burn| burn.mintRecipient == transfer.from.into_word()).map(|burn| {
            Bound::Bridge { domain: burn.destinationDomain, most_fee: Units(burn.maxFee.saturating_to()) }
        });
        let amount = asset.amount(Units(transfer.value.try_into().ok().filter(|units| *units > 0)?));
        Some(Outflow {
            transaction: log.transaction_hash?.to_string(),
            block: log.block_number?,
            amount,
            payee: Address::Evm(transfer.to),
            bound,
        })
    };
    transfers.iter().filter_map(outflow).collect()
}

/// A use counts only together with the transfer that the token logs right after it.
pub fn sightings(logs: &[Log], network: &Network) -> Vec<Sighting> {
    let logs = || logs.iter().filter(|log| !log.removed);
    let by_position: HashMap<_, _> = logs().map(|log| ((log.transaction_hash, log.log_index), log)).collect();
    let sighting = |log: &Log| {
        let (asset, _) = network.asset_at(Address::Evm(log.address()))?;
        let (payer, claim, paid) = if let Ok(used) = AuthorizationUsed::decode_log(&log.inner) {
            let next = by_position.get(&(log.transaction_hash, log.log_index?.checked_add(1)))?;
            let transfer = Transfer::decode_log(&next.inner).ok()?;
            let belongs = transfer.address == used.address && transfer.from == used.authorizer;
            let paid = (Address::Evm(transfer.to), Units(transfer.value.try_into().ok()?));
            (used.authorizer, used.nonce, Some(belongs.then_some(paid)?))
        } else {
            let cancelled = AuthorizationCanceled::decode_log(&log.inner).ok()?;
            (cancelled.authorizer, cancelled.nonce, None)
        };
        Some(Sighting {
            claim,
            payer: Address::Evm(payer),
            symbol: asset.symbol,
            paid,
            block: log.block_number?,
            block_hash: log.block_hash?,
            transaction: log.transaction_hash?.to_string(),
        })
    };
    logs().filter_map(sighting).collect()
}
