//! Requests to addresses that strangers choose: sellers, clients' documents, webhooks and push services.

mod client;
mod guard;
mod service;

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
pub use client::GuardedClient;
pub use guard::PrivateAccess;
pub(crate) use guard::is_loopback;
use http::{HeaderMap, Method, StatusCode, header::RETRY_AFTER};
use purser_domain::time::Timestamp;
pub(crate) use service::ServiceCall;
use url::Url;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// For the whole exchange, body included.
    pub time: Duration,
    pub body_bytes: usize,
}

impl Bounds {
    pub const PROBE: Self = Self { time: Duration::from_secs(8), body_bytes: 64 * 1024 };
    pub const PAID: Self = Self { time: Duration::from_secs(60), body_bytes: 8 * 1024 * 1024 };
}

/// Not printable: headers and body may hold secrets.
#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    pub bounds: Bounds,
}

pub struct Incoming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The body went on past its bound.
    pub is_truncated: bool,
    /// The connection broke partway through the body.
    pub is_interrupted: bool,
}

impl Incoming {
    /// The header holds either seconds or a date.
    pub(crate) fn retry_after(&self, now: Timestamp) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?;
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(now.seconds());
        text.parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(|| httpdate::parse_http_date(text).ok()?.duration_since(now).ok())
    }
}

/// Each reads as the rest of a sentence about the other party.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    #[error("is not a public https address, which is all that this server may call")]
    Blocked,
    #[error("could not be reached")]
    Unreachable,
    #[error("did not answer within {0} seconds")]
    TimedOut(u64),
    #[error("broke off its answer")]
    Interrupted,
}

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Outgoing) -> Result<Incoming, SendError>;

    /// Fails if the address alone shows that it may not be called. A name is judged only as it is connected to.
    fn check(&self, _: &Url) -> Result<(), SendError> {
        Ok(())
    }
}
