//! Reading a merchant's sales, waiting for one, and its takings by day.

use std::time::Duration;

use purser_domain::{
    ids::{MerchantId, SaleId},
    money::{Amount, Units},
    sale::{Sale, SaleState},
    time::{DAY, Timestamp},
};
use tokio::time::Instant;

use crate::{
    Error, MerchantHandle, Result,
    db::{Json, sql},
    tallies,
};

/// Short of the minute that callers are told to allow.
const CHAIN_WAIT: Duration = Duration::from_secs(55);
/// In case a wake-up from another node is lost.
const POLL_EVERY: Duration = Duration::from_secs(1);
const TAKINGS_DAYS: u32 = 30;

pub enum Cursor {
    Newest,
    OlderThan(SaleId),
    NewerThan(SaleId),
}

/// Newest first.
pub struct SalePage {
    pub sales: Vec<Sale>,
    pub has_more: bool,
}

pub(super) fn takings_scope(merchant: MerchantId, symbol: &str) -> String {
    format!("takings {merchant} {symbol}")
}

impl MerchantHandle {
    pub async fn sale(&self, id: &SaleId) -> Result<Sale> {
        let query =
            sql!("SELECT document FROM sales WHERE id = $1 AND merchant_id = $2", id, self.merchant.id);
        query.optional(&self.core.db).await?.map(|Json(sale)| sale).ok_or(Error::NotFound("payment intent"))
    }

    pub async fn sales(&self, limit: usize, cursor: &Cursor) -> Result<SalePage> {
        const OLDER: &str =
            "SELECT document FROM sales WHERE merchant_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3";
        const NEWER: &str =
            "SELECT document FROM sales WHERE merchant_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        let (text, from) = match cursor {
            Cursor::Newest => (OLDER, &SaleId::last()),
            Cursor::OlderThan(id) => (OLDER, id),
            Cursor::NewerThan(id) => (NEWER, id),
        };
        let rows = sql!(text, self.merchant.id, from, limit as u64 + 1).all(&self.core.db).await?;
        let has_more = rows.len() > limit;
        let mut sales: Vec<Sale> = rows.into_iter().take(limit).map(|Json(sale)| sale).collect();
        sales.sort_by(|a, b| b.id.cmp(&a.id));
        Ok(SalePage { sales, has_more })
    }

    /// Returns once the sale is no longer processing, or still is after nearly a minute.
    pub async fn await_chain(&self, id: &SaleId) -> Result<Sale> {
        let (deadline, mut changes) = (Instant::now() + CHAIN_WAIT, self.core.wakeups.listen(id.as_str()));
        loop {
            let (sale, left) = (self.sale(id).await?, deadline.saturating_duration_since(Instant::now()));
            if sale.state != SaleState::Processing || left.is_zero() {
                return Ok(sale);
            }
            changes.wait(left.min(POLL_EVERY)).await;
        }
    }

    /// For each token, what succeeded on each of the last 30 days in UTC, the oldest first. Refunds are not taken off.
    pub async fn takings(&self) -> Result<Vec<Vec<(Timestamp, Amount)>>> {
        let first_day = self.now().start_of_day() - DAY * (TAKINGS_DAYS - 1);
        let network = self.settings().networks.describe(&self.merchant.network);
        let mut takings = Vec::new();
        for asset in network.iter().flat_map(|network| &network.assets).filter(|asset| asset.token.is_some())
        {
            let days =
                tallies::by_minute(&self.core.db, &takings_scope(self.merchant.id, asset.symbol), first_day)
                    .await?;
            let taken = |day: Timestamp| {
                days.get(&day.minutes()).map_or(0, |units| u128::try_from(*units).unwrap_or(0))
            };
            takings.push(
                (0..TAKINGS_DAYS)
                    .map(|index| first_day + DAY * index)
                    .map(|day| (day, asset.amount(Units(taken(day)))))
                    .collect(),
            );
        }
        Ok(takings)
    }
}
