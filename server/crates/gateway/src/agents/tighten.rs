//! An agent lowers its own limits, and only its holder can lift that again.

use purser_domain::{
    audit::Event,
    ids::AgentId,
    intent::Intent,
    money::Micros,
    policy::{CannotTighten, Limit, Tightening},
};

use super::{Agent, STALE};
use crate::{AgentHandle, Error, HolderHandle, Result, holders::Proof, ledger::Locked};

impl AgentHandle {
    /// Returns this agent as it then stands.
    pub async fn tighten(&self, limit: Limit, value: Micros) -> Result<Self> {
        let mut lock = Locked::take(&self.core, &self.agent.holder.id).await?;
        let mut agent = Agent::locked(&mut lock, &self.agent.id).await?;
        let in_force = self.settings().ceilings.bound(&agent.policy, &agent.holder.controls);
        agent.tightening.add(limit, value, &in_force).map_err(|why| match why {
            CannotTighten::WouldWiden(_) => Error::WouldWiden(why.to_string()),
            _ => Error::invalid(why),
        })?;
        // Asking again for what is already so leaves no trace.
        if value < limit.of(&agent.policy) {
            agent = agent.revise(&mut lock).await?;
            lock.record(&Event::PolicyTightened { agent: &agent.id, limit, value })?;
            lock.commit().await?;
        }
        Ok(Self { core: self.core.clone(), agent: agent.into() })
    }
}

impl HolderHandle {
    pub async fn lift_tightening(&self, id: &AgentId, proof: Proof) -> Result<()> {
        let seen = self.agent(id).await?;
        let evidence =
            self.prove(&Intent::LiftTightening { agent: id, tightening: &seen.tightening }, proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let agent = Agent::locked(&mut lock, id).await?;
        if agent.policy_revision != seen.policy_revision {
            return Err(STALE);
        }
        Agent { tightening: Tightening::default(), ..agent }.revise(&mut lock).await?;
        lock.record(&Event::TighteningLifted { agent: id, evidence: &evidence })?;
        lock.commit().await
    }
}
