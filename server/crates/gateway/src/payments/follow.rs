//! A seller that takes a payment with "accepted, ask here", and grants later.

use std::time::Duration;

use http::{StatusCode, header};
use purser_domain::time::Timestamp;
use serde_json::{Map, Value};
use url::Url;

use crate::outbound::Incoming;

const POLL_BOUNDS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// There is no standard for this, so these are the names that sellers use, without case or separators.
const LINK_FIELDS: [&str; 5] = ["statusurl", "pollurl", "resulturl", "location", "poll"];
const UNFINISHED: [&str; 6] = ["accepted", "pending", "processing", "queued", "running", "inprogress"];

const FAILED: [&str; 7] = ["stuck", "failed", "error", "rejected", "cancelled", "canceled", "expired"];

fn letters(text: &str) -> String {
    text.replace(['_', '-'], "").to_ascii_lowercase()
}

fn field<'b>(body: &'b Map<String, Value>, names: &[&str]) -> Option<&'b str> {
    body.iter()
        .filter(|(name, _)| names.contains(&letters(name).as_str()))
        .find_map(|(_, value)| value.as_str())
}

fn has_status(body: &Map<String, Value>, words: &[&str]) -> bool {
    field(body, &["status", "state"]).is_some_and(|status| words.contains(&letters(status).as_str()))
}

pub(super) enum Progress {
    /// Ask at this address.
    Unfinished(Url),
    /// The answer to a poll says that nothing will be granted.
    Failed,
    /// The answer stands as it is.
    Over,
}

/// `asked` is what this answers; `is_poll` says that was a poll.
pub(super) fn progress(answer: &Incoming, asked: &Url, is_poll: bool) -> Progress {
    let is_redirect = matches!(answer.status, StatusCode::FOUND | StatusCode::SEE_OTHER);
    let is_accepted = is_redirect || answer.status == StatusCode::ACCEPTED;
    let is_status = is_poll && answer.status.is_success();
    if !is_accepted && !is_status {
        return Progress::Over;
    }
    let body = serde_json::from_slice(&answer.body).unwrap_or_default();
    let link = answer.headers.get(header::LOCATION).and_then(|value| value.to_str().ok());
    let next = match link.or_else(|| field(&body, &LINK_FIELDS)) {
        Some(link) => asked.join(link).ok(),
        None => is_status.then(|| asked.clone()),
    };
    match next {
        Some(url) if is_accepted || has_status(&body, &UNFINISHED) => Progress::Unfinished(url),
        _ if is_status && has_status(&body, &FAILED) => Progress::Failed,
        _ => Progress::Over,
    }
}

pub(super) fn wait_after(answer: &Incoming, now: Timestamp, default_seconds: u64) -> Duration {
    answer
        .retry_after(now)
        .unwrap_or(Duration::from_secs(default_seconds))
        .clamp(POLL_BOUNDS.0, POLL_BOUNDS.1)
}
