//! The HTTP APIs for agents with a key and for sellers, and the OpenAPI document that their handlers generate.

mod errors;
mod facilitator;
mod input;
mod intents;
mod tokens;

use axum::{
    Json, Router,
    routing::{any, get},
};
use errors::Failure;
use purser_gateway::{Error, Visitor, sales::wire};
use utoipa::{
    OpenApi,
    openapi::{
        Server,
        security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Purser",
        description = "Agents mint single-use payment tokens, and sellers confirm them. A token works only on the server that minted it."
    ),
    components(schemas(wire::Event, Failure, tokens::Refusal))
)]
struct Document;

pub fn router(visitor: Visitor) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(tokens::mint))
        .routes(routes!(intents::create, intents::list))
        .routes(routes!(intents::retrieve))
        .routes(routes!(intents::confirm))
        .routes(routes!(intents::cancel))
        .routes(routes!(intents::refund))
        .routes(routes!(facilitator::supported))
        .routes(routes!(facilitator::verify))
        .routes(routes!(facilitator::settle))
        .split_for_parts();
    document.servers = Some(vec![Server::new(visitor.settings().public_url.origin())]);
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("secret_key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme(
        "agent_key",
        SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("x-agent-key"))),
    );
    router
        .route("/openapi.json", get(async move || Json(document)))
        .route("/v1/{*rest}", any(async || Failure::from(Error::NotFound("route"))))
        .with_state(visitor)
}
