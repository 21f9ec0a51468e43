//! Every route that `purser serve` answers.

mod assets;
mod crowd;
mod door;
mod flood;
mod health;
mod oauth;
mod push;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, header},
    middleware,
    response::Response,
};
use door::Door;
use ipnet::IpNet;
pub use oauth::challenge;
use purser_app::App;
use purser_gateway::Visitor;

use crate::{api, mcp};

const MAX_FORM_BYTES: usize = 64 * 1024;

pub fn router(visitor: Visitor, is_sandbox: bool, trusted_proxies: Vec<IpNet>) -> Router {
    let door = Arc::new(Door::new(&visitor.settings().public_url, trusted_proxies));
    purser_app::router(App { visitor: visitor.clone(), is_sandbox, bundle_path: assets::BUNDLE_PATH })
        .merge(oauth::router(visitor.clone()))
        .merge(api::router(visitor.clone()))
        .merge(push::router(visitor.clone()))
        .merge(assets::router())
        .merge(health::router(visitor.clone()))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn_with_state(door, door::admit))
        .layer(middleware::map_response(harden))
        // A client refreshes its token on a 401, so no flood may turn that into a 429.
        .merge(mcp::router(visitor))
        .layer(middleware::from_fn_with_state(Arc::default(), crowd::admit))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
