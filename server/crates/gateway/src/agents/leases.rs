//! Listing leases, and ending one early.

use purser_domain::{
    audit::Event,
    ids::{AgentId, HolderId, LeaseId},
    policy::Lease,
};

use crate::{
    AgentHandle, HolderHandle, Result,
    db::sql,
    gateway::Core,
    ledger::{Locked, leases},
};

async fn of(core: &Core, holder: &HolderId, agent: &AgentId) -> Result<Vec<Lease>> {
    let mut current = leases::current(&core.db, holder, core.now()).await?;
    current.retain(|lease| lease.agent == *agent);
    Ok(current)
}

pub(crate) async fn end_leases(lock: &mut Locked, agent: &AgentId) -> Result<()> {
    let current = leases::current(&mut lock.tx, &lock.holder.id, lock.now).await?;
    for lease in current.iter().filter(|lease| lease.agent == *agent) {
        end(lock, &lease.id).await?;
    }
    Ok(())
}

async fn end(lock: &mut Locked, id: &LeaseId) -> Result<()> {
    if sql!("DELETE FROM leases WHERE id = $1 AND holder_id = $2", id, &lock.holder.id)
        .execute(&mut lock.tx)
        .await?
        > 0
    {
        lock.record(&Event::LeaseEnded { lease: id })?;
    }
    Ok(())
}

impl AgentHandle {
    pub async fn leases(&self) -> Result<Vec<Lease>> {
        if self.agent.holder.leases_until <= self.now() {
            return Ok(Vec::new());
        }
        of(&self.core, &self.agent.holder.id, &self.agent.id).await
    }
}

impl HolderHandle {
    pub async fn leases_of(&self, agent: &AgentId) -> Result<Vec<Lease>> {
        of(&self.core, &self.holder.id, agent).await
    }

    pub async fn end_lease(&self, id: &LeaseId) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        end(&mut lock, id).await?;
        lock.commit().await
    }
}
