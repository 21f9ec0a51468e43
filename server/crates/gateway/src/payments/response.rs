//! What a seller answered, kept encrypted so that it can be read again.

use std::time::Duration;

use http::header::{CONTENT_TYPE, LOCATION};
use purser_domain::{
    ids::RequestId,
    sanitize,
    time::{DAY, Timestamp},
};

use crate::{
    Result,
    db::{Table, sql},
    gateway::Core,
    outbound::Incoming,
};

/// An error never replaces an earlier answer, which may be all that a paid seller ever gives.
pub(crate) static RESPONSES: Table<7> = Table {
    insert: "INSERT INTO responses (request_id, status, content_type, is_truncated, expires_at, sealed_location, sealed_body)",
    on_conflict: "ON CONFLICT (request_id) DO UPDATE SET status = excluded.status, content_type = excluded.content_type,
        is_truncated = excluded.is_truncated, expires_at = excluded.expires_at, sealed_location = excluded.sealed_location,
        sealed_body = excluded.sealed_body WHERE excluded.status < 400",
};

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: Vec<u8>,
    pub location: Option<String>,
    /// The seller sent more than may be kept, or broke off.
    pub is_truncated: bool,
}

pub(crate) struct SealedResponse {
    pub status: i64,
    pub content_type: Option<String>,
    pub is_truncated: bool,
    pub expires_at: Timestamp,
    pub location: Option<Vec<u8>>,
    pub body: Vec<u8>,
}

impl From<Incoming> for Response {
    fn from(incoming: Incoming) -> Self {
        let header = |name, max_chars| {
            incoming
                .headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .map(|value| sanitize::line(value, max_chars))
        };
        Self {
            status: incoming.status.as_u16(),
            content_type: header(CONTENT_TYPE, 200),
            location: header(LOCATION, 4096),
            body: incoming.body,
            is_truncated: incoming.is_truncated || incoming.is_interrupted,
        }
    }
}

fn context(request: &RequestId) -> String {
    format!("response {request}")
}

impl Response {
    pub(crate) const KEPT_FOR: Duration = DAY.saturating_mul(30);

    /// The body, if it is text.
    pub fn text(&self) -> Option<&str> {
        let text = match std::str::from_utf8(&self.body) {
            // The size limit may have cut the last character in two.
            Err(error) if self.is_truncated && error.error_len().is_none() => {
                self.body.utf8_chunks().next().map(|chunk| chunk.valid())
            }
            text => text.ok(),
        };
        text.filter(|text| !text.contains('\0'))
    }

    /// The content type without its parameters.
    pub fn media_type(&self) -> String {
        self.content_type
            .as_deref()
            .and_then(|kind| kind.split(';').next())
            .unwrap_or("application/octet-stream")
            .trim()
            .to_ascii_lowercase()
    }

    pub(super) fn seal(&self, core: &Core, request: &RequestId) -> Result<SealedResponse> {
        Ok(SealedResponse {
            status: self.status.into(),
            content_type: self.content_type.clone(),
            is_truncated: self.is_truncated,
            expires_at: core.now() + Self::KEPT_FOR,
            location: self
                .location
                .as_ref()
                .map(|link| core.vault.seal(&context(request), link.as_bytes()))
                .transpose()?,
            body: core.vault.seal(&context(request), &self.body)?,
        })
    }

    /// The caller has checked whose request this is.
    pub(super) async fn load(core: &Core, request: &RequestId) -> Result<Option<Self>> {
        let query = sql!(
            "SELECT status, content_type, is_truncated, sealed_location, sealed_body FROM responses WHERE request_id = $1 AND expires_at > $2",
            request,
            core.now()
        );
        let unseal = |(status, content_type, is_truncated, location, sealed): (
            i64,
            _,
            _,
            Option<Vec<u8>>,
            Vec<u8>,
        )| {
            let location = location
                .map(|sealed| core.vault.unseal(&context(request), &sealed))
                .transpose()?
                .map(|link| String::from_utf8_lossy(&link).into_owned());
            let body = core.vault.unseal(&context(request), &sealed)?;
            Ok(Self {
                status: status.try_into().unwrap_or_default(),
                content_type,
                location,
                body,
                is_truncated,
            })
        };
        query.optional(&core.db).await?.map(unseal).transpose()
    }
}
