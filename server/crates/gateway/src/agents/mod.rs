//! Agents: who they are, what they may see, and how their holder manages them.

mod access;
mod authenticate;
mod leases;
mod manage;
mod rehearse;
mod scope;
mod tighten;
mod uses;

pub use access::Access;
pub(crate) use authenticate::Authentication;
pub(crate) use leases::end_leases;
pub(crate) use manage::insert;
use purser_domain::{
    ids::AgentId,
    policy::{Policy, Tightening},
    time::Timestamp,
};
pub use rehearse::MOST_REHEARSED;
pub use scope::Spending;
pub(crate) use scope::SpendingRead;
pub(crate) use uses::Uses;

use crate::{
    Error, Result, Settings,
    db::{Conn, Sql, sql},
    gateway::Core,
    holders::Holder,
    ledger::Locked,
};

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    pub holder: Holder,
    pub name: String,
    /// What the holder set.
    pub granted: Policy,
    pub tightening: Tightening,
    /// What is in force: `granted`, lowered by `tightening`.
    pub policy: Policy,
    pub policy_revision: i64,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

/// The text of a query for [`select`], given its condition on `agents a`.
macro_rules! query {
    ($condition:literal) => {
        concat!(
            "SELECT h.id, h.currency, h.controls, h.leases_until, h.email,
                a.id, a.name, a.policy, a.tightening, a.policy_revision, a.created_at, a.revoked_at
             FROM agents a JOIN holders h ON h.id = a.holder_id WHERE ",
            $condition
        )
    };
}
pub(crate) use query;

pub(crate) async fn select<'a>(query: Sql, conn: impl Into<Conn<'a>>) -> Result<Vec<Agent>> {
    let agent = |(
        holder,
        currency,
        controls,
        leases_until,
        email,
        id,
        name,
        granted,
        tightening,
        policy_revision,
        created_at,
        revoked_at,
    ): (_, _, _, _, _, AgentId, _, String, String, _, _, _)| {
        let read = || Ok((serde_json::from_str(&granted)?, serde_json::from_str(&tightening)?));
        let (granted, tightening): (Policy, Tightening) =
            read().unwrap_or_else(|error: serde_json::Error| {
                tracing::error!(agent = %id, %error, "an unreadable policy is taken as closed");
                (Policy::closed([].into(), [].into()), Tightening::default())
            });
        let (holder, policy) = (
            Holder::from((holder, currency, controls, leases_until, email)),
            tightening.applied_to(&granted),
        );
        Agent { id, holder, name, granted, tightening, policy, policy_revision, created_at, revoked_at }
    };
    Ok(query.all(conn).await?.into_iter().map(agent).collect())
}

const STALE: Error =
    Error::Conflict("This policy was changed elsewhere, or its agent revoked. Reload the page to see it.");

impl Agent {
    /// Whether the holder or the operator has said stop.
    pub(crate) fn is_stopped(&self, settings: &Settings) -> bool {
        self.revoked_at.is_some() || self.holder.controls.frozen || !settings.admits(&self.holder)
    }

    pub(crate) async fn load(core: &Core, id: &AgentId) -> Result<Self> {
        select(sql!(query!("a.id = $1"), id), &core.db).await?.pop().ok_or(Error::NotFound("agent"))
    }

    /// The agent as it stands under its holder's lock, unless it is revoked.
    async fn locked(lock: &mut Locked, id: &AgentId) -> Result<Self> {
        let query =
            sql!(query!("a.holder_id = $1 AND a.id = $2 AND a.revoked_at IS NULL"), &lock.holder.id, id);
        select(query, &mut lock.tx).await?.pop().ok_or(STALE)
    }

    /// Stores a changed `granted` or `tightening` as the next revision.
    async fn revise(self, lock: &mut Locked) -> Result<Self> {
        let agent = Self {
            policy: self.tightening.applied_to(&self.granted),
            policy_revision: self.policy_revision + 1,
            ..self
        };
        sql!(
            "UPDATE agents SET policy = $2, tightening = $3, policy_revision = $4 WHERE id = $1",
            &agent.id,
            serde_json::to_string(&agent.granted)?,
            serde_json::to_string(&agent.tightening)?,
            agent.policy_revision
        )
        .execute(&mut lock.tx)
        .await?;
        sql!(
            "INSERT INTO policy_revisions (agent_id, revision, policy) VALUES ($1, $2, $3)",
            &agent.id,
            agent.policy_revision,
            serde_json::to_string(&agent.policy)?
        )
        .execute(&mut lock.tx)
        .await?;
        Ok(agent)
    }
}
