//! Idempotency keys. One belongs to its merchant and its call for good, and is stored in the commit that acts on it.

use http::StatusCode;
use purser_domain::{B256, ids::MerchantId, sha256};
use serde::Serialize;

use crate::{
    Error, Result,
    db::{Conn, sql},
    payments::usable_key,
};

#[derive(Clone)]
pub(crate) struct Replay {
    pub(super) id: String,
    pub(super) call_hash: B256,
}

impl Replay {
    pub fn new(merchant: MerchantId, key: &str, call: &impl Serialize) -> Result<Self> {
        let Some(key) = usable_key(key) else {
            let message =
                "Send an Idempotency-Key header of 1 to 255 characters, such as your own id for this sale.";
            return Err(Error::coded(StatusCode::BAD_REQUEST, "idempotency_key_required", message));
        };
        Self::named(format!("{merchant}:{key}"), call)
    }

    pub(super) fn named(id: String, call: &impl Serialize) -> Result<Self> {
        Ok(Self { id, call_hash: sha256(serde_json::to_vec(call)?) })
    }

    /// The id of what the earlier call made or acted on.
    pub(super) fn answer(&self, earlier: Option<&(B256, String)>) -> Result<Option<String>> {
        match earlier {
            Some((call_hash, _)) if *call_hash != self.call_hash => Err(Error::coded(
                StatusCode::BAD_REQUEST,
                "idempotency_key_reused",
                "This Idempotency-Key was already used for another call or with another body.",
            )),
            earlier => Ok(earlier.map(|(_, object)| object.clone())),
        }
    }

    pub(super) async fn stored<'a>(&self, conn: impl Into<Conn<'a>>) -> Result<Option<(B256, String)>> {
        sql!("SELECT call_hash, object_id FROM replays WHERE id = $1", self.id.as_str()).optional(conn).await
    }

    pub(super) async fn earlier<'a>(&self, conn: impl Into<Conn<'a>>) -> Result<Option<String>> {
        self.answer(self.stored(conn).await?.as_ref())
    }
}
