//! What a seller answered, kept encrypted so that it can be read again.

use std::time::Duration;

use http::header::CONTENT_TYPE;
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

const KEPT_FOR: Duration = DAY.saturating_mul(30);

pub(crate) static RESPONSES: Table<6> = Table {
    insert: "INSERT INTO responses (request_id, status, content_type, is_truncated, expires_at, sealed_body)",
    on_conflict: "ON CONFLICT (request_id) DO UPDATE SET status = excluded.status, content_type = excluded.content_type,
        is_truncated = excluded.is_truncated, expires_at = excluded.expires_at, sealed_body = excluded.sealed_body",
};

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub content_type: Option<String>,
    pub body: Vec<u8>,
    /// The seller sent more than may be kept.
    pub is_truncated: bool,
}

pub(crate) struct SealedResponse {
    pub status: i64,
    pub content_type: Option<String>,
    pub is_truncated: bool,
    pub expires_at: Timestamp,
    pub body: Vec<u8>,
}

impl From<Incoming> for Response {
    fn from(incoming: Incoming) -> Self {
        let content_type = incoming.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        Self {
            status: incoming.status.as_u16(),
            content_type: content_type.map(|value| sanitize::line(value, 200)),
            body: incoming.body,
            is_truncated: incoming.is_truncated,
        }
    }
}

fn context(request: &RequestId) -> String {
    format!("response {request}")
}

impl Response {
    pub(super) fn seal(&self, core: &Core, request: &RequestId) -> Result<SealedResponse> {
        Ok(SealedResponse {
            status: self.status.into(),
            content_type: self.content_type.clone(),
            is_truncated: self.is_truncated,
            expires_at: core.now() + KEPT_FOR,
            body: core.vault.seal(&context(request), &self.body)?,
        })
    }

    /// The caller has checked whose request this is.
    pub(super) async fn load(core: &Core, request: &RequestId) -> Result<Option<Self>> {
        let query = sql!(
            "SELECT status, content_type, is_truncated, sealed_body FROM responses WHERE request_id = $1 AND expires_at > $2",
            request,
            core.now()
        );
        let unseal = |(status, content_type, is_truncated, sealed): (i64, _, _, Vec<u8>)| {
            let body = core.vault.unseal(&context(request), &sealed)?;
            Ok(Self { status: status.try_into().unwrap_or_default(), content_type, body, is_truncated })
        };
        query.optional(&core.db).await?.map(unseal).transpose()
    }
}
