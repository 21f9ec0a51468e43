//! Reading requests and their idempotency keys.

use std::sync::Arc;

use purser_domain::{
    B256,
    ids::{AgentId, HolderId, RequestId},
    request::{Ask, Request},
};

use crate::{
    Error, Result,
    batches::{Batched, Queues},
    db::{Conn, Db, Json, Sql, sql},
    gateway::Core,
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

/// Asks whether an earlier request probably answers a new one, so that the seller need not be troubled. The ledger decides.
pub(crate) struct Precedent {
    key: String,
    /// `None` if an identical request is no answer.
    fingerprint: Option<B256>,
}

impl Precedent {
    pub fn of(ask: &Ask, repeat: bool) -> Self {
        Self {
            key: key_id(ask.agent.as_ref(), &ask.key),
            fingerprint: (!repeat).then(|| ask.purpose.fingerprint()),
        }
    }
}

impl Batched for Precedent {
    type Group = Option<AgentId>;
    type Answer = bool;

    fn queues(core: &Core) -> &Queues<Self> {
        &core.precedents
    }

    async fn run(core: &Arc<Core>, agent: &Option<AgentId>, calls: Vec<Self>) -> Result<Vec<Result<bool>>> {
        let query = sql!(
            "SELECT id, NULL FROM request_keys WHERE id IN (..)
             UNION ALL SELECT DISTINCT '', fingerprint FROM requests
             WHERE agent_id = $1 AND absorbs_retries_until > $2 AND fingerprint IN (..)",
            agent.as_ref(),
            core.now()
        );
        let query = query
            .list(calls.iter().map(|call| call.key.as_str()))
            .list(calls.iter().map(|call| call.fingerprint));
        let found: Vec<(String, Option<B256>)> = query.all(&core.db).await?;
        let has_precedent = |call: Self| {
            found.iter().any(|(key, twin)| *key == call.key || (twin.is_some() && *twin == call.fingerprint))
        };
        Ok(calls.into_iter().map(has_precedent).map(Ok).collect())
    }
}
