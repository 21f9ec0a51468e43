//! Follows the transactions that wallets send themselves, by each account's nonce.

use std::collections::BTreeMap;

use purser_chains::{ChainError, Heads, Mined};
use purser_domain::{B256, address::Address, gas::PLAIN_GAS, request::Step};

use super::{Backlog, Pass, ROWS_PER_PASS, Result, Watched};
use crate::{
    Error,
    db::sql,
    ledger::{Observation, requests},
};

struct Sent {
    watched: Watched,
    nonce: u64,
    landed: Option<(u64, B256)>,
}

impl Pass<'_> {
    pub(super) async fn follow_transactions(&self) -> Result<Backlog> {
        let query = sql!(
            "SELECT payer, nonce, holder_id, request_id, step, landed_block, landed_hash FROM transactions WHERE network = $1 ORDER BY payer, nonce",
            self.network
        );
        let mut by_payer: BTreeMap<Address, Vec<Sent>> = BTreeMap::new();
        for (payer, nonce, holder, request, step, block, hash) in query.all(&self.core.db).await? {
            by_payer.entry(payer).or_default().push(Sent {
                watched: (holder, request, step),
                nonce,
                landed: Option::zip(block, hash),
            });
        }
        let is_open = by_payer.values().flatten().any(|sent| sent.landed.is_none());
        // One that cannot be read does not hold up the others.
        let mut outcome = Ok(if is_open { Backlog::Open } else { Backlog::Idle });
        for (payer, sent) in by_payer {
            let (chain, Heads { accepted, finalized, .. }) = (self.monitor.chain.evm()?, self.heads);
            let counts = [
                chain.sent_count(payer, accepted.number).await,
                chain.sent_count(payer, finalized.number).await,
            ];
            // A count that cannot be read shows nothing to be done yet.
            let counts = counts.map(|count| {
                count.unwrap_or_else(|error| {
                    outcome = Err(error.into());
                    0
                })
            });
            // While the newest block that holds one is intact, the others need no look until they are final.
            let is_intact = match sent.iter().filter_map(|sent| sent.landed).max() {
                Some((number, hash)) => self.block(number).await.is_ok_and(|block| block.hash == hash),
                None => true,
            };
            let is_due = |sent: &&Sent| !is_intact || sent.landed.is_none() || sent.nonce < counts[1];
            for sent in sent.iter().filter(is_due).take(ROWS_PER_PASS as usize) {
                outcome = self.follow(sent, counts).await.and(outcome);
            }
        }
        outcome
    }

    async fn follow(&self, sent: &Sent, [accepted_count, final_count]: [u64; 2]) -> Result<()> {
        let is_final = sent.nonce < final_count;
        if let Some((number, hash)) = sent.landed.filter(|(number, _)| *number <= self.heads.latest.number) {
            if self.block(number).await?.hash != hash {
                self.report(&sent.watched, Observation::Reorganised(hash)).await?;
            } else if !is_final {
                return Ok(());
            }
        }
        if sent.nonce >= accepted_count {
            return Ok(());
        }
        // Read after the counts, so that it has every attempt that could have taken the nonce.
        let holder = sent.watched.0.as_ref().ok_or_else(|| Error::internal("a transaction has no holder"))?;
        let request = requests::get(&self.core.db, holder, &sent.watched.1).await?;
        let step = request
            .steps()
            .get(sent.watched.2 as usize)
            .ok_or_else(|| Error::internal("a watch has no step"))?;
        let observation = match self
            .find_mined(step, if is_final { self.heads.finalized } else { self.heads.accepted }.number)
            .await?
        {
            Some(mined) => Observation::Mined { mined, is_final },
            None if is_final => self.prove_taken(step, sent.nonce).await?,
            None => return Ok(()),
        };
        self.report(&sent.watched, observation).await?;
        Ok(())
    }

    /// The attempt that the chain holds, in a block no later than `through`.
    async fn find_mined(&self, step: &Step, through: u64) -> Result<Option<Mined>> {
        for sent in step.transactions().rev() {
            let gas_limit =
                step.fee.as_ref().filter(|_| !sent.is_empty).map_or(PLAIN_GAS, |fee| fee.gas_limit);
            if let Some(mined) = self.monitor.chain.evm()?.mined(sent.hash, gas_limit).await?
                && mined.block <= through
                && self.block(mined.block).await?.hash == mined.block_hash
            {
                return Ok(Some(mined));
            }
        }
        Ok(None)
    }

    /// An absent receipt proves nothing. This finds the final block that used the nonce, and looks in it.
    async fn prove_taken(&self, step: &Step, nonce: u64) -> Result<Observation> {
        let chain = self.monitor.chain.evm()?;
        let (mut low, mut high) =
            (step.first_block().min(self.heads.finalized.number), self.heads.finalized.number);
        while low < high {
            let middle = low.midpoint(high);
            if chain.sent_count(step.transfer.payer, middle).await? > nonce {
                high = middle
            } else {
                low = middle + 1
            }
        }
        let in_block = chain.transactions_in(low).await?;
        if step.transactions().any(|sent| in_block.contains(&sent.hash)) {
            return Err(
                ChainError::Endpoint("has no receipt for a transaction in one of its blocks".into()).into()
            );
        }
        Ok(Observation::Dead)
    }
}
