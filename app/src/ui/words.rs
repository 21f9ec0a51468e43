//! Times and counts as people say them.

use std::time::Duration;

use purser_domain::time::Timestamp;

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn span(duration: Duration) -> String {
    match duration.as_secs() / 60 {
        0 => "under a minute".into(),
        minutes @ 1..60 => count(minutes, "minute"),
        minutes @ 60..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}

/// Relative, because the server does not know the reader's time zone.
pub fn ago(then: Timestamp, now: Timestamp) -> String {
    match now.since(then) {
        elapsed if elapsed.as_secs() < 60 => "just now".into(),
        elapsed => format!("{} ago", span(elapsed)),
    }
}

/// `2030-01-31`, in UTC.
pub fn date(instant: Timestamp) -> String {
    instant.to_string().chars().take(10).collect()
}

/// `2030-01-31 12:00 UTC`.
pub fn date_and_time(instant: Timestamp) -> String {
    format!("{} UTC", instant.to_string().chars().take(16).collect::<String>().replace('T', " "))
}
