//! Keeps a row for the watcher for every signed step whose fate is not final.

use std::collections::BTreeSet;

use purser_domain::request::StepState;

use super::books::Books;
use crate::{
    Result,
    db::{Table, Tx, params, sql},
};

static WATCHES: Table<9> = Table {
    insert: "INSERT INTO watches (claim, network, holder_id, request_id, step, from_block, expires_at, landed_block, landed_hash)",
    on_conflict: "ON CONFLICT (claim) DO UPDATE SET landed_block = excluded.landed_block, landed_hash = excluded.landed_hash",
};
static TRANSACTIONS: Table<8> = Table {
    insert: "INSERT INTO transactions (request_id, step, holder_id, network, payer, nonce, landed_block, landed_hash)",
    on_conflict: "ON CONFLICT (request_id, step) DO UPDATE SET landed_block = excluded.landed_block, landed_hash = excluded.landed_hash",
};

impl Books<'_> {
    /// Returns the networks that have a new signature to watch.
    pub(super) async fn write_watches(&self, tx: &mut Tx) -> Result<BTreeSet<String>> {
        let (mut watches, mut transactions, mut dead, mut networks) =
            (WATCHES.rows(), TRANSACTIONS.rows(), Vec::new(), BTreeSet::new());
        for (id, index) in &self.writes.steps {
            let Some(step) = self.requests.get(id).and_then(|request| request.steps().get(*index)) else {
                continue;
            };
            let (holder, transfer, index) = (&self.holder.id, &step.transfer, *index as u64);
            let (block, hash) = step.landing().map(|landing| (landing.block, landing.block_hash)).unzip();
            let is_final =
                step.state == StepState::Dead || step.ending().is_some_and(|landing| landing.is_fee_final);
            if step.state == StepState::Signed {
                networks.insert(transfer.network.to_string());
            }
            match (step.authorization(), step.transactions().next()) {
                (Some(signed), _) if is_final => dead.push(signed.nonce),
                (Some(signed), _) => watches.push(params![
                    signed.nonce,
                    &transfer.network,
                    holder,
                    id,
                    index,
                    step.first_block(),
                    signed.valid_before,
                    block,
                    hash
                ]),
                (_, Some(_)) if is_final => {
                    sql!("DELETE FROM transactions WHERE request_id = $1 AND step = $2", id, index)
                        .execute(tx)
                        .await?;
                }
                (_, Some(sent)) => transactions.push(params![
                    id,
                    index,
                    holder,
                    &transfer.network,
                    transfer.payer,
                    sent.nonce,
                    block,
                    hash
                ]),
                (None, None) => {}
            }
        }
        watches.insert(tx).await?;
        transactions.insert(tx).await?;
        if !dead.is_empty() {
            sql!("DELETE FROM watches WHERE claim IN (..)").list(dead).execute(tx).await?;
        }
        Ok(networks)
    }
}
