//! The holder makes, lists, re-scopes and revokes agents.

use purser_domain::{
    audit::Event,
    ids::AgentId,
    intent::{Evidence, Intent},
    news::Topic,
    policy::Policy,
    sanitize,
};

use super::{Agent, STALE, Spending, query, select};
use crate::{
    Error, HolderHandle, Result,
    db::sql,
    gateway::Core,
    holders::Proof,
    ledger::{Command, Locked},
    oauth::Connection,
    push::{self, News},
};

pub(crate) async fn insert(
    core: &Core,
    lock: &mut Locked,
    name: &str,
    connection: Option<&Connection>,
    policy: &Policy,
    evidence: &Evidence,
) -> Result<AgentId> {
    let id = AgentId::new(lock.now, core.entropy.bytes());
    let client = connection.map(|connection| &connection.client.id);
    sql!("INSERT INTO agents (id, holder_id, client_id, redirect_uri, name, policy, tightening, policy_revision, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, '{}', 0, $7)",
        &id,
        &lock.holder.id,
        client, connection.map(|connection| connection.redirect_uri.as_str()), name, serde_json::to_string(policy)?,
        lock.now
    )
    .execute(&mut lock.tx)
    .await?;
    Agent::locked(lock, &id).await?.revise(lock).await?;
    lock.record(&Event::AgentCreated { agent: &id, client, policy, evidence })?;
    let body = format!("“{name}” is connected. If that was not you, revoke it now.");
    push::tell(lock, vec![News::new(Topic::Access, &id, "A new agent", body, format!("/agents/{id}"))])
        .await?;
    Ok(id)
}

impl HolderHandle {
    /// Newest first, from the one after `before`.
    pub async fn agents(&self, before: Option<&AgentId>, limit: usize) -> Result<Vec<Agent>> {
        let query = sql!(
            query!("a.holder_id = $1 AND a.id < $2 ORDER BY a.id DESC LIMIT $3"),
            &self.holder.id,
            before.unwrap_or(&AgentId::last()),
            limit as u64
        );
        select(query, &self.core.db).await
    }

    pub async fn agent(&self, id: &AgentId) -> Result<Agent> {
        let query = sql!(query!("a.holder_id = $1 AND a.id = $2"), &self.holder.id, id);
        select(query, &self.core.db).await?.pop().ok_or(Error::NotFound("agent"))
    }

    pub async fn spending_of(&self, agent: &Agent) -> Result<Spending> {
        self.core.usage(agent.id.as_str()).await
    }

    pub async fn spending_of_each(&self, agents: &[Agent]) -> Result<Vec<Spending>> {
        self.core.usages(&agents.iter().map(|agent| agent.id.as_str()).collect::<Vec<_>>()).await
    }

    /// Pausing takes one tap. Resuming widens the policy, so it needs a passkey.
    pub async fn set_spending(&self, id: &AgentId, spending: bool, proof: Proof) -> Result<()> {
        let agent = self.agent(id).await?;
        self.set_policy(id, agent.policy_revision, &Policy { spending, ..agent.granted }, proof).await
    }

    /// The closed policy, over every wallet and network.
    pub async fn default_policy(&self) -> Result<Policy> {
        let wallets = self.wallets().await?.into_iter().map(|wallet| wallet.id).collect();
        Ok(Policy::closed(
            wallets,
            self.settings().networks.iter().map(|network| network.id.clone()).collect(),
        ))
    }

    pub(crate) async fn check_policy(&self, policy: &Policy) -> Result<()> {
        policy.check().map_err(Error::invalid)?;
        let everything = self.default_policy().await?;
        if !policy.wallets.is_subset(&everything.wallets) {
            return Err(Error::NotFound("wallet"));
        }
        match policy.networks.difference(&everything.networks).next() {
            Some(network) => Err(Error::Invalid(format!(
                "This server has no network {}.",
                sanitize::line(network.as_str(), 60)
            ))),
            None => Ok(()),
        }
    }

    /// Replaces the policy that had `revision`. Widening needs a passkey; tightening does not.
    pub async fn set_policy(&self, id: &AgentId, revision: i64, policy: &Policy, proof: Proof) -> Result<()> {
        let agent = self.agent(id).await?;
        if agent.policy_revision != revision || agent.revoked_at.is_some() {
            return Err(STALE);
        }
        policy.check().map_err(Error::invalid)?;
        let mut evidence = None;
        if policy.widens(&agent.granted) {
            self.check_policy(policy).await?;
            evidence = Some(self.prove(&Intent::SetPolicy { agent: id, policy }, proof).await?);
        }
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        // The revision shows that the policy compared with above is the one being replaced.
        let agent = Agent::locked(&mut lock, id).await?;
        if agent.policy_revision != revision {
            return Err(STALE);
        }
        Agent { granted: policy.clone(), ..agent }.revise(&mut lock).await?;
        sql!("UPDATE agents SET policy_set_at = $2 WHERE id = $1", id, lock.now)
            .execute(&mut lock.tx)
            .await?;
        lock.record(&Event::PolicyChanged { agent: id, policy, evidence: evidence.as_ref() })?;
        lock.commit().await
    }

    /// Ends the agent's tokens and its unsigned requests. A signature that has left cannot be recalled.
    pub async fn revoke_agent(&self, id: &AgentId) -> Result<()> {
        // The holder's own revocation is final, even of an agent that was already disconnected.
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let seal = sql!(
            "UPDATE agents SET is_disconnected = 0 WHERE id = $1 AND holder_id = $2 AND is_disconnected = 1",
            id,
            &self.holder.id
        );
        if seal.execute(&mut lock.tx).await? > 0 {
            lock.record(&Event::AgentRevoked { agent: id })?;
            lock.commit().await?;
        } else {
            drop(lock);
        }
        self.core.submit(&self.holder.id, Command::RevokeAgent(id.clone())).await.map(drop)
    }
}
