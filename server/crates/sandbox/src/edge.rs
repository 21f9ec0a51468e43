//! Who may call the test controls, and how their bodies and refusals are written.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Path, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use purser_gateway::{
    Caller, Error,
    secrets::{bearer, hash_token},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::Sandbox;

pub type Shared = State<Arc<Sandbox>>;
pub type Answer = Result<Json<Value>, Refusal>;

pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0.http_status(), Json(json!({ "error": self.0.code(), "message": self.0.to_string() })))
            .into_response()
    }
}

/// JSON whatever the content type says. An empty body is an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let bytes = Bytes::from_request(request, state).await.map_err(Error::invalid)?;
        let json = if bytes.trim_ascii().is_empty() { b"{}".as_slice() } else { &bytes };
        Ok(Self(
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
                .map_err(Error::invalid)?,
        ))
    }
}

pub async fn require_control_token(State(sandbox): Shared, request: Request, next: Next) -> Response {
    if bearer(request.headers()).is_some_and(|token| hash_token(token) == sandbox.control_hash) {
        return next.run(request).await;
    }
    let refusal = json!({ "error": "unauthorized", "message": "Send Authorization: Bearer and the controlToken that the sandbox printed." });
    (StatusCode::UNAUTHORIZED, Json(refusal)).into_response()
}

pub async fn sign_in(
    State(sandbox): Shared,
    Path(token): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if hash_token(&token) != sandbox.sign_in_hash {
        return Ok(Redirect::to("/sign-in").into_response());
    }
    let session = sandbox
        .gateway
        .operator()
        .start_session(&sandbox.holder(), &Caller { headers, address: None })
        .await?;
    Ok(([(header::SET_COOKIE, session.0)], Redirect::to("/")).into_response())
}

pub fn over_defaults<T: Serialize + DeserializeOwned>(
    defaults: &T,
    given: Map<String, Value>,
) -> Result<T, Error> {
    let mut fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(defaults)?)?;
    fields.extend(given);
    serde_path_to_error::deserialize(Value::from(fields)).map_err(Error::invalid)
}
