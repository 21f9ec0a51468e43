//! Agents: who they are, what they may see, and how their holder manages them.

mod manage;
mod scope;

pub(crate) use manage::insert;
use purser_domain::{ids::AgentId, policy::Policy, time::Timestamp};
pub use scope::Spending;

use crate::{
    AgentHandle, Result, Visitor,
    db::{Conn, Sql, sql},
    holders::Holder,
    secrets::hash_token,
};

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    pub holder: Holder,
    pub name: String,
    pub policy: Policy,
    pub policy_revision: i64,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

/// The text of a query for [`select`], given its condition on `agents a`.
macro_rules! query {
    ($condition:literal) => {
        concat!(
            "SELECT a.id, a.holder_id, h.currency, a.name, a.policy, a.policy_revision, a.created_at, a.revoked_at
             FROM agents a JOIN holders h ON h.id = a.holder_id WHERE ",
            $condition
        )
    };
}
pub(crate) use query;

pub(crate) async fn select<'a>(query: Sql, conn: impl Into<Conn<'a>>) -> Result<Vec<Agent>> {
    let agent = |(id, holder, currency, name, policy, policy_revision, created_at, revoked_at): (
        AgentId,
        _,
        _,
        _,
        String,
        _,
        _,
        _,
    )| {
        let policy = serde_json::from_str(&policy).unwrap_or_else(|error| {
            tracing::error!(agent = %id, %error, "an unreadable policy is taken as closed");
            Policy::closed([].into(), [].into())
        });
        Agent {
            id,
            holder: Holder { id: holder, currency },
            name,
            policy,
            policy_revision,
            created_at,
            revoked_at,
        }
    };
    Ok(query.all(conn).await?.into_iter().map(agent).collect())
}

impl Visitor {
    /// Reads the database on every call, so that a revocation bites on the very next one.
    pub async fn authenticate_agent(&self, bearer: &str) -> Result<Option<AgentHandle>> {
        let query = sql!(
            query!(
                "a.revoked_at IS NULL AND a.id = (SELECT agent_id FROM tokens WHERE token_hash = $1 AND kind = 'access' AND expires_at > $2)"
            ),
            hash_token(bearer),
            self.now()
        );
        Ok(select(query, &self.core.db)
            .await?
            .pop()
            .map(|agent| AgentHandle { core: self.core.clone(), agent: agent.into() }))
    }
}
