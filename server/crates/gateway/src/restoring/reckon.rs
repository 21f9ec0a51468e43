//! Reads from the chains what a restored holder's wallets spent after the backup.

use std::collections::BTreeSet;

use purser_domain::{
    ids::{HolderId, RequestId},
    policy::Restored,
    request::Request,
    time::{DAY, MINUTE},
};

use super::{found, wallets};
use crate::{
    Workers,
    db::sql,
    gateway::Core,
    holders::{Holder, Wallet},
    ledger::{Command, Reckoning, requests},
    networks::WatchError,
};

type Result<T> = std::result::Result<T, WatchError>;

/// The transactions of the requests that the backup has, and that could have landed after it.
async fn recorded(core: &Core, holder: &HolderId, restored: Restored) -> Result<BTreeSet<String>> {
    let (mut known, mut after) = (BTreeSet::new(), RequestId::first_at(restored.open_since));
    loop {
        let query = sql!(
            "SELECT document FROM requests WHERE holder_id = $1 AND id > $2 ORDER BY id LIMIT 500",
            holder,
            &after
        );
        let page = requests::select(query, &core.db).await?;
        for step in page.iter().flat_map(Request::steps) {
            known.extend(step.ending().and_then(|landing| landing.transaction.clone()));
            known.extend(step.transactions().map(|sent| sent.hash.to_string()));
        }
        match page.last() {
            Some(last) => after = last.id().clone(),
            None => return Ok(known),
        }
    }
}

impl Workers {
    /// Returns whether any holder is still waiting for this.
    pub async fn reckon_once(&self) -> crate::Result<bool> {
        let mut is_waiting = false;
        for holder in Holder::being_restored(&self.core).await? {
            let Some(restored) = holder.controls.restored else { continue };
            is_waiting |= !self.reckon(&holder, restored).await.unwrap_or_else(|error| {
     tracing::warn!(holder = %holder.id, "what was spent since the backup cannot be read yet: {error}");
     false
   });
        }
        Ok(is_waiting)
    }

    /// Returns false until every chain is final past the last signature's life.
    async fn reckon(&self, holder: &Holder, restored: Restored) -> Result<bool> {
        let core = &self.core;
        let monitors: Vec<_> =
            core.settings.networks.iter().filter_map(|network| core.monitors.get(&network.id)).collect();
        for monitor in &monitors {
            monitor.verify(core.now()).await?;
            if core.now() < restored.quiet_at || monitor.chain.final_block().await?.time < restored.quiet_at {
                return Ok(false);
            }
            core.catch_up(&monitor.network.id).await;
        }
        // Until the watcher has seen the backup's own payments land, they would be taken for others.
        let unresolved = sql!("SELECT COUNT(*) FROM (SELECT network FROM watches WHERE holder_id = $1 AND landed_block IS NULL
                UNION ALL SELECT network FROM expiring WHERE holder_id = $1 AND landed_block IS NULL) AS unresolved
             WHERE network IN (..)", &holder.id);
        if unresolved.list(monitors.iter().map(|monitor| &monitor.network.id)).one(&core.db).await? {
            return Ok(false);
        }
        // What is older than 30 days counts against no limit.
        let since = (restored.backed_up_at - MINUTE * 2).max(core.now() - DAY * 30);
        wallets::add_those_in_use(core, &holder.id, &monitors, since).await?;
        let (known, mut found) = (recorded(core, &holder.id, restored).await?, Vec::new());
        for wallet in Wallet::all_of(&core.db, &holder.id).await? {
            for monitor in &monitors {
                let (network, owner) = (&monitor.network, wallet.owner(&holder.id, &monitor.network));
                for outflow in monitor.chain.outflows(network, owner.address, since).await? {
                    if !known.contains(&outflow.transaction) {
                        found.push(found::request(core, holder, &owner, network, outflow).await?);
                    }
                }
            }
        }
        let agents = sql!(
            "SELECT id FROM agents WHERE holder_id = $1 AND (is_disconnected = 1 OR revoked_at IS NULL)",
            &holder.id
        );
        let passes = sql!("SELECT id FROM passes WHERE holder_id = $1", &holder.id);
        let reckoning =
            Reckoning { found, agents: agents.all(&core.db).await?, passes: passes.all(&core.db).await? };
        core.submit(&holder.id, Command::Reckon(reckoning)).await?;
        Ok(true)
    }
}
