//! What a holder's agents have spent, for charts.

use purser_domain::{
    ids::AgentId,
    money::Micros,
    network::Realm,
    time::{DAY, Timestamp},
};

use crate::{HolderHandle, Result, db::sql};

const DAYS: u32 = 30;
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
        let (holder, first) = (&self.holder.id, self.now().start_of_day() - DAY * (DAYS - 1));
        let (mut snapshot, mut breakdowns) = (self.core.db.snapshot().await?, Vec::new());
        for realm in [Realm::Main, Realm::Test] {
            let days = sql!(
                "SELECT day, CAST(SUM(value) AS BIGINT), CAST(SUM(unasked_value) AS BIGINT) FROM outlays
                 WHERE holder_id = $1 AND day >= $2 AND realm = $3 AND agent_id <> '' GROUP BY day HAVING SUM(value) > 0",
                holder, first, realm
            );
            let spent: Vec<(Timestamp, Micros, Micros)> = days.all(&mut snapshot).await?;
            if spent.is_empty() {
                continue;
            }
            let agents = sql!(
                "SELECT a.id, a.name, CAST(SUM(value) AS BIGINT) AS total FROM outlays o JOIN agents a ON a.id = o.agent_id
                 WHERE o.holder_id = $1 AND day >= $2 AND realm = $3 GROUP BY a.id, a.name HAVING SUM(value) > 0 ORDER BY total DESC, a.id LIMIT $4",
                holder, first, realm, MOST_NAMED
            );
            let payees = sql!(
                "SELECT payee, MAX(payee_name), CAST(SUM(value) AS BIGINT) AS total FROM outlays
                 WHERE holder_id = $1 AND day >= $2 AND realm = $3 AND agent_id <> '' GROUP BY payee HAVING SUM(value) > 0 ORDER BY total DESC, payee LIMIT $4",
                holder, first, realm, MOST_NAMED
            );
            let on = |day| spent.iter().find(|(spent_on, ..)| *spent_on == day).map(|(_, value, _)| *value);
            breakdowns.push(Breakdown {
                realm,
                total: spent.iter().map(|(_, value, _)| *value).sum(),
                unasked: spent.iter().map(|(.., unasked)| *unasked).sum(),
                days: (0..DAYS)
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
