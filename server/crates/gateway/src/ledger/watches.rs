//! Keeps a row for the watcher for every signed step whose fate is not final, and one for the relayer.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    request::{Step, StepState},
    time::Timestamp,
};

use super::books::Books;
use crate::{
    Result,
    db::{Table, Tx, params, sql},
    relayer::{self, Cargo, Queue, Sponsor},
};

static WATCHES: Table<11> = Table {
    insert: "INSERT INTO watches (claim, network, holder_id, request_id, step, payer, symbol, from_block, expires_at, landed_block, landed_hash)",
    on_conflict: "ON CONFLICT (request_id, claim) DO UPDATE SET step = excluded.step,
        landed_block = excluded.landed_block, landed_hash = excluded.landed_hash",
};
static TRANSACTIONS: Table<8> = Table {
    insert: "INSERT INTO transactions (request_id, step, holder_id, network, payer, nonce, landed_block, landed_hash)",
    on_conflict: "ON CONFLICT (request_id, step) DO UPDATE SET landed_block = excluded.landed_block, landed_hash = excluded.landed_hash",
};

static EXPIRING: Table<11> = Table {
    insert: "INSERT INTO expiring (request_id, step, holder_id, network, payer, id, first_claim, from_block, valid_through, landed_block, landed_hash)",
    on_conflict: "ON CONFLICT (request_id, step) DO UPDATE SET landed_block = excluded.landed_block, landed_hash = excluded.landed_hash",
};
static CLAIMS: Table<3> = Table {
    insert: "INSERT INTO claims (holder_id, claim, expires_at)",
    on_conflict: "ON CONFLICT (holder_id, claim) DO UPDATE SET expires_at = excluded.expires_at",
};

fn is_final(step: &Step) -> bool {
    step.state == StepState::Dead || step.ending().is_some_and(|landing| landing.is_fee_final)
}

impl Books<'_> {
    pub(super) async fn write_expiring(&self, tx: &mut Tx) -> Result<()> {
        let (mut watches, mut claims, holder) = (EXPIRING.rows(), BTreeMap::new(), &self.holder.id);
        for (id, index) in &self.writes.steps {
            let step = self.requests.get(id).and_then(|request| request.steps().get(*index));
            let Some((step, signed)) = step.and_then(|step| Some((step, step.expiring()?))) else { continue };
            if is_final(step) {
                sql!("DELETE FROM expiring WHERE request_id = $1 AND step = $2", id, *index as u64)
                    .execute(tx)
                    .await?;
                continue;
            }
            let ((block, hash), transfer) =
                (step.landing().map(|landing| (landing.block, landing.block_hash)).unzip(), &step.transfer);
            watches.push(params![
                id,
                *index as u64,
                holder,
                &transfer.network,
                transfer.payer,
                signed.id.as_str(),
                signed.claims.first().cloned(),
                step.first_block(),
                signed.valid_through,
                block,
                hash
            ]);
            claims.extend(
                signed
                    .claims
                    .iter()
                    .filter(|_| signed.claimed_until > self.now)
                    .map(|claim| (claim.as_str(), signed.claimed_until)),
            );
        }
        for claim in &self.writes.route_claims {
            if self.claims.contains(claim) {
                claims.insert(claim, Timestamp::NEVER);
            } else {
                sql!("DELETE FROM claims WHERE holder_id = $1 AND claim = $2", holder, claim.as_str())
                    .execute(tx)
                    .await?;
            }
        }
        let mut rows = CLAIMS.rows();
        claims.into_iter().for_each(|(claim, until)| rows.push(params![holder, claim, until]));
        rows.insert(tx).await?;
        watches.insert(tx).await
    }

    /// Hands the relayer each authorization that is its to carry. Returns the topics to ring.
    pub(super) async fn write_relays(&self, tx: &mut Tx) -> Result<BTreeSet<String>> {
        let mut queue = Queue::default();
        for (request, index) in
            self.writes.steps.iter().filter_map(|(id, index)| Some((self.requests.get(id)?, *index)))
        {
            let step = request
                .steps()
                .get(index)
                .filter(|step| request.is_relayed() && step.state == StepState::Signed);
            let Some((Step { transfer, .. }, signed)) =
                step.and_then(|step| Some((step, step.authorization()?)))
            else {
                continue;
            };
            let holder = self.holder.id.clone();
            let sponsor = request
                .ask
                .purpose
                .merchant()
                .map_or(Sponsor::Holder(holder.clone()), |sale| Sponsor::Merchant(sale.merchant));
            let id = relayer::claim_id(&transfer.network, transfer.payer, signed.nonce);
            queue.add(
                (&transfer.network, id),
                Cargo::Own(holder, request.id().clone()),
                sponsor,
                signed.valid_before,
                self.now,
            )?;
        }
        queue.write(tx).await
    }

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
            let is_final = is_final(step);
            if step.state == StepState::Signed {
                networks.insert(transfer.network.to_string());
            }
            // A mint that is tried again moves the later steps along, so the row at this index may be another's.
            if self.requests.get(id).is_some_and(|request| request.route().is_some()) {
                sql!("DELETE FROM transactions WHERE request_id = $1 AND step = $2", id, index)
                    .execute(tx)
                    .await?;
            }
            match (step.authorization(), step.transactions().next()) {
                (Some(signed), _) if is_final => dead.push((id, signed.nonce)),
                (Some(signed), _) => watches.push(params![
                    signed.nonce,
                    &transfer.network,
                    holder,
                    id,
                    index,
                    transfer.payer,
                    transfer.amount.symbol.as_str(),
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
            sql!("DELETE FROM watches WHERE request_id IN (..) AND claim IN (..)")
                .list(dead.iter().map(|(id, _)| *id))
                .list(dead.iter().map(|(_, claim)| *claim))
                .execute(tx)
                .await?;
        }
        Ok(networks)
    }
}
