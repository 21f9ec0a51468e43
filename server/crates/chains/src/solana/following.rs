//! Finds a wallet's transactions. One that a seller's side completed goes by that side's signature, so it is
//! looked for in the wallet's history, by the wallet's own.

use std::{collections::BTreeMap, sync::Arc};

use purser_domain::{B256, address::Address, money::Units};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::json;

use super::{Solana, transaction::MEMO_CLAIM};
use crate::{
    ChainError,
    expiring::{Fate, Landed, Pending},
};

pub(super) const PAGE: usize = 1000;
const MOST_PAGES: usize = 10;
/// Public endpoints allow 40 calls of one method in ten seconds.
const READS_PER_PASS: usize = 30;

#[derive(Deserialize)]
struct Listed {
    signature: String,
    slot: u64,
    memo: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Seen {
    slot: u64,
    meta: Meta,
    transaction: Signatures,
}

#[derive(Deserialize)]
struct Meta {
    err: Option<IgnoredAny>,
    fee: u64,
}

#[derive(Deserialize)]
struct Signatures {
    signatures: Vec<String>,
}

impl Solana {
    pub(super) async fn read_transaction<T: DeserializeOwned>(
        &self,
        signature: &str,
    ) -> Result<T, ChainError> {
        let options =
            json!({ "commitment": "finalized", "encoding": "json", "maxSupportedTransactionVersion": 1 });
        let seen: Option<T> = self.call("getTransaction", json!([signature, options])).await?;
        seen.ok_or_else(|| ChainError::Endpoint("lists a transaction that it does not have".into()))
    }

    async fn transaction(&self, signature: &str) -> Result<Arc<Seen>, ChainError> {
        if let Some(seen) = self.seen.get(signature) {
            return Ok(seen);
        }
        let seen = Arc::<Seen>::new(self.read_transaction(signature).await?);
        self.seen.insert(signature.to_owned(), seen.clone());
        Ok(seen)
    }

    /// What names `payer`, from one slot to at least another, the newest first; and whether that is all.
    async fn listing(
        &self,
        payer: Address,
        from: u64,
        through: u64,
    ) -> Result<(Vec<Listed>, bool), ChainError> {
        let mut listing: Vec<Listed> = Vec::new();
        for _ in 0..MOST_PAGES {
            let before = listing.last().map(|oldest| &oldest.signature);
            let options = json!({ "commitment": "finalized", "minContextSlot": through, "limit": PAGE, "before": before });
            let mut page: Vec<Listed> = self.call("getSignaturesForAddress", json!([payer, options])).await?;
            page.retain(|listed| listed.slot >= from);
            let is_last = page.len() < PAGE;
            listing.extend(page);
            if is_last {
                return Ok((listing, true));
            }
        }
        Ok((listing, false))
    }

    /// The wallet's transactions by each of their signatures, and whether none is left unread.
    /// Anyone can add to its history, so the likeliest are read first, and only so many at a time.
    async fn history(
        &self,
        payer: Address,
        pending: &[Pending],
        through: u64,
    ) -> Result<(BTreeMap<String, Arc<Seen>>, bool), ChainError> {
        let from = pending.iter().map(|each| each.from_block).min().unwrap_or_default();
        let (mut listing, mut is_whole) = self.listing(payer, from, through).await?;
        listing.sort_by_cached_key(|Listed { signature, slot, memo }| {
            let is_like = |each: &Pending| {
                each.id == *signature
                    || memo
                        .as_ref()
                        .zip(each.first_claim.strip_prefix(MEMO_CLAIM))
                        .is_some_and(|(memo, ours)| memo.ends_with(ours))
            };
            (!pending.iter().any(is_like), *slot)
        });
        let (mut history, mut reads) = (BTreeMap::new(), 0);
        for listed in listing {
            let is_new = !self.seen.contains_key(&listed.signature);
            reads += usize::from(is_new);
            if is_new && reads > READS_PER_PASS {
                is_whole = false;
                continue;
            }
            let seen = self.transaction(&listed.signature).await?;
            history.extend(
                seen.transaction.signatures.iter().map(|signature| (signature.clone(), seen.clone())),
            );
        }
        Ok((history, is_whole))
    }

    pub(crate) async fn fates(&self, payer: Address, pending: &[Pending]) -> Result<Vec<Fate>, ChainError> {
        // Read before the history, which must then reach at least this far.
        let finalized = self.finalized().await?;
        let (mut history, mut is_whole) = self.history(payer, pending, finalized.absolute_slot).await?;
        let is_expired = |each: &Pending| finalized.block_height > each.valid_through;
        let mut kept_from = u64::MAX;
        if is_whole && pending.iter().any(|each| is_expired(each) && !history.contains_key(&each.id)) {
            // Absence proves something only where the endpoint still has every block that it could be in.
            // One address can front several nodes, so the absence must show both before and after that answer.
            kept_from = self.call("getFirstAvailableBlock", json!([])).await?;
            let again = self.history(payer, pending, finalized.absolute_slot).await?;
            history.extend(again.0);
            is_whole = again.1;
        }
        let fate = |each: &Pending| match history.get(&each.id) {
            Some(seen) => Fate::Landed(Landed {
                block: seen.slot,
                block_hash: B256::ZERO,
                transaction: seen.transaction.signatures.first().cloned().unwrap_or_default(),
                failure_fee: seen.meta.err.map(|_| Units(seen.meta.fee.into())),
                is_final: true,
            }),
            None if is_whole && is_expired(each) && kept_from <= each.from_block => Fate::Dead,
            None => Fate::Unchanged,
        };
        Ok(pending.iter().map(fate).collect())
    }
}
