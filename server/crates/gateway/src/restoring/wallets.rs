//! Finds the wallets that a holder added after the backup.

use std::sync::Arc;

use purser_domain::{ids::HolderId, time::Timestamp};

use crate::{
    gateway::Core,
    holders::Wallet,
    networks::{Monitor, WatchError},
};

/// The search ends after this many in a row that hold nothing and have spent nothing.
const GAP: usize = 2;

async fn is_in_use(
    core: &Arc<Core>,
    holder: &HolderId,
    wallet: &Wallet,
    monitor: &Monitor,
    since: Timestamp,
) -> Result<bool, WatchError> {
    let owner = wallet.owner(holder, &monitor.network);
    Ok(monitor.holds_anything(core, &owner).await?
        || !monitor.chain.outflows(&monitor.network, owner.address, since).await?.is_empty())
}

pub(super) async fn add_those_in_use(
    core: &Arc<Core>,
    holder: &HolderId,
    monitors: &[&Monitor],
    since: Timestamp,
) -> Result<(), WatchError> {
    let known = Wallet::all_of(&core.db, holder).await?.len();
    let (mut in_use, mut account) = (known, known);
    while account < in_use + GAP
        && let Some(wallet) = Wallet::unlisted(core, holder, account).await?
    {
        account += 1;
        for monitor in monitors {
            if is_in_use(core, holder, &wallet, monitor, since).await? {
                in_use = account;
                break;
            }
        }
    }
    Ok(Wallet::list_up_to(core, holder, in_use).await?)
}
