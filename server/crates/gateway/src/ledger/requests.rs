//! Reading requests and their idempotency keys.

use purser_domain::{
    B256,
    ids::{AgentId, HolderId, RequestId},
    request::{Ask, Request},
    time::Timestamp,
};

use crate::{
    Error, Result,
    db::{Conn, Db, Json, Sql, sql},
};

pub(crate) fn key_id(agent: Option<&AgentId>, key: &str) -> String {
    format!("{}:{key}", agent.map_or("", AgentId::as_str))
}

/// Runs a query that selects `document`.
pub(crate) async fn select<'a>(query: Sql, conn: impl Into<Conn<'a>>) -> Result<Vec<Request>> {
    Ok(query.all(conn).await?.into_iter().map(|Json(request)| request).collect())
}

pub(crate) async fn get(db: &Db, holder: &HolderId, id: &RequestId) -> Result<Request> {
    let query = sql!("SELECT document FROM requests WHERE holder_id = $1 AND id = $2", holder, id);
    select(query, db).await?.pop().ok_or(Error::NotFound("request"))
}

pub(crate) async fn waiting<'a>(conn: impl Into<Conn<'a>>, holder: &HolderId) -> Result<Vec<Request>> {
    let query = sql!(
        "SELECT document FROM requests WHERE holder_id = $1 AND waits_until IS NOT NULL ORDER BY agent_id",
        holder
    );
    select(query, conn).await
}

/// Whether an earlier request probably answers `ask`, so that the seller need not be troubled. The ledger decides.
pub(crate) async fn has_precedent(db: &Db, ask: &Ask, repeat: bool, now: Timestamp) -> Result<bool> {
    let fingerprint: Option<B256> = (!repeat).then(|| ask.purpose.fingerprint());
    let query = sql!(
        "SELECT request_id FROM request_keys WHERE id = $1
         UNION ALL SELECT id FROM requests WHERE agent_id = $2 AND fingerprint = $3 AND absorbs_retries_until > $4
         LIMIT 1",
        key_id(ask.agent.as_ref(), &ask.key), ask.agent.as_ref(), fingerprint, now
    );
    Ok(query.optional::<RequestId>(db).await?.is_some())
}
