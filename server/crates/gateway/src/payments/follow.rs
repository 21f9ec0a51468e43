//! A seller that takes a payment with "accepted, ask here", and grants later.

use std::time::Duration;

use http::{StatusCode, header};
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

/// Whether the answer to a poll says that nothing will be granted.
pub(super) fn has_failed(answer: &Incoming) -> bool {
    has_status(&serde_json::from_slice(&answer.body).unwrap_or_default(), &FAILED)
}

/// Where the seller says to ask next, and when. `asked` is what this answers; `is_poll` says that was a poll.
pub(super) fn next_poll(answer: &Incoming, asked: &Url, is_poll: bool) -> Option<(Url, Duration)> {
    let is_redirect = matches!(answer.status, StatusCode::FOUND | StatusCode::SEE_OTHER);
    if !(is_redirect || answer.status == StatusCode::ACCEPTED || (is_poll && answer.status == StatusCode::OK))
    {
        return None;
    }
    let body = serde_json::from_slice(&answer.body).unwrap_or_default();
    if answer.status == StatusCode::OK && !has_status(&body, &UNFINISHED) {
        return None;
    }
    let header = |name| answer.headers.get(name).and_then(|value| value.to_str().ok());
    let url = match header(header::LOCATION).or_else(|| field(&body, &LINK_FIELDS)) {
        Some(link) => asked.join(link).ok()?,
        None => (is_poll && !is_redirect).then(|| asked.clone())?,
    };
    Some((url, wait_after(answer, if is_poll { 2 } else { 1 })))
}

pub(super) fn wait_after(answer: &Incoming, default_seconds: u64) -> Duration {
    let seconds = answer.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(default_seconds)).clamp(POLL_BOUNDS.0, POLL_BOUNDS.1)
}
