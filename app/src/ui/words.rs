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

/// The day that begins at `start`, in UTC.
pub fn day(start: Timestamp, now: Timestamp) -> String {
    match now.since(start).as_secs() / 86_400 {
        0 => "Today".into(),
        1 => "Yesterday".into(),
        _ => start.date(),
    }
}

/// `a, b and c`.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

/// `2030-01-31 12:00 UTC`.
pub fn date_and_time(instant: Timestamp) -> String {
    format!("{} UTC", instant.to_string().chars().take(16).collect::<String>().replace('T', " "))
}
