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

static OUTLAYS: Table<12> = Table {
    insert: "INSERT INTO outlays (holder_id, day, realm, agent_id, payee, payee_name, payments, value, unasked_value, first_at, last_at, last_value)",
    on_conflict: "ON CONFLICT (holder_id, day, realm, agent_id, payee) DO UPDATE SET payments = outlays.payments + excluded.payments,
        value = outlays.value + excluded.value, unasked_value = outlays.unasked_value + excluded.unasked_value,
        last_at = excluded.last_at, last_value = excluded.last_value",
};

#[derive(Default)]
struct Change {
    name: String,
    payments: i64,
    value: i64,
    unasked_value: i64,
    first_at: Option<Timestamp>,
    last: (Timestamp, Micros),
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
            *change = Change {
                name: ask.purpose.payee_name().unwrap_or(unnamed).to_owned(),
                payments: change.payments
                    + if step.landing().is_some() && step.action.is_none() { sign } else { 0 },
                value: change.value.saturating_add(signed),
                unasked_value: change.unasked_value.saturating_add(if was_asked { 0 } else { signed }),
                first_at: change.first_at.or(Some(at)),
                last: (at, request.steps().last().map_or(step.value, |payment| payment.value)),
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
                first_at.unwrap_or(last.0),
                last.0,
                last.1
            ]);
        }
        for day in unasked_days {
            jobs.add(&Task::DailyTotal { holder: holder.clone(), day }, holder, day + DAY)?;
        }
        rows.insert(tx).await
    }
}
