//! Keeps the last 30 days summed by day, agent and payee, so that the charts cost the same however much was spent.

use std::collections::BTreeMap;

use purser_domain::{
    ids::HolderId,
    network::Realm,
    time::{DAY, Timestamp},
};

use super::Locked;
use crate::{
    Result,
    db::{Table, Tx, params, sql},
    gateway::Core,
    jobs::Next,
};

pub(crate) const CHARTED_DAYS: u32 = 30;

static BARS: Table<7> = Table {
    insert: "INSERT INTO bars (holder_id, realm, chart, label, payee_name, value, unasked_value)",
    on_conflict:
        "ON CONFLICT (holder_id, realm, chart, label) DO UPDATE SET payee_name = excluded.payee_name,
        value = bars.value + excluded.value, unasked_value = bars.unasked_value + excluded.unasked_value",
};

/// Its day, realm, agent and payee.
pub(super) type OutlayKey = (Timestamp, Realm, String, String);

/// What to add to each bar: a payee's name, a value, and the part of it that was not asked about.
#[derive(Default)]
pub(super) struct Bars(BTreeMap<(Realm, &'static str, String), (String, i64, i64)>);

impl Bars {
    pub fn add(&mut self, (day, realm, agent, payee): &OutlayKey, name: &str, value: i64, unasked: i64) {
        for (chart, label) in
            [("day", day.millis().to_string()), ("agent", agent.clone()), ("payee", payee.clone())]
        {
            let bar = self.0.entry((*realm, chart, label)).or_default();
            *bar = (name.to_owned(), bar.1.saturating_add(value), bar.2.saturating_add(unasked));
        }
    }

    pub async fn write(self, tx: &mut Tx, holder: &HolderId) -> Result<()> {
        let mut rows = BARS.rows();
        for ((realm, chart, label), (name, value, unasked)) in self.0 {
            rows.push(params![holder, realm, chart, label, name, value, unasked]);
        }
        rows.insert(tx).await
    }
}

pub(crate) fn first_charted_day(now: Timestamp) -> Timestamp {
    now.start_of_day() - DAY * (CHARTED_DAYS - 1)
}

/// Sums them afresh, once `oldest` has dropped out.
pub(crate) async fn rechart(core: &Core, holder: &HolderId, oldest: Timestamp) -> Result<Next> {
    // A restart makes every job due.
    if oldest >= first_charted_day(core.now()) {
        return Ok(Next::At(oldest + DAY * CHARTED_DAYS));
    }
    let (mut lock, mut bars) = (Locked::take(core, holder).await?, Bars::default());
    let outlays = sql!(
        "SELECT day, realm, agent_id, payee, payee_name, value, unasked_value FROM outlays
         WHERE holder_id = $1 AND day >= $2 AND agent_id <> '' ORDER BY day",
        holder,
        first_charted_day(lock.now)
    );
    for (day, realm, agent, payee, name, value, unasked) in
        outlays.all::<(_, _, _, _, String, _, _)>(&mut lock.tx).await?
    {
        bars.add(&(day, realm, agent, payee), &name, value, unasked);
    }
    sql!("DELETE FROM bars WHERE holder_id = $1", holder).execute(&mut lock.tx).await?;
    bars.write(&mut lock.tx, holder).await?;
    lock.commit().await.map(|()| Next::Done)
}
