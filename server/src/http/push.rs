//! What a device calls with no session: about a push that it got, or to register a native app.

use axum::{
    Json, Router,
    extract::{State, rejection::JsonRejection},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use purser_domain::sanitize;
use purser_gateway::{Error, Visitor, push::Paired};
use serde::Deserialize;
use serde_json::json;

pub fn router(visitor: Visitor) -> Router {
    Router::new()
        .route("/push/arrived", post(arrived))
        .route("/push/decline", post(decline))
        .route("/push/pair", post(pair))
        .route("/push/renew", post(renew))
        .with_state(visitor)
}

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        Self(Error::Invalid(sanitize::line(&rejection.body_text(), 300)))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (
            self.0.http_status(),
            Json(json!({ "error": { "code": self.0.code(), "message": self.0.to_string() } })),
        )
            .into_response()
    }
}

type Body<T> = Result<Json<T>, JsonRejection>;

#[derive(Deserialize)]
struct Ticket {
    ticket: String,
}

async fn arrived(State(visitor): State<Visitor>, body: Body<Ticket>) -> Result<StatusCode, Failure> {
    visitor.push_arrived(&body?.ticket).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn decline(State(visitor): State<Visitor>, body: Body<Ticket>) -> Result<StatusCode, Failure> {
    visitor.decline_from_push(&body?.ticket).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pairing {
    code: String,
    device_token: String,
    #[serde(default)]
    name: String,
}

async fn pair(State(visitor): State<Visitor>, body: Body<Pairing>) -> Result<Json<Paired>, Failure> {
    let Json(Pairing { code, device_token, name }) = body?;
    Ok(Json(visitor.pair_app(&code, &device_token, &name).await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Renewal {
    renewal_key: String,
    device_token: String,
}

async fn renew(State(visitor): State<Visitor>, body: Body<Renewal>) -> Result<StatusCode, Failure> {
    let Json(Renewal { renewal_key, device_token }) = body?;
    visitor.renew_app(&renewal_key, &device_token).await?;
    Ok(StatusCode::NO_CONTENT)
}
