//! A client that connects again can take over its earlier agent, with that agent's policy and spending.

use purser_domain::{
    audit::Event,
    ids::{AgentId, ConnectionId},
    intent::Intent,
    news::Topic,
};

use super::{Connection, consent::mark_approved};
use crate::{
    Error, HolderHandle, Result,
    agents::{self, Agent},
    db::{Conn, sql},
    holders::Proof,
    ledger::Locked,
    push::{self, News},
};

const NOT_EARLIER: Error =
    Error::Conflict("That agent has changed, or cannot be taken over by this client. Reload the page.");

impl HolderHandle {
    /// Newest first. A client that registers has a new id each time, so it is known only by its name; it can
    /// never take over a verified client's agent, nor one that the holder revoked.
    pub async fn earlier_agents(&self, connection: &Connection) -> Result<Vec<Agent>> {
        self.select_earlier(connection, (&self.core.db).into()).await
    }

    async fn select_earlier(&self, connection: &Connection, conn: Conn<'_>) -> Result<Vec<Agent>> {
        let query = sql!(
            agents::query!(
                "a.holder_id = $1 AND (a.revoked_at IS NULL OR a.is_disconnected = 1) AND EXISTS (
                    SELECT 1 FROM clients c WHERE c.id = a.client_id AND (c.id = $2 OR (c.domain IS NULL AND c.name = $3))
                 ) ORDER BY a.id DESC"
            ),
            &self.holder.id,
            &connection.client.id,
            connection.client.name.as_str()
        );
        agents::select(query, conn).await
    }

    /// The agent's earlier tokens, codes and leases end here.
    pub async fn attach_connection(&self, id: &ConnectionId, agent: &AgentId, proof: Proof) -> Result<()> {
        let connection = self.connection(id).await?;
        let find =
            |agents: Vec<Agent>| agents.into_iter().find(|earlier| earlier.id == *agent).ok_or(NOT_EARLIER);
        let seen = find(self.earlier_agents(&connection).await?)?;
        let evidence =
            self.prove(&Intent::Attach { connection: id, agent, policy: &seen.granted }, proof).await?;

        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        if find(self.select_earlier(&connection, (&mut lock.tx).into()).await?)?.granted != seen.granted {
            return Err(NOT_EARLIER);
        }
        let client = &connection.client.id;
        for statement in [
            sql!("DELETE FROM tokens WHERE agent_id = $1", agent),
            sql!("DELETE FROM connections WHERE agent_id = $1", agent),
            sql!(
                "UPDATE agents SET client_id = $2, redirect_uri = $3, revoked_at = NULL, is_disconnected = 0 WHERE id = $1",
                agent,
                client,
                connection.redirect_uri.as_str()
            ),
        ] {
            statement.execute(&mut lock.tx).await?;
        }
        agents::end_leases(&mut lock, agent).await?;
        mark_approved(&mut lock, id, agent).await?;
        lock.record(&Event::AgentAttached { agent, client, evidence: &evidence })?;
        let body =
            format!("A new connection has taken over “{}”. If that was not you, revoke it now.", seen.name);
        let news = News::new(Topic::Access, id, "An agent connected again", body, format!("/agents/{agent}"));
        push::tell(&mut lock, vec![news]).await?;
        lock.commit().await
    }
}
