//! Account nonces, handed out one at a time under the holder's lock.

use std::collections::BTreeMap;

use purser_domain::{
    address::Address,
    ids::HolderId,
    network::NetworkId,
    terms::Transfer,
    time::{HOUR, Timestamp},
};

use super::books::Books;
use crate::{
    Result,
    db::{Table, Tx, sql},
};

pub(super) type AccountKey = (NetworkId, Address);

pub(super) static ACCOUNTS: Table<5> = Table {
    insert: "INSERT INTO accounts (holder_id, network, address, next_nonce, allocated_at)",
    on_conflict: "ON CONFLICT (holder_id, network, address) DO UPDATE SET next_nonce = excluded.next_nonce, allocated_at = excluded.allocated_at",
};

/// An account that has been idle for an hour is left out, so that the chain's own count rules again.
pub(super) async fn load(
    tx: &mut Tx,
    holder: &HolderId,
    now: Timestamp,
) -> Result<BTreeMap<AccountKey, u64>> {
    let query = sql!(
        "SELECT network, address, next_nonce FROM accounts a WHERE holder_id = $1
         AND (allocated_at > $2 OR EXISTS (SELECT 1 FROM transactions t WHERE t.network = a.network AND t.payer = a.address))",
        holder, now - HOUR
    );
    Ok(query.all(tx).await?.into_iter().map(|(network, address, next)| ((network, address), next)).collect())
}

impl Books<'_> {
    /// Ours runs ahead while transactions wait; the chain's does when the phrase is used in another wallet app.
    pub(super) fn allocate_nonce(&mut self, transfer: &Transfer, sent_on_chain: u64) -> u64 {
        let key = (transfer.network.clone(), transfer.payer);
        let nonce = self.nonces.get(&key).map_or(sent_on_chain, |ours| sent_on_chain.max(*ours));
        self.nonces.insert(key.clone(), nonce.saturating_add(1));
        self.writes.nonces.insert(key);
        nonce
    }
}
