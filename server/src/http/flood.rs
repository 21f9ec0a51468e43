//! Limits, per address and per node, what a caller can do without a credential.

use std::{net::IpAddr, num::NonZeroU32};

use axum::{
    Json,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota};
use purser_gateway::network_of;
use serde_json::json;

/// Stands for every call to an API whose key is refused.
const BAD_CREDENTIALS: &str = "401";
const MOST_ADDRESSES: usize = 10_000;

/// Calls a minute. Each route has its own allowance, so that flooding one does not stop another.
const ALLOWANCES: [(Method, &str, u32); 17] = [
    (Method::POST, "/oauth/register", 120),
    (Method::GET, "/oauth/authorize", 300),
    // An open consent page looks once a second.
    (Method::HEAD, "/oauth/authorize", 1200),
    (Method::POST, "/oauth/token", 600),
    (Method::POST, "/oauth/revoke", 120),
    (Method::POST, "/sign-in", 120),
    (Method::GET, "/sign-in/openid", 60),
    (Method::GET, "/sign-in/openid/callback", 60),
    (Method::GET, "/welcome/{token}", 60),
    (Method::POST, "/welcome/{token}", 60),
    (Method::GET, "/recover/{token}", 60),
    (Method::POST, "/recover/{token}", 60),
    (Method::POST, "/push/arrived", 600),
    (Method::POST, "/push/decline", 120),
    (Method::POST, "/push/pair", 60),
    (Method::POST, "/push/renew", 120),
    (Method::POST, BAD_CREDENTIALS, 600),
];

pub struct Limiter {
    routes: Vec<(Method, &'static str, DefaultKeyedRateLimiter<IpAddr>)>,
    /// Pruning reads every address, so a flood must not cause it at each call.
    pruning: DefaultDirectRateLimiter,
}

impl Default for Limiter {
    fn default() -> Self {
        let limiter = |(method, route, per_minute)| {
            Some((
                method,
                route,
                DefaultKeyedRateLimiter::keyed(Quota::per_minute(NonZeroU32::new(per_minute)?)),
            ))
        };
        Self {
            routes: ALLOWANCES.into_iter().filter_map(limiter).collect(),
            pruning: DefaultDirectRateLimiter::direct(Quota::per_second(NonZeroU32::MIN)),
        }
    }
}

impl Limiter {
    /// A caller with a good credential is never held up by others at its address. The body stays in its API's own shape.
    pub fn count_failure(&self, address: IpAddr, response: Response) -> Response {
        if response.status() != StatusCode::UNAUTHORIZED
            || self.refusal(&Method::POST, BAD_CREDENTIALS, address).is_none()
        {
            return response;
        }
        (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], response).into_response()
    }

    /// Counts the call, and gives the answer if it is one too many.
    pub fn refusal(&self, method: &Method, route: &str, address: IpAddr) -> Option<Response> {
        let find = |method: &Method| {
            self.routes.iter().find(|(limited, path, _)| limited == method && *path == route)
        };
        // A route with no handler for HEAD runs the one for GET.
        let (.., limiter) = find(method).or_else(|| find(&Method::GET).filter(|_| method == Method::HEAD))?;
        if limiter.len() > MOST_ADDRESSES && self.pruning.check().is_ok() {
            self.routes.iter().for_each(|(.., limiter)| limiter.retain_recent());
        }
        limiter.check_key(&network_of(address)).err()?;
        let refusal = json!({ "error": "slow_down", "error_description": "Too many requests from this address. Try again shortly." });
        Some((StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], Json(refusal)).into_response())
    }
}
