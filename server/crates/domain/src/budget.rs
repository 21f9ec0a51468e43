//! Running totals: what a holder or an agent has spent, and what a wallet still has to spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    money::{Micros, OutOfRange, Units},
    request::Draw,
    time::{DAY, Timestamp},
};

const MONTH: Duration = DAY.saturating_mul(30);

/// The oldest minute that each rolling window still counts. A minute counts until all of it has aged out.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub day_from_minute: i64,
    pub month_from_minute: i64,
}

impl Windows {
    pub fn at(now: Timestamp) -> Self {
        Self { day_from_minute: (now - DAY).minutes(), month_from_minute: (now - MONTH).minutes() }
    }
}

/// Notes the lifetime total just before a minute's first settlement. What was settled in a window is then
/// today's total less the window's first mark: one look-up, however many payments there were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub minute: i64,
    pub settled_before: Micros,
}

/// Payments in each of the last 60 seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pace(Vec<(u64, u32)>);

impl Pace {
    fn is_recent(second: u64, now: Timestamp) -> bool {
        second.abs_diff(now.seconds()) <= 60
    }

    fn count(&self, now: Timestamp) -> u32 {
        let recent = self.0.iter().filter(|(second, _)| Self::is_recent(*second, now));
        recent.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    pub fn record(&mut self, now: Timestamp) {
        self.0.retain(|(second, _)| Self::is_recent(*second, now));
        match self.0.last_mut() {
            Some((second, count)) if *second == now.seconds() => *count = count.saturating_add(1),
            _ => self.0.push((now.seconds(), 1)),
        }
    }
}

/// One holder's or one agent's spending in one realm.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub reserved: Micros,
    pub settled_ever: Micros,
    pub settled_today: Micros,
    pub settled_this_month: Micros,
    pub last_mark_minute: i64,
    pub pace: Pace,
}

/// What counts against each limit now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub day: Micros,
    pub month: Micros,
    pub payments_this_minute: u32,
    /// The part of both that is not collected yet.
    pub reserved: Micros,
}

impl Budget {
    pub fn usage(&self, now: Timestamp) -> Usage {
        let with_reserved = |settled: Micros| settled.saturating_add(self.reserved);
        Usage {
            day: with_reserved(self.settled_today),
            month: with_reserved(self.settled_this_month),
            payments_this_minute: self.pace.count(now),
            reserved: self.reserved,
        }
    }

    /// Counts `value` as settled. Returns the mark to store, if this is the minute's first settlement.
    /// If the clock has gone back it joins the newest mark, so it ages out late and never early.
    pub fn settle(&mut self, value: Micros, now: Timestamp) -> Result<Option<Mark>, OutOfRange> {
        let mark = Mark { minute: now.minutes(), settled_before: self.settled_ever };
        self.settled_ever = self.settled_ever.checked_add(value)?;
        self.settled_today = self.settled_today.checked_add(value)?;
        self.settled_this_month = self.settled_this_month.checked_add(value)?;
        let is_new = mark.minute > self.last_mark_minute;
        self.last_mark_minute = self.last_mark_minute.max(mark.minute);
        Ok(is_new.then_some(mark))
    }

    /// Takes back a settlement that was undone or restated. The caller lowers the marks after `settled_at`.
    pub fn unsettle(
        &mut self,
        value: Micros,
        settled_at: Timestamp,
        now: Timestamp,
    ) -> Result<(), OutOfRange> {
        let windows = Windows::at(now);
        self.settled_ever = self.settled_ever.checked_sub(value)?;
        if settled_at.minutes() >= windows.day_from_minute {
            self.settled_today = self.settled_today.left_after(value);
        }
        if settled_at.minutes() >= windows.month_from_minute {
            self.settled_this_month = self.settled_this_month.left_after(value);
        }
        Ok(())
    }
}

/// What the ledger has promised and paid from one wallet, in one asset on one network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    pub reserved: Units,
    pub spent_ever: Units,
    /// Burned on another network, and not yet minted on this one.
    pub arriving: Units,
}

/// A balance read from the chain, with what the ledger had spent just before it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Balance {
    pub units: Units,
    pub spent_before: Units,
}

impl Holding {
    pub fn add(&mut self, draw: Draw<'_>) -> Result<(), OutOfRange> {
        *self = Self {
            reserved: self.reserved.checked_add(draw.reserved)?,
            spent_ever: self.spent_ever.checked_add(draw.spent)?,
            ..*self
        };
        Ok(())
    }

    pub fn remove(&mut self, draw: Draw<'_>) -> Result<(), OutOfRange> {
        *self = Self {
            reserved: self.reserved.checked_sub(draw.reserved)?,
            spent_ever: self.spent_ever.checked_sub(draw.spent)?,
            ..*self
        };
        Ok(())
    }

    /// What the wallet can still promise. Payments settled since the balance was read are taken off too.
    pub fn cover(self, balance: Balance) -> Units {
        let funded = Units(balance.units.0.saturating_add(balance.spent_before.0));
        funded.saturating_sub(self.spent_ever).saturating_sub(self.reserved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures::NOW, time::MINUTE};

    #[test]
    fn only_a_later_minute_makes_a_new_mark() {
        let mut budget = Budget::default();
        let one = Micros::whole(1);
        let mut settle = |at| budget.settle(one, at).unwrap().map(|mark| mark.settled_before);
        assert_eq!(settle(*NOW), Some(Micros::ZERO));
        assert_eq!(settle(*NOW), None);
        assert_eq!(settle(*NOW - MINUTE), None);
        assert_eq!(settle(*NOW + MINUTE), Some(Micros::whole(3)));
    }

    #[test]
    fn the_pace_forgets_after_a_minute() {
        let mut pace = Pace::default();
        pace.record(*NOW);
        pace.record(*NOW);
        assert_eq!(pace.count(*NOW + MINUTE), 2);
        assert_eq!(pace.count(*NOW + MINUTE + Duration::from_secs(1)), 0);
    }

    #[test]
    fn settling_against_an_old_balance_frees_no_cover() {
        let balance = Balance { units: Units(100), spent_before: Units(40) };
        assert_eq!(
            Holding { reserved: Units(30), spent_ever: Units(40), ..Holding::default() }.cover(balance),
            Units(70)
        );
        assert_eq!(
            Holding { reserved: Units(0), spent_ever: Units(70), ..Holding::default() }.cover(balance),
            Units(70)
        );
    }
}
