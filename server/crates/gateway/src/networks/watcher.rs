//! Follows signed payments on chain: settles them from logs, a block range at a time, reopens what a
//! reorganisation undid, and releases a budget only on finalized proof that its signature is dead.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use futures::{StreamExt, future::try_join_all, stream};
use purser_chains::{Block, ChainError, Heads, Sighting};
use purser_domain::{
    B256,
    address::Address,
    ids::{HolderId, RequestId},
    network::NetworkId,
    time::Timestamp,
};

use super::monitor::Monitor;
use crate::{
    Error, Workers,
    db::sql,
    gateway::Core,
    jobs::Listener,
    ledger::{Change, requests},
};

/// Bounds on one pass, so that it ends soon however far behind it is.
const RANGES_PER_PASS: usize = 50;
const ROWS_PER_PASS: i64 = 256;
const PARALLEL_READS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Gateway(#[from] Error),
}

type Result<T> = std::result::Result<T, WatchError>;

/// How soon another pass is worth making.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// Nothing is open. Landed payments may still await finality.
    Idle,
    Open,
    /// The pass stopped at one of its bounds.
    Behind,
}

/// Which step a watch is for: holder, request and step index.
type Watched = (HolderId, RequestId, u64);

struct Pass<'a> {
    core: &'a Arc<Core>,
    monitor: &'a Monitor,
    network: &'a NetworkId,
    heads: Heads,
}

impl Workers {
    /// Rings when a payment is signed on `network`.
    pub fn listen_to_network(&self, network: &NetworkId) -> Listener {
        self.core.wakeups.listen(network.as_str())
    }

    pub async fn watch_once(&self, network: &NetworkId) -> Result<Backlog> {
        let Some(monitor) = self.core.monitors.get(network) else { return Ok(Backlog::Idle) };
        let backlog = watch(&self.core, monitor).await;
        monitor.keep_warm(&self.core).await?;
        backlog
    }
}

pub(crate) async fn watch(core: &Arc<Core>, monitor: &Monitor) -> Result<Backlog> {
    let _turn = monitor.watching.lock().await;
    let network = &monitor.network.id;
    let any = sql!("SELECT claim FROM watches WHERE network = $1 LIMIT 1", network);
    if any.optional::<B256>(&core.db).await?.is_none() {
        return Ok(Backlog::Idle);
    }
    // Heads come before watches: a signature that this pass does not see can only land in a later block.
    let pass = Pass { core, monitor, network, heads: monitor.heads(core.now()).await? };
    let cursor = pass.cursor().await?;
    let backlog = pass.scan(cursor).await?;
    if backlog == Backlog::Behind {
        return Ok(backlog);
    }
    let (unchecked, unexpired) =
        (pass.check_blocks(0..=pass.heads.finalized.number).await?, pass.expire().await?);
    Ok(if unchecked || unexpired { Backlog::Behind } else { backlog })
}

