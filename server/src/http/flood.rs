//! Limits, per address and per node, the routes that let a stranger add a row to the database.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    num::NonZeroU32,
    sync::Arc,
};

use axum::{
    Json,
    extract::{ConnectInfo, Request, State},
    http::{Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use governor::{DefaultKeyedRateLimiter, Quota};
use serde_json::json;

const PER_MINUTE: NonZeroU32 = NonZeroU32::new(600).unwrap();
const MOST_ADDRESSES: usize = 10_000;
const LIMITED: [(Method, &str); 3] =
    [(Method::POST, "/oauth/register"), (Method::GET, "/oauth/authorize"), (Method::POST, "/sign-in")];

/// Each route has its own allowance, so that flooding one does not stop sign-in.
pub struct Limiter(DefaultKeyedRateLimiter<(IpAddr, &'static str)>);

impl Default for Limiter {
    fn default() -> Self {
        Self(DefaultKeyedRateLimiter::keyed(Quota::per_minute(PER_MINUTE)))
    }
}

pub async fn limit(
    State(limiter): State<Arc<Limiter>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let Some((_, route)) = LIMITED
        .into_iter()
        .find(|(method, path)| request.method() == method && request.uri().path() == *path)
    else {
        return next.run(request).await;
    };
    if limiter.0.len() > MOST_ADDRESSES {
        limiter.0.retain_recent();
    }
    // One IPv6 customer has a whole /64.
    let address = match peer.ip().to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    };
    if limiter.0.check_key(&(address, route)).is_ok() {
        return next.run(request).await;
    }
    let refusal = json!({ "error": "slow_down", "error_description": "Too many requests from this address. Try again shortly." });
    (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], Json(refusal)).into_response()
}
