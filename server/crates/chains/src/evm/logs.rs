//! Turns a token's logs into sightings of our authorizations.

use std::collections::HashMap;

use alloy::{rpc::types::Log, sol_types::SolEvent};
use purser_domain::{B256, address::Address, money::Units, network::Network};

use super::token::{AuthorizationCanceled, AuthorizationUsed, Transfer};
use crate::Sighting;

/// Each has the payer as its first indexed argument, so one query fetches all three.
pub const EVENTS: [B256; 3] =
    [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH, Transfer::SIGNATURE_HASH];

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
