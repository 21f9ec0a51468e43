//! Instants, in milliseconds since the Unix epoch.

use std::{fmt, ops, str::FromStr, time::Duration};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(60 * 60);
pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const EPOCH: Self = Self(0);
    /// The start of the year 9999: later than any deadline, and still printable.
    pub const NEVER: Self = Self(253_370_764_800_000);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::NEVER.0))
    }

    pub fn from_seconds(seconds: u64) -> Self {
        Self::default() + Duration::from_secs(seconds)
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> u64 {
        self.0.unsigned_abs() / 1000
    }

    pub fn minutes(self) -> i64 {
        self.0 / 60_000
    }

    /// In UTC.
    pub fn start_of_day(self) -> Self {
        Self(self.0 - self.0 % millis(DAY))
    }

    /// `2030-01-31`, in UTC.
    pub fn date(self) -> String {
        self.to_string().chars().take(10).collect()
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }

    pub fn distance(self, other: Self) -> Duration {
        Duration::from_millis(self.0.abs_diff(other.0))
    }
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(duration)))
    }
}

impl ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instant = jiff::Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?;
        write!(f, "{instant:.3}")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected a time such as 2030-01-31T12:00:00Z")]
pub struct BadTimestamp;

impl FromStr for Timestamp {
    type Err = BadTimestamp;

    fn from_str(text: &str) -> Result<Self, BadTimestamp> {
        let instant: jiff::Timestamp = text.trim().parse().map_err(|_| BadTimestamp)?;
        Ok(Self::from_millis(instant.as_millisecond()))
    }
}

crate::serde_as_text!(Timestamp);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_stays_printable() {
        let latest = Timestamp::from_seconds(u64::MAX) + Duration::MAX;
        assert_eq!(latest.to_string(), "9999-01-01T00:00:00.000Z");
        assert_eq!((latest - Duration::MAX).to_string(), "1970-01-01T00:00:00.000Z");
    }
}
