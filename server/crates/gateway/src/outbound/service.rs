//! A call to a JSON service that the operator has chosen.

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Bounds, Outgoing, Transport};
use crate::secrets::Token;

const BOUNDS: Bounds = Bounds { body_bytes: 1024 * 1024, ..Bounds::PROBE };

pub(crate) struct ServiceCall<'a> {
    pub url: String,
    /// A header's name, and the key to put in it.
    pub key: Option<(&'static str, &'a Token)>,
    /// With one, the call is a POST.
    pub body: Option<Value>,
}

impl ServiceCall<'_> {
    /// `None` is a 400 or a 404. An error reads as the rest of a sentence about the service.
    pub async fn send<T: DeserializeOwned>(self, transport: &dyn Transport) -> Result<Option<T>, String> {
        let mut headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some((name, key)) = self.key {
            headers.insert(name, key.expose().try_into().map_err(|_| "has an unusable key")?);
        }
        let call = Outgoing {
            method: if self.body.is_some() { Method::POST } else { Method::GET },
            url: self.url.parse().map_err(|_| "has an unusable address")?,
            headers,
            body: self.body.map(|body| body.to_string().into()),
            bounds: BOUNDS,
        };
        let answer = transport.send(call).await.map_err(|error| error.to_string())?;
        match answer.status {
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => serde_json::from_slice(&answer.body)
                .map(Some)
                .map_err(|_| "gave an answer that could not be read".into()),
            status => Err(format!("answered {}", status.as_u16())),
        }
    }
}
