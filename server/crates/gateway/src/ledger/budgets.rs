//! Stored budgets: one for each holder and each agent, in each realm.

use std::collections::BTreeMap;

use purser_domain::{
    budget::{Budget, Windows},
    money::Micros,
    network::Realm,
    time::Timestamp,
};

use crate::{
    Result,
    db::{Conn, Json, Table, sql},
};

/// A holder's or an agent's id, and a realm.
pub(crate) type BudgetKey = (String, Realm);

pub(super) static BUDGETS: Table<6> = Table {
    insert: "INSERT INTO budgets (scope, realm, reserved, settled_ever, last_mark_minute, pace)",
    on_conflict: "ON CONFLICT (scope, realm) DO UPDATE SET reserved = excluded.reserved,
        settled_ever = excluded.settled_ever, last_mark_minute = excluded.last_mark_minute, pace = excluded.pace",
};

pub(super) static MARKS: Table<4> =
    Table { insert: "INSERT INTO budget_marks (scope, realm, minute, settled_before)", on_conflict: "" };

/// Has an entry for both realms of every scope asked for.
pub(crate) async fn load<'a>(
    conn: impl Into<Conn<'a>>,
    scopes: &[&str],
    now: Timestamp,
) -> Result<BTreeMap<BudgetKey, Budget>> {
    let windows = Windows::at(now);
    let query = sql!(
        "SELECT scope, realm, reserved, settled_ever, last_mark_minute, pace,
            (SELECT settled_before FROM budget_marks m
             WHERE m.scope = b.scope AND m.realm = b.realm AND minute >= $1 ORDER BY minute LIMIT 1),
            (SELECT settled_before FROM budget_marks m
             WHERE m.scope = b.scope AND m.realm = b.realm AND minute >= $2 ORDER BY minute LIMIT 1)
         FROM budgets b WHERE scope IN (..)",
        windows.day_from_minute,
        windows.month_from_minute
    );
    let unused = |scope: &&str| {
        [Realm::Main, Realm::Test].map(|realm| ((scope.to_string(), realm), Budget::default()))
    };
    let mut budgets: BTreeMap<_, _> = scopes.iter().flat_map(unused).collect();
    for row in query.list(scopes.iter().copied()).all(conn).await? {
        let (scope, realm, reserved, settled_ever, last_mark_minute, Json(pace), before_day, before_month) =
            row;
        let since = |before: Option<i64>| {
            before.map_or(Ok(Micros::ZERO), |before| {
                Micros::new(Micros::millionths(settled_ever).saturating_sub(before))
            })
        };
        let (settled_today, settled_this_month) = (since(before_day)?, since(before_month)?);
        budgets.insert(
            (scope, realm),
            Budget { reserved, settled_ever, settled_today, settled_this_month, last_mark_minute, pace },
        );
    }
    Ok(budgets)
}
