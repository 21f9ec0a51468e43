//! Follows Solana and Cardano transactions, whoever sends them.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::try_join_all;
use purser_chains::expiring::{Fate, Pending};
use purser_domain::address::Address;

use super::{Backlog, Monitor, Pass, Result, Watched};
use crate::{db::sql, gateway::Core, ledger::Observation};

pub(super) async fn follow(core: &Arc<Core>, monitor: &Monitor) -> Result<Backlog> {
    let network = &monitor.network.id;
    let query = sql!(
        "SELECT payer, holder_id, request_id, step, id, first_claim, from_block, valid_through, landed_block, landed_hash FROM expiring WHERE network = $1 ORDER BY payer, request_id",
        network
    );
    let mut by_payer: BTreeMap<Address, (Vec<Watched>, Vec<Pending>)> = BTreeMap::new();
    for (payer, holder, request, step, id, first_claim, from_block, valid_through, block, hash) in
        query.all(&core.db).await?
    {
        let (watched, pending) = by_payer.entry(payer).or_default();
        watched.push((holder, request, step));
        pending.push(Pending {
            id,
            first_claim,
            from_block,
            valid_through,
            landed: Option::zip(block, hash),
        });
    }
    if by_payer.is_empty() {
        return Ok(Backlog::Idle);
    }

    let pass = Pass { core, monitor, network, heads: monitor.heads(core.now()).await? };
    let is_open = by_payer.values().flat_map(|(_, pending)| pending).any(|each| each.landed.is_none());
    // One wallet that cannot be read does not hold up the others.
    let mut outcome = Ok(if is_open { Backlog::Open } else { Backlog::Idle });
    for (payer, (watched, pending)) in by_payer {
        let fates = monitor.chain.fates(payer, &pending, pass.heads).await.unwrap_or_else(|error| {
            outcome = Err(error.into());
            Vec::new()
        });
        let observation = |fate| match fate {
            Fate::Unchanged => None,
            Fate::Landed(landed) => Some(Observation::Landed(landed)),
            Fate::Undone(hash) => Some(Observation::Reorganised(hash)),
            Fate::Dead => Some(Observation::Dead),
        };
        let reports = watched
            .iter()
            .zip(fates)
            .filter_map(|(watched, fate)| Some(pass.report(watched, observation(fate)?)));
        try_join_all(reports.collect::<Vec<_>>()).await?;
    }
    outcome
}
