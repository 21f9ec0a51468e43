//! When each agent last called.

use std::{collections::BTreeMap, time::Duration};

use moka::sync::Cache;
use purser_domain::{
    ids::AgentId,
    time::{MINUTE, Timestamp},
};

use crate::{HolderHandle, Result, db::sql, gateway::Core};

/// So that a busy agent's calls write nothing.
const NOTE_EVERY: Duration = MINUTE.saturating_mul(5);

pub(crate) struct Uses(Cache<AgentId, Timestamp>);

impl Default for Uses {
    fn default() -> Self {
        Self(Cache::new(10_000))
    }
}

impl Core {
    pub(crate) async fn note_use(&self, agent: &AgentId) {
        let now = self.now();
        if self.uses.0.get(agent).is_none_or(|noted| now.distance(noted) >= NOTE_EVERY) {
            self.uses.0.insert(agent.clone(), now);
            let note = sql!(
                "INSERT INTO agent_uses (agent_id, at) VALUES ($1, $2) ON CONFLICT (agent_id) DO UPDATE SET at = excluded.at",
                agent,
                now
            );
            // The error is logged, and is no reason to fail the call.
            drop(self.db.write(note).await);
        }
    }
}

impl HolderHandle {
    pub async fn last_uses(&self, agents: &[&AgentId]) -> Result<BTreeMap<AgentId, Timestamp>> {
        let query = sql!(
            "SELECT u.agent_id, u.at FROM agents a JOIN agent_uses u ON u.agent_id = a.id WHERE a.holder_id = $1 AND a.id IN (..)",
            &self.holder.id
        );
        Ok(query
            .list(agents.iter().copied())
            .all::<(AgentId, Timestamp)>(&self.core.db)
            .await?
            .into_iter()
            .collect())
    }
}
