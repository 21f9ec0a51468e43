//! What the APIs' handlers take from a request.

use axum::{
    body::Bytes,
    extract::{
        FromRequestParts, Path,
        rejection::{BytesRejection, PathRejection},
    },
    http::{HeaderMap, request::Parts},
};
use purser_domain::{ids::SaleId, money::Units, sanitize};
use purser_gateway::{Error, MerchantHandle, Visitor, merchants::Scope, secrets::bearer};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::Failure;

pub type Body = Result<Bytes, BytesRejection>;
pub type IdInPath = Result<Path<SaleId>, PathRejection>;

pub fn sale_id(path: IdInPath) -> Result<SaleId, Error> {
    path.map(|Path(id)| id).map_err(|_| Error::NotFound("payment intent"))
}

/// JSON, whatever the content type says. An empty body is an empty object.
pub fn parse<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let bytes = body.map_err(|_| Error::invalid("The body could not be read, or is over 64 KiB."))?;
    let json = if bytes.trim_ascii().is_empty() { b"{}".as_slice() } else { &bytes };
    let object: serde_json::Map<_, _> =
        serde_json::from_slice(json).map_err(|_| Error::invalid("The body must be a JSON object."))?;
    serde_path_to_error::deserialize(serde_json::Value::Object(object)).map_err(|error| {
        let message = sanitize::line(&error.to_string(), 300);
        let mut failure = Failure::from(Error::Invalid(format!("{message}.")));
        // The path to a field that is missing ends at its parent, so its name is only in the message.
        let missing = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        failure.error.param =
            Some(missing.map_or_else(|| sanitize::line(&error.path().to_string(), 100), str::to_owned));
        failure.error.code = if missing.is_some() { "parameter_missing" } else { failure.error.code };
        failure
    })
}

/// A whole number, as a JSON number or as a string of digits.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a whole number; an amount is in base units, so 2.50 USDC is 2500000")]
pub enum Whole {
    Number(u64),
    Digits(#[schema(inline)] Digits),
}

#[derive(Deserialize, ToSchema)]
#[schema(value_type = String, pattern = "^[0-9]+$")]
pub struct Digits(Units);

impl From<Whole> for Units {
    fn from(whole: Whole) -> Self {
        match whole {
            Whole::Number(number) => Self(number.into()),
            Whole::Digits(Digits(units)) => units,
        }
    }
}

pub fn header<'h>(headers: &'h HeaderMap, name: &str) -> &'h str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}

/// A seller's call, not yet authenticated.
#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Call {
    /// Yours, and unique to this call. Sending it again gives the first call's outcome, and never acts twice.
    #[param(rename = "Idempotency-Key", min_length = 1, max_length = 255)]
    pub idempotency_key: String,
    #[param(ignore, value_type = String)]
    credential: (Visitor, String),
}

impl FromRequestParts<Visitor> for Call {
    type Rejection = Failure;

    async fn from_request_parts(
        Parts { headers, .. }: &mut Parts,
        visitor: &Visitor,
    ) -> Result<Self, Failure> {
        Ok(Self {
            idempotency_key: header(headers, "idempotency-key").to_owned(),
            credential: (visitor.clone(), bearer(headers).unwrap_or_default().to_owned()),
        })
    }
}

impl Call {
    pub async fn merchant(&self, needed: Scope) -> Result<MerchantHandle, Error> {
        let (visitor, key) = &self.credential;
        visitor.authenticate_merchant(key, needed).await
    }
}
