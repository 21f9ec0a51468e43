//! Terminals: where a merchant's payments are taken, each with an optional daily cap.

use purser_domain::{audit::MerchantChange, ids::MerchantId, money::Units, sanitize, time::Timestamp};

use super::{MerchantHandle, OwnedMerchant};
use crate::{
    Error, Result,
    db::{Conn, Tx, sql},
    gateway::Core,
    tallies,
};

const MAX_TERMINALS: usize = 50;

#[derive(Clone, Debug)]
pub struct Terminal {
    /// Such as `tml_ZP-7730-Q`. It is unique only within its merchant.
    pub id: String,
    pub name: String,
    /// USDC in any 24 hours.
    pub daily_cap: Option<Units>,
    pub is_active: bool,
}

pub(crate) fn scope(merchant: MerchantId, terminal: &str) -> String {
    format!("terminal {merchant} {terminal}")
}

pub(crate) async fn all_of<'a>(conn: impl Into<Conn<'a>>, merchant: MerchantId) -> Result<Vec<Terminal>> {
    let query = sql!(
        "SELECT id, name, daily_cap, is_active FROM terminals WHERE merchant_id = $1 ORDER BY position",
        merchant
    );
    Ok(query
        .all(conn)
        .await?
        .into_iter()
        .map(|(id, name, daily_cap, is_active)| Terminal { id, name, daily_cap, is_active })
        .collect())
}

/// Payments that are waiting or under way count too.
pub(crate) async fn taken_today<'a>(
    conn: impl Into<Conn<'a>>,
    merchant: MerchantId,
    terminal: &str,
    now: Timestamp,
) -> Result<Units> {
    Ok(Units(tallies::last_day(conn, &scope(merchant, terminal), now).await?.try_into().unwrap_or(0)))
}

pub(super) async fn insert(
    core: &Core,
    tx: &mut Tx,
    merchant: MerchantId,
    name: &str,
    daily_cap: Option<Units>,
) -> Result<()> {
    let existing = all_of(&mut *tx, merchant).await?;
    let draw = || {
        let number = u32::from_le_bytes(core.entropy.bytes());
        format!("tml_ZP-{:04}-{}", number % 10_000, char::from(b'A' + (number / 10_000 % 26) as u8))
    };
    let id =
        std::iter::repeat_with(draw).take(8).find(|id| existing.iter().all(|terminal| terminal.id != *id));
    let id = id
        .filter(|_| existing.len() < MAX_TERMINALS)
        .ok_or(Error::Conflict("A merchant can have at most 50 terminals."))?;
    sql!(
        "INSERT INTO terminals (merchant_id, id, position, name, daily_cap, is_active) VALUES ($1, $2, $3, $4, $5, 1)",
        merchant, id, existing.len() as u64, name, daily_cap
    ).execute(tx).await.map(drop)
}

impl MerchantHandle {
    pub async fn terminals(&self) -> Result<Vec<Terminal>> {
        all_of(&self.core.db, self.merchant.id).await
    }

    pub async fn taken_today(&self, terminal: &Terminal) -> Result<Units> {
        taken_today(&self.core.db, self.merchant.id, &terminal.id, self.now()).await
    }
}

impl OwnedMerchant {
    pub async fn add_terminal(&self, name: &str, daily_cap: Option<Units>) -> Result<()> {
        let name = sanitize::name(name, 60).ok_or_else(|| Error::invalid("Give the terminal a name."))?;
        let mut lock = self
            .begin(&MerchantChange::Terminal { terminal: &name, daily_cap, is_active: true }, None)
            .await?;
        insert(&self.core, &mut lock.tx, self.merchant.id, &name, daily_cap).await?;
        lock.commit().await
    }

    pub async fn change_terminal(&self, id: &str, daily_cap: Option<Units>, is_active: bool) -> Result<()> {
        let terminal = self
            .terminals()
            .await?
            .into_iter()
            .find(|terminal| terminal.id == id)
            .ok_or(Error::NotFound("terminal"))?;
        let mut lock =
            self.begin(&MerchantChange::Terminal { terminal: id, daily_cap, is_active }, None).await?;
        sql!(
            "UPDATE terminals SET daily_cap = $3, is_active = $4 WHERE merchant_id = $1 AND id = $2",
            self.merchant.id,
            terminal.id,
            daily_cap,
            is_active
        )
        .execute(&mut lock.tx)
        .await?;
        lock.commit().await
    }
}
