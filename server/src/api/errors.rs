//! The seller API's errors.

use std::collections::BTreeMap;

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use purser_gateway::{Error, sales::wire::PaymentIntent};
use serde::Serialize;
use utoipa::{
    IntoResponses, ToSchema,
    openapi::{Content, Ref, RefOr, response},
};

#[derive(Serialize, ToSchema)]
pub struct Failure {
    #[serde(skip)]
    pub(super) status: StatusCode,
    pub(super) error: Box<Cause>,
}

#[derive(Serialize, ToSchema)]
pub struct Cause {
    #[serde(rename = "type")]
    #[schema(example = "invalid_request_error")]
    kind: &'static str,
    #[schema(example = "parameter_invalid")]
    pub code: &'static str,
    pub message: String,
    /// The parameter at fault.
    pub param: Option<String>,
    /// With `request_timeout`, the payment intent as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payment_intent: Option<PaymentIntent>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = error.http_status();
        let code = match error {
            Error::Invalid(_) => "parameter_invalid",
            Error::NotFound(_) => "resource_missing",
            _ => error.code(),
        };
        let kind = match status.as_u16() {
            _ if code.starts_with("idempotency") => "idempotency_error",
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let (message, param) = (error.to_string(), error.parameter_at_fault().map(str::to_owned));
        Self { status, error: Box::new(Cause { kind, code, message, param, payment_intent: None }) }
    }
}

pub(super) fn respond(status: StatusCode, body: impl Serialize) -> Response {
    let wait = match status {
        StatusCode::TOO_MANY_REQUESTS => Some("60"),
        StatusCode::SERVICE_UNAVAILABLE => Some("1"),
        _ => None,
    };
    (status, wait.map(|seconds| [(header::RETRY_AFTER, seconds)]), Json(body)).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        respond(self.status, self)
    }
}

pub(super) type Described = BTreeMap<String, RefOr<response::Response>>;

pub(super) fn describe<T: ToSchema>(statuses: &[(u16, &str)]) -> Described {
    let response = |(status, about): &(u16, &str)| {
        let content = Content::new(Some(Ref::from_schema_name(T::name())));
        (
            status.to_string(),
            response::ResponseBuilder::new().description(*about).content("application/json", content).into(),
        )
    };
    statuses.iter().map(response).collect()
}

impl IntoResponses for Failure {
    fn responses() -> Described {
        describe::<Self>(&[
            (400, "A parameter or the Idempotency-Key is wrong"),
            (401, "The secret key is not valid"),
            (403, "The key lacks the scope, or the merchant is not verified"),
            (404, "No such payment intent or terminal"),
            (409, "Things are not in a state that allows this"),
            (429, "Too many calls with a bad key, or the gas budget is used up"),
            (503, "Send the same call again, with the same Idempotency-Key"),
        ])
    }
}
