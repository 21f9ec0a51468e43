//! Finds the agent that a bearer token stands for.

use std::sync::Arc;

use purser_domain::B256;

use super::{Agent, query, select};
use crate::{
    AgentHandle, Result, Visitor,
    batches::{Batched, Queues},
    db::sql,
    gateway::Core,
    secrets::hash_token,
};

pub(crate) struct Authentication;

impl Batched for Authentication {
    type Group = B256;
    type Answer = Option<Arc<Agent>>;

    fn queues(core: &Core) -> &Queues<Self> {
        &core.authentications
    }

    async fn run(core: &Arc<Core>, token_hash: &B256, calls: Vec<Self>) -> Result<Vec<Result<Self::Answer>>> {
        let query = sql!(
            query!(
                "a.revoked_at IS NULL AND a.id =
                 (SELECT agent_id FROM tokens WHERE token_hash = $1 AND kind = 'access' AND expires_at > $2)"
            ),
            *token_hash,
            core.now()
        );
        let agent = select(query, &core.db)
            .await?
            .pop()
            .filter(|agent| core.settings.admits(&agent.holder))
            .map(Arc::new);
        if let Some(agent) = &agent {
            core.note_use(&agent.id).await;
        }
        Ok(vec![Ok(agent); calls.len()])
    }
}

impl Visitor {
    /// Reads the database after every call has begun, so that a revocation bites on the very next one.
    pub async fn authenticate_agent(&self, bearer: &str) -> Result<Option<AgentHandle>> {
        let agent = self.core.batched(&hash_token(bearer), Authentication).await?;
        Ok(agent.map(|agent| AgentHandle { core: self.core.clone(), agent }))
    }
}
