//! Totals of what has settled, by day, agent and payee, for charts and for "you have paid them before".

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    ids::HolderId,
    money::Micros,
    policy::Payee,
    request::{Authority, Request, Step},
    time::{DAY, Timestamp},
};

use super::bars::{Bars, CHARTED_DAYS, OutlayKey};
use crate::{
    Result,
    db::{Table, Tx, params},
    jobs::{Schedule, Task},
};

/// A change with no payment in it has a last value of zero.
static OUTLAYS: Table<12> = Table {
    insert: "INSERT INTO outlays (holder_id, day, realm, agent_id, payee, payee_name, payments, value, unasked_value, first_at, last_at, last_value)",
    on_conflict: "ON CONFLICT (holder_id, day, realm, agent_id, payee) DO UPDATE SET payments = outlays.payments + excluded.payments,
        value = outlays.value + excluded.value, unasked_value = outlays.unasked_value + excluded.unasked_value,
        last_at = CASE WHEN excluded.last_value = 0 THEN outlays.last_at ELSE excluded.last_at END,
        last_value = CASE WHEN excluded.last_value = 0 THEN outlays.last_value ELSE excluded.last_value END",
};

#[derive(Default)]
struct Change {
    name: String,
    payments: i64,
    value: i64,
    unasked_value: i64,
    first_at: Option<Timestamp>,
    /// The latest payment that landed. A fee alone is none.
    last: Option<(Timestamp, Micros)>,
}

#[derive(Default)]
pub(super) struct Outlays(BTreeMap<OutlayKey, Change>);

impl Outlays {
    /// Takes a step's old state off the totals and puts its new one on.
    pub fn recount(&mut self, request: &Request, old: Option<&Step>, new: Option<&Step>) {
        let (ask, was_asked) = (&request.ask, matches!(request.authority(), Some(Authority::Holder { .. })));
        for (step, sign) in [(old, -1), (new, 1)] {
            let Some((step, (value, at))) = step.and_then(|step| Some((step, step.counted().settled?)))
            else {
                continue;
            };
            // What a route costs goes under the seller that it was for.
            let paid = request.payment().map_or(&step.transfer, |(paid, _)| paid);
            let (agent, payee) =
                (ask.agent.as_ref().map(ToString::to_string), Payee::of(&ask.purpose, paid.payee));
            let unnamed = if ask.purpose.is_own_move() { "Swaps and bridges" } else { "" };
            let change = self
                .0
                .entry((at.start_of_day(), step.transfer.realm, agent.unwrap_or_default(), payee.to_string()))
                .or_default();
            let signed = value.millionths().saturating_mul(sign);
            let is_payment = step.landing().is_some() && step.action.is_none();
            *change = Change {
                name: ask.purpose.payee_name().unwrap_or(unnamed).to_owned(),
                payments: change.payments + if is_payment { sign } else { 0 },
                value: change.value.saturating_add(signed),
                unasked_value: change.unasked_value.saturating_add(if was_asked { 0 } else { signed }),
                first_at: change.first_at.or(Some(at)),
                last: (is_payment && sign > 0).then_some((at, step.value)).or(change.last),
            };
        }
    }

    pub async fn write(self, tx: &mut Tx, holder: &HolderId, jobs: &mut Schedule) -> Result<()> {
        let (mut bars, mut charted_days) = (Bars::default(), BTreeSet::new());
        for (key, change) in self.0.iter().filter(|((_, _, agent, _), _)| !agent.is_empty()) {
            bars.add(key, &change.name, change.value, change.unasked_value);
            charted_days.insert(key.0);
        }
        for day in charted_days {
            jobs.add(&Task::Rechart { holder: holder.clone(), day }, holder, day + DAY * CHARTED_DAYS)?;
        }
        bars.write(tx, holder).await?;

        let (mut rows, mut unasked_days) = (OUTLAYS.rows(), BTreeSet::new());
        for ((day, realm, agent, payee), Change { name, payments, value, unasked_value, first_at, last }) in
            self.0
        {
            let first_at = first_at.unwrap_or(day);
            unasked_days.extend((unasked_value > 0).then_some(day));
            rows.push(params![
                holder,
                day,
                realm,
                agent,
                payee,
                name,
                payments,
                value,
                unasked_value,
                first_at,
                last.map_or(first_at, |(at, _)| at),
                last.map_or(0, |(_, value)| value.millionths())
            ]);
        }
        for day in unasked_days {
            jobs.add(&Task::DailyTotal { holder: holder.clone(), day }, holder, day + DAY)?;
        }
        rows.insert(tx).await
    }
}
