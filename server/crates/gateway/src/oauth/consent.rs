//! The holder's side of a connection: type its code, see who is asking, and answer.

use std::time::Duration;

use purser_domain::{
    B256,
    ids::{AgentId, ConnectionId},
    intent::Intent,
    policy::Policy,
    time::{MINUTE, Timestamp},
    user_code::UserCode,
};
use url::Url;

use super::{
    Client,
    authorize::{CODE_LIFETIME, Origin},
};
use crate::{Caller, Error, HolderHandle, Result, agents, db::sql, holders::Proof, ledger::Locked};

const MAX_WRONG_CODES: i64 = 5;
const PAUSE: Duration = MINUTE.saturating_mul(10);
const GONE: Error =
    Error::Conflict("This connection has expired or has been answered. Start again from your AI client.");

#[derive(Clone, Debug)]
pub struct Connection {
    pub id: ConnectionId,
    pub client: Client,
    pub redirect_uri: Url,
    pub created_at: Timestamp,
    pub browser: String,
    cookie: B256,
    network: Option<B256>,
}

/// Where a connection began, compared with where the holder is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    ThisBrowser,
    ThisNetwork,
    AnotherNetwork,
    Unknown,
}

pub(super) async fn mark_approved(lock: &mut Locked, id: &ConnectionId, agent: &AgentId) -> Result<()> {
    let approve = sql!(
        "UPDATE connections SET stage = 'approved', agent_id = $2, expires_at = $4 WHERE id = $1 AND stage = 'waiting' AND expires_at > $3",
        id,
        agent,
        lock.now,
        lock.now + CODE_LIFETIME
    );
    if approve.execute(&mut lock.tx).await? == 0 { Err(GONE) } else { Ok(()) }
}

impl HolderHandle {
    /// Finds the connection that shows this code, and keeps it for this holder.
    pub async fn enter_code(&self, typed: &str) -> Result<ConnectionId> {
        let code: UserCode = typed.parse().map_err(Error::invalid)?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let (holder, now) = (&self.holder.id, lock.now);
        let guesses =
            sql!("SELECT wrong_codes FROM holders WHERE id = $1 AND wrong_codes_until > $2", holder, now);
        let wrong: i64 = guesses.optional(&mut lock.tx).await?.unwrap_or(0);
        if wrong >= MAX_WRONG_CODES {
            return Err(Error::SlowDown("Too many wrong codes. Try again in 10 minutes."));
        }
        let found = sql!(
            "UPDATE connections SET holder_id = $1
             WHERE user_code = $2 AND stage = 'waiting' AND expires_at > $3 AND (holder_id IS NULL OR holder_id = $1) RETURNING id",
            holder, code.as_str(), now
        ).optional(&mut lock.tx).await?;
        if found.is_none() {
            sql!(
                "UPDATE holders SET wrong_codes = $2, wrong_codes_until = $3 WHERE id = $1",
                holder,
                wrong + 1,
                now + PAUSE
            )
            .execute(&mut lock.tx)
            .await?;
        }
        lock.commit().await?;
        found.ok_or_else(|| Error::invalid("No connection is waiting with that code. Check it against the page that your AI client opened."))
    }

    pub async fn connection(&self, id: &ConnectionId) -> Result<Connection> {
        let query =
            sql!(
            "SELECT client_id, redirect_uri, created_at, browser, cookie_hash, network_hash FROM connections
             WHERE id = $1 AND holder_id = $2 AND stage = 'waiting' AND expires_at > $3",
 id, &self.holder.id, self.now());
        let (client, redirect_uri, created_at, browser, cookie, network) =
            query.optional(&self.core.db).await?.ok_or(GONE)?;
        let client = Client::load(&self.core, &client).await?.ok_or(GONE)?;
        Ok(Connection { id: id.clone(), client, redirect_uri, created_at, browser, cookie, network })
    }

    pub fn whereabouts(&self, connection: &Connection, caller: &Caller) -> Whereabouts {
        let here = Origin::of(&self.core, caller, None);
        match here.network.zip(connection.network) {
            _ if here.cookie == Some(connection.cookie) => Whereabouts::ThisBrowser,
            Some((here, there)) if here == there => Whereabouts::ThisNetwork,
            Some(_) => Whereabouts::AnotherNetwork,
            None => Whereabouts::Unknown,
        }
    }

    /// Makes the agent. Its client gets tokens once the browser that began the connection collects it.
    pub async fn approve_connection(
        &self,
        id: &ConnectionId,
        policy: &Policy,
        proof: Proof,
    ) -> Result<AgentId> {
        let connection = self.connection(id).await?;
        self.check_policy(policy).await?;
        let evidence = self.prove(&Intent::Connect { connection: id, policy }, proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let agent = agents::insert(
            &self.core,
            &mut lock,
            &connection.client.name,
            Some(&connection),
            policy,
            &evidence,
        )
        .await?;
        mark_approved(&mut lock, id, &agent).await?;
        lock.commit().await.map(|()| agent)
    }

    pub async fn deny_connection(&self, id: &ConnectionId) -> Result<()> {
        let deny = sql!(
            "UPDATE connections SET stage = 'denied' WHERE id = $1 AND holder_id = $2 AND stage = 'waiting'",
            id,
            &self.holder.id
        );
        if self.core.db.write(deny).await? == 0 { Err(GONE) } else { Ok(()) }
    }
}
