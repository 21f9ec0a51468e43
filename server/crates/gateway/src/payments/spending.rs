//! What a holder's agents have spent, for charts.

use purser_domain::{
    ids::AgentId,
    money::Micros,
    network::Realm,
    time::{DAY, Timestamp},
};

use crate::{
    HolderHandle, Result,
    db::sql,
    ledger::bars::{CHARTED_DAYS, first_charted_day},
};

const MOST_NAMED: u64 = 8;

/// Fees are included, and withdrawals are not.
#[derive(Clone, Debug)]
pub struct Breakdown {
    pub realm: Realm,
    pub total: Micros,
    pub unasked: Micros,
    /// Every one of the last 30 days in UTC, the oldest first.
    pub days: Vec<(Timestamp, Micros)>,
    /// The largest few, each with its name.
    pub agents: Vec<(AgentId, String, Micros)>,
    /// As `agents`. An address has an empty name.
    pub payees: Vec<(String, String, Micros)>,
}

impl HolderHandle {
    /// One for each realm in which anything was spent.
    pub async fn breakdowns(&self) -> Result<Vec<Breakdown>> {
        let (holder, first) = (&self.holder.id, first_charted_day(self.now()));
        let (mut snapshot, mut breakdowns) = (self.core.db.snapshot().await?, Vec::new());
        for realm in [Realm::Main, Realm::Test] {
            let days = sql!(
                "SELECT CAST(label AS BIGINT), value, unasked_value FROM bars WHERE holder_id = $1 AND realm = $2 AND chart = 'day' AND value > 0",
                holder,
                realm
            );
            let spent: Vec<(Timestamp, Micros, Micros)> = days.all(&mut snapshot).await?;
            if spent.is_empty() {
                continue;
            }
            let agents = sql!(
                "SELECT a.id, a.name, value FROM bars b JOIN agents a ON a.id = b.label
                 WHERE b.holder_id = $1 AND realm = $2 AND chart = 'agent' AND value > 0 ORDER BY value DESC, label LIMIT $3", holder, realm, MOST_NAMED);
            let payees = sql!(
                "SELECT label, payee_name, value FROM bars
                 WHERE holder_id = $1 AND realm = $2 AND chart = 'payee' AND value > 0 ORDER BY value DESC, label LIMIT $3", holder, realm, MOST_NAMED);
            let on = |day| spent.iter().find(|(spent_on, ..)| *spent_on == day).map(|(_, value, _)| *value);
            breakdowns.push(Breakdown {
                realm,
                total: spent.iter().map(|(_, value, _)| *value).sum(),
                unasked: spent.iter().map(|(.., unasked)| *unasked).sum(),
                days: (0..CHARTED_DAYS)
                    .map(|index| first + DAY * index)
                    .map(|day| (day, on(day).unwrap_or_default()))
                    .collect(),
                agents: agents.all(&mut snapshot).await?,
                payees: payees.all(&mut snapshot).await?,
            });
        }
        Ok(breakdowns)
    }
}
