//! Running totals by the minute: relayer gas, terminals' caps and merchants' takings.

use std::collections::BTreeMap;

use purser_domain::{budget::Windows, time::Timestamp};

use crate::{
    Result,
    db::{Conn, Table, Tx, params, sql},
};

static TALLIES: Table<3> = Table {
    insert: "INSERT INTO tallies (scope, minute, amount)",
    on_conflict: "ON CONFLICT (scope, minute) DO UPDATE SET amount = tallies.amount + excluded.amount",
};

/// The caller holds the lock that guards each scope.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<(String, i64), i64>);

impl Changes {
    pub fn add(&mut self, scope: String, at: Timestamp, amount: i64) {
        let total = self.0.entry((scope, at.minutes())).or_default();
        *total = total.saturating_add(amount);
    }

    pub async fn write(self, tx: &mut Tx) -> Result<()> {
        let mut rows = TALLIES.rows();
        for ((scope, minute), amount) in self.0.into_iter().filter(|(_, amount)| *amount != 0) {
            rows.push(params![scope, minute, amount]);
        }
        rows.insert(tx).await
    }
}

pub(crate) async fn last_day<'a>(conn: impl Into<Conn<'a>>, scope: &str, now: Timestamp) -> Result<i64> {
    let from = Windows::at(now).day_from_minute;
    sql!(
        "SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM tallies WHERE scope = $1 AND minute >= $2",
        scope,
        from
    )
    .one(conn)
    .await
}

pub(crate) async fn by_minute<'a>(
    conn: impl Into<Conn<'a>>,
    scope: &str,
    from: Timestamp,
) -> Result<BTreeMap<i64, i64>> {
    let query =
        sql!("SELECT minute, amount FROM tallies WHERE scope = $1 AND minute >= $2", scope, from.minutes());
    Ok(query.all::<(i64, i64)>(conn).await?.into_iter().collect())
}
