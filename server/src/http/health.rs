//! `/health` says that the process is up, and `/ready` that it can take calls.

use axum::{Json, Router, extract::State, http::StatusCode, routing::get};
use purser_gateway::Visitor;
use serde_json::json;

pub fn router(visitor: Visitor) -> Router {
    Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/ready", get(ready))
        .with_state(visitor)
}

async fn ready(State(visitor): State<Visitor>) -> (StatusCode, String) {
    visitor
        .check_ready()
        .await
        .map_or_else(|error| (error.http_status(), error.to_string()), |()| (StatusCode::OK, "ready".into()))
}