impl Pass<'_> {
    /// The last block scanned. After a reorganisation, steps back to what is final.
    async fn cursor(&self) -> Result<Option<u64>> {
        let stored = sql!("SELECT block, block_hash FROM chain_cursors WHERE network = $1", self.network);
        let Some((number, hash)) = stored.optional::<(u64, B256)>(&self.core.db).await? else {
            return Ok(None);
        };
        // An endpoint that is behind the cursor has nothing to add, and is no proof of a reorganisation.
        if number > self.heads.latest.number || self.block(number).await?.hash == hash {
            return Ok(Some(number));
        }
        tracing::warn!(network = %self.network, block = number, "the chain was reorganised");
        self.check_blocks(0..=self.heads.latest.number).await?;
        Ok(None)
    }

    async fn block(&self, number: u64) -> Result<Block> {
        let Heads { latest, accepted, finalized } = self.heads;
        match [latest, accepted, finalized].into_iter().find(|block| block.number == number) {
            Some(block) => Ok(block),
            None => Ok(self.monitor.chain.block(number).await?),
        }
    }

    /// Settles what landed after `cursor`, up to the acceptance depth.
    async fn scan(&self, cursor: Option<u64>) -> Result<Backlog> {
        let db = &self.core.db;
        let payers: Vec<Address> = sql!(
            "SELECT DISTINCT w.evm_address FROM holdings h JOIN wallets w ON w.id = h.wallet_id
             WHERE h.network = $1 AND h.reserved <> '0'",
            self.network
        )
        .all(db)
        .await?;
        if payers.is_empty() {
            return Ok(Backlog::Idle);
        }
        let accepted = self.heads.accepted.number;
        let mut next = cursor.map_or(0, |cursor| cursor + 1);
        if cursor.is_none() || accepted.saturating_sub(next) >= self.monitor.network.log_span {
            let oldest = sql!(
                "SELECT MIN(from_block) FROM watches WHERE network = $1 AND landed_block IS NULL",
                self.network
            );
            next = next.max(oldest.one::<Option<u64>>(db).await?.unwrap_or(accepted));
        }
        for blocks in self.ranges(next..=accepted) {
            let end = self.block(*blocks.end()).await?;
            self.settle(self.monitor.chain.sightings(&payers, blocks).await?).await?;
            db.write(sql!(
                "INSERT INTO chain_cursors (network, block, block_hash) VALUES ($1, $2, $3)
                 ON CONFLICT (network) DO UPDATE SET block = excluded.block, block_hash = excluded.block_hash",
                self.network, end.number, end.hash
            )).await?;
            next = end.number + 1;
        }
        Ok(if next <= accepted { Backlog::Behind } else { Backlog::Open })
    }

    fn ranges(&self, blocks: RangeInclusive<u64>) -> impl Iterator<Item = RangeInclusive<u64>> + use<> {
        let (span, last) = (self.monitor.network.log_span.max(1), *blocks.end());
        blocks
            .step_by(span as usize)
            .take(RANGES_PER_PASS)
            .map(move |from| from..=last.min(from.saturating_add(span - 1)))
    }

    async fn settle(&self, sightings: Vec<Sighting>) -> Result<()> {
        for sightings in sightings.chunks(128) {
            let query =
                sql!("SELECT claim, holder_id, request_id, step, network FROM watches WHERE claim IN (..)")
                    .list(sightings.iter().map(|sighting| sighting.claim));
            let watches: BTreeMap<B256, Watched> = query
                .all::<(_, _, _, _, NetworkId)>(&self.core.db)
                .await?
                .into_iter()
                .filter(|(.., network)| network == self.network)
                .map(|(claim, holder, request, step, _)| (claim, (holder, request, step)))
                .collect();
            let changes = sightings.iter().filter_map(|sighting| {
                let (holder, request, step) = watches.get(&sighting.claim)?;
                Some(self.core.change(
                    holder,
                    request,
                    Change::Sighted { step: *step as usize, sighting: sighting.clone(), is_final: false },
                ))
            });
            try_join_all(changes.collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// Reopens payments whose block has left the chain, and stops watching those whose block is final.
    /// Returns whether there may be more.
    async fn check_blocks(&self, blocks: RangeInclusive<u64>) -> Result<bool> {
        let db = &self.core.db;
        let landed: Vec<(u64, B256)> = sql!(
            "SELECT DISTINCT landed_block, landed_hash FROM watches WHERE network = $1 AND landed_block BETWEEN $2 AND $3
             ORDER BY landed_block DESC LIMIT $4",
            self.network, *blocks.start(), *blocks.end(), ROWS_PER_PASS
        ).all(db).await?;
        for &(number, block_hash) in &landed {
            if self.block(number).await?.hash != block_hash {
                let undone = sql!(
                    "SELECT holder_id, request_id, step FROM watches WHERE network = $1 AND landed_block = $2 AND landed_hash = $3",
                    self.network,
                    number,
                    block_hash
                );
                // They may have landed again in blocks that were already scanned.
                db.write(sql!("DELETE FROM chain_cursors WHERE network = $1", self.network)).await?;
                let reopen = |(holder, request, step): Watched| {
                    self.core.change(
                        &holder,
                        &request,
                        Change::Reorganised { step: step as usize, block_hash },
                    )
                };
                try_join_all(undone.all(db).await?.into_iter().map(reopen).collect::<Vec<_>>()).await?;
            } else if number <= self.heads.finalized.number {
                db.write(sql!(
                    "DELETE FROM watches WHERE network = $1 AND landed_block = $2 AND landed_hash = $3",
                    self.network,
                    number,
                    block_hash
                ))
                .await?;
            }
        }
        Ok(landed.len() as i64 == ROWS_PER_PASS && *blocks.end() <= self.heads.finalized.number)
    }

    /// Resolves signatures that the finalized chain has outlived. Returns whether there may be more.
    async fn expire(&self) -> Result<bool> {
        let finalized_at: Timestamp = self.heads.finalized.time;
        let expired: Vec<Watched> = sql!(
            "SELECT holder_id, request_id, step FROM watches WHERE network = $1 AND landed_block IS NULL AND expires_at < $2
             ORDER BY expires_at LIMIT $3",
            self.network, finalized_at, ROWS_PER_PASS
        ).all(&self.core.db).await?;
        let is_full = expired.len() as i64 == ROWS_PER_PASS;
        // One that cannot be read does not hold up the others.
        let resolved: Vec<_> = stream::iter(expired)
            .map(|watched| self.resolve(watched))
            .buffered(PARALLEL_READS)
            .collect()
            .await;
        resolved.into_iter().collect::<Result<()>>()?;
        Ok(is_full)
    }

    /// An absent log proves nothing, so this asks the token itself.
    async fn resolve(&self, (holder, id, step): Watched) -> Result<()> {
        let (request, step, finalized) =
            (requests::get(&self.core.db, &holder, &id).await?, step as usize, self.heads.finalized);
        let (transfer, attempt, asset) = request
            .steps()
            .get(step)
            .and_then(|step| {
                Some((
                    &step.transfer,
                    step.attempts.first()?,
                    self.monitor.network.asset(&step.transfer.amount.symbol)?,
                ))
            })
            .ok_or_else(|| Error::internal("a watch has no signed step"))?;
        let chain = &self.monitor.chain;
        let is_consumed = chain.is_consumed(transfer.payer, asset, attempt.claim(), finalized.number).await?;
        let mut change = Change::Expired { step, is_consumed, finalized };
        if is_consumed {
            for blocks in self.ranges(attempt.from_block..=finalized.number) {
                let mut seen = chain.sightings(&[transfer.payer], blocks).await?.into_iter();
                if let Some(sighting) =
                    seen.find(|sighting| sighting.claim == attempt.claim() && sighting.symbol == asset.symbol)
                {
                    change = Change::Sighted { step, sighting, is_final: true };
                    break;
                }
            }
        }
        self.core.change(&holder, &id, change).await?;
        Ok(())
    }
}
