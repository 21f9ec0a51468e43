//! What handlers take from a request.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, OriginalUri, Request},
    http::{Method, request::Parts},
};
use purser_gateway::{
    Error, HolderHandle,
    holders::{Answer, Proof},
};
use serde::{Deserialize, de::DeserializeOwned};

use super::{App, Failure};

pub struct SignedIn(pub HolderHandle);

impl FromRequestParts<App> for SignedIn {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        let back_to = (parts.method == Method::GET).then(|| {
            parts.extensions.get::<OriginalUri>().map_or(&parts.uri, |original| &original.0).to_string()
        });
        app.visitor.authenticate_holder(&parts.headers).await?.map(Self).ok_or(Failure::SignedOut { back_to })
    }
}

/// A posted form, and the passkey answer that came with it.
pub struct Posted<T> {
    pub fields: T,
    pub answer: Option<Answer>,
    body: Bytes,
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("The form could not be read: {cause}."))
}

impl<T> Posted<T> {
    /// Another group of the same form's fields.
    pub fn also<U: DeserializeOwned>(&self) -> Result<U, Error> {
        serde_html_form::from_bytes(&self.body).map_err(unreadable)
    }

    pub fn proof(&self) -> Proof {
        self.answer.clone().map_or(Proof::Session, Proof::Passkey)
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Posted<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct WithPasskey {
            #[serde(default, deserialize_with = "serde_html_form::de::empty_as_none")]
            passkey: Option<String>,
        }
        let body = Bytes::from_request(request, app).await.map_err(unreadable)?;
        let WithPasskey { passkey } = serde_html_form::from_bytes(&body).map_err(unreadable)?;
        Ok(Self {
            fields: serde_html_form::from_bytes(&body).map_err(unreadable)?,
            answer: passkey.map(|json| serde_json::from_str(&json)).transpose().map_err(unreadable)?,
            body,
        })
    }
}
