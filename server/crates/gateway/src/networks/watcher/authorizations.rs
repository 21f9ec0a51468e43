//! Follows EIP-3009 authorizations, whoever collects them: from logs, a block range at a time.

use std::{collections::BTreeMap, convert::identity, ops::RangeInclusive};

use futures::{StreamExt, future::try_join_all, stream};
use purser_chains::Sighting;
use purser_domain::{
    B256,
    address::Address,
    ids::{HolderId, RequestId},
    time::{HOUR, Timestamp},
};

use super::{Backlog, Pass, ROWS_PER_PASS, Result, Watched};
use crate::{Error, db::sql, ledger::Observation};

const RANGES_PER_PASS: usize = 50;
const PARALLEL_READS: usize = 8;
/// Each read goes through the index of open watches.
const CLAIMS_PER_READ: usize = 1024;
/// New payments wait behind these.
const REPORTS_AT_A_TIME: usize = 32;

/// A watch's holder, request, step, claim, payer, symbol, first block and expiry.
type Expired = (Option<HolderId>, RequestId, u64, B256, Address, String, u64, Timestamp);

impl Pass<'_> {
    /// Each part runs even if an earlier one failed: an endpoint may have dropped old logs and still have its state.
    pub(super) async fn follow_authorizations(&self) -> Result<Backlog> {
        let scanned = async { self.scan(self.cursor().await?).await }.await;
        if matches!(scanned, Ok(Backlog::Behind)) {
            return scanned;
        }
        let (unchecked, unexpired) =
            (self.check_blocks(self.heads.finalized.number).await, self.expire().await);
        if unchecked? | unexpired? { Ok(Backlog::Behind) } else { scanned }
    }

    /// The last block scanned, unless the chain no longer has it.
    async fn cursor(&self) -> Result<Option<u64>> {
        let stored = sql!("SELECT block, block_hash FROM chain_cursors WHERE network = $1", self.network);
        let Some((number, hash)) = stored.optional::<(u64, B256)>(&self.core.db).await? else {
            return Ok(None);
        };
        // An endpoint that is behind the cursor has nothing to add, and is no proof of a reorganisation.
        if number > self.heads.latest.number {
            return Ok(Some(number));
        }
        match self.block(number).await {
            Ok(block) if block.hash == hash => Ok(Some(number)),
            Ok(_) => self.check_blocks(self.heads.latest.number).await.map(|_| None),
            // After a long quiet spell, the endpoint may have dropped it.
            Err(_) if number < self.heads.finalized.number => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Settles what landed after `cursor`, up to the acceptance depth.
    async fn scan(&self, cursor: Option<u64>) -> Result<Backlog> {
        let db = &self.core.db;
        let payers: Vec<Address> = sql!(
            "SELECT w.evm_address FROM holdings h JOIN wallets w ON w.id = h.wallet_id
             WHERE h.network = $1 AND h.reserved <> '0'
             UNION SELECT payer FROM watches WHERE network = $1 AND holder_id IS NULL AND landed_block IS NULL",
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
            self.settle(self.monitor.chain.evm()?.sightings(&payers, blocks).await?).await?;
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
        self.monitor.network.log_ranges(blocks).take(RANGES_PER_PASS)
    }

    async fn settle(&self, sightings: Vec<Sighting>) -> Result<()> {
        for sightings in sightings.chunks(CLAIMS_PER_READ) {
            let query = sql!(
                "SELECT claim, holder_id, request_id, step FROM watches WHERE (request_id, claim) IN
                 (SELECT request_id, claim FROM watches WHERE network = $1 AND landed_block IS NULL AND claim IN (..))",
                self.network
            );
            let rows = query.list(sightings.iter().map(|sighting| sighting.claim)).all(&self.core.db).await?;
            // An agent here may pay a seller whose facilitator is also here, so a claim can have two.
            let mut watches: BTreeMap<B256, Vec<Watched>> = BTreeMap::new();
            for (claim, holder, request, step) in rows {
                watches.entry(claim).or_default().push((holder, request, step));
            }
            for sightings in sightings.chunks(REPORTS_AT_A_TIME) {
                let reports = sightings.iter().flat_map(|sighting| {
                    watches.get(&sighting.claim).into_iter().flatten().map(|watched| {
                        self.report(
                            watched,
                            Observation::Sighted { sighting: sighting.clone(), is_final: false },
                        )
                    })
                });
                try_join_all(reports.collect::<Vec<_>>()).await?;
            }
        }
        Ok(())
    }

    /// Reopens payments whose block has left the chain, and stops watching those whose block is final.
    /// Returns whether there may be more.
    async fn check_blocks(&self, through: u64) -> Result<bool> {
        let db = &self.core.db;
        let landed: Vec<(u64, B256)> =
            sql!(
            "SELECT DISTINCT landed_block, landed_hash FROM watches WHERE network = $1 AND landed_block <= $2
             ORDER BY landed_block DESC LIMIT $3",
            self.network, through, ROWS_PER_PASS
        )
            .all(db)
            .await?;
        for &(number, hash) in &landed {
            if self.block(number).await?.hash != hash {
                // They may have landed again in blocks that were already scanned.
                db.write(sql!("DELETE FROM chain_cursors WHERE network = $1", self.network)).await?;
                let undone = sql!(
                    "SELECT holder_id, request_id, step FROM watches WHERE network = $1 AND landed_block = $2 AND landed_hash = $3",
                    self.network,
                    number,
                    hash
                );
                let undone: Vec<Watched> = undone.all(db).await?;
                try_join_all(
                    undone
                        .iter()
                        .map(|watched| self.report(watched, Observation::Reorganised(hash)))
                        .collect::<Vec<_>>(),
                )
                .await?;
            } else if number <= self.heads.finalized.number {
                db.write(sql!(
                    "DELETE FROM watches WHERE network = $1 AND landed_block = $2 AND landed_hash = $3",
                    self.network,
                    number,
                    hash
                ))
                .await?;
            }
        }
        Ok(landed.len() as i64 == ROWS_PER_PASS)
    }

    /// Resolves signatures that the finalized chain has outlived. Returns whether there may be more.
    async fn expire(&self) -> Result<bool> {
        let expired: Vec<Expired> = sql!(
            "SELECT holder_id, request_id, step, claim, payer, symbol, from_block, expires_at FROM watches WHERE network = $1 AND landed_block IS NULL AND expires_at < $2
             ORDER BY expires_at LIMIT $3",
            self.network, self.heads.finalized.time, ROWS_PER_PASS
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
    async fn resolve(
        &self,
        (holder, id, step, claim, payer, symbol, from_block, expires_at): Expired,
    ) -> Result<()> {
        let (finalized, chain) = (self.heads.finalized, self.monitor.chain.evm()?);
        let asset = self.monitor.network.asset(&symbol).ok_or(Error::NotFound("asset"))?;
        let mut observation = Observation::Dead;
        if chain.is_consumed(payer, asset, claim, finalized.number).await? {
            observation = Observation::ConsumedUnseen(finalized);
            for blocks in self.ranges(from_block..=finalized.number) {
                let seen = match chain.sightings(&[payer], blocks).await {
                    // The log is worth waiting for, but not for ever.
                    Err(_) if finalized.time.since(expires_at) > HOUR => break,
                    seen => seen?,
                };
                if let Some(sighting) = seen
                    .into_iter()
                    .find(|sighting| sighting.claim == claim && sighting.symbol == asset.symbol)
                {
                    observation = Observation::Sighted { sighting, is_final: true };
                    break;
                }
            }
        }
        // After a restore, a retry signs a nonce that the lost server used. That payment is already counted.
        if matches!(observation, Observation::ConsumedUnseen(_))
            && chain.is_consumed(payer, asset, claim, from_block).await.is_ok_and(identity)
        {
            observation = Observation::Dead;
        }
        self.report(&(holder, id, step), observation).await?;
        Ok(())
    }
}
