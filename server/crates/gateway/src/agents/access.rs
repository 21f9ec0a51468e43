//! How each agent gets in: as an OAuth client, with a script token, or with a key on a pass.

use std::{collections::BTreeMap, time::Duration};

use purser_domain::{
    ids::{AgentId, PassId},
    intent::Intent,
    news::Topic,
    policy::Policy,
    sanitize,
    time::Timestamp,
};

use super::{Agent, end_leases, insert};
use crate::{
    Error, HolderHandle, Result,
    db::sql,
    holders::Proof,
    ledger::Locked,
    oauth,
    passes::Pass,
    push::{self, News},
    secrets::Token,
};

#[derive(Clone, Debug)]
pub enum Access {
    Client {
        label: String,
        is_disconnected: bool,
    },
    Script {
        /// `None` once its token has expired.
        expires_at: Option<Timestamp>,
        is_disconnected: bool,
    },
    Key(Pass),
}

impl Access {
    /// Whether it lost its way in without the holder's revoking it, and so can be carried on.
    pub fn is_disconnected(&self) -> bool {
        matches!(
            self,
            Self::Client { is_disconnected: true, .. } | Self::Script { is_disconnected: true, .. }
        )
    }
}

impl HolderHandle {
    pub async fn access_of(&self, agents: &[&AgentId]) -> Result<BTreeMap<AgentId, Access>> {
        let query = sql!(
            "SELECT a.id, c.name, c.domain, a.is_disconnected, a.pass_id,
                (SELECT MAX(expires_at) FROM tokens t WHERE t.agent_id = a.id AND c.id IS NULL AND expires_at > $2)
             FROM agents a LEFT JOIN clients c ON c.id = a.client_id WHERE a.holder_id = $1 AND a.id IN (..)",
            &self.holder.id,
            self.now()
        );
        let passes = self.passes().await?;
        let entry = |(id, name, domain, is_disconnected, pass, expires_at): (
            _,
            Option<String>,
            Option<String>,
            _,
            Option<PassId>,
            _,
        )| {
            let access = match (name, passes.iter().find(|known| Some(&known.id) == pass.as_ref())) {
                (Some(name), _) => {
                    Access::Client { label: oauth::label(&name, domain.as_deref()), is_disconnected }
                }
                (_, Some(pass)) => Access::Key(pass.clone()),
                _ => Access::Script { expires_at, is_disconnected },
            };
            (id, access)
        };
        Ok(query.list(agents.iter().copied()).all(&self.core.db).await?.into_iter().map(entry).collect())
    }

    pub async fn is_key(&self, id: &AgentId) -> Result<bool> {
        let query = sql!("SELECT pass_id FROM agents WHERE holder_id = $1 AND id = $2", &self.holder.id, id);
        Ok(query.optional::<Option<PassId>>(&self.core.db).await?.flatten().is_some())
    }

    /// An agent that carries one bearer token instead of going through OAuth.
    pub async fn create_agent(
        &self,
        name: &str,
        policy: &Policy,
        lifetime: Duration,
        proof: Proof,
    ) -> Result<(AgentId, Token)> {
        let name = sanitize::name(name, 60).ok_or_else(|| Error::invalid("An agent needs a name."))?;
        self.check_policy(policy).await?;
        let evidence = self
            .prove(&Intent::CreateAgent { name: &name, policy, seconds: lifetime.as_secs() }, proof)
            .await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let id = insert(&self.core, &mut lock, &name, None, policy, &evidence).await?;
        let token = oauth::issue_access_token(&self.core, &mut lock, &id, lifetime).await?;
        lock.commit().await?;
        Ok((id, token))
    }

    /// The script's earlier token stops working. One that a restore disconnected carries on, without its leases.
    pub async fn replace_token(&self, id: &AgentId, lifetime: Duration, proof: Proof) -> Result<Token> {
        if !matches!(self.access_of(&[id]).await?.get(id), Some(Access::Script { .. })) {
            return Err(Error::NotFound("script"));
        }
        self.prove(&Intent::ReplaceToken { agent: id, seconds: lifetime.as_secs() }, proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let reconnect = sql!(
            "UPDATE agents SET revoked_at = NULL, is_disconnected = 0 WHERE id = $1 AND is_disconnected = 1",
            id
        );
        if reconnect.execute(&mut lock.tx).await? > 0 {
            end_leases(&mut lock, id).await?;
        }
        let name = Agent::locked(&mut lock, id).await?.name;
        let body = format!("“{name}” has a new token. If that was not you, revoke it now.");
        let news = News::new(
            Topic::Access,
            format!("{id} {}", lock.now),
            "A new token",
            body,
            format!("/agents/{id}"),
        );
        push::tell(&mut lock, vec![news]).await?;
        sql!("DELETE FROM tokens WHERE agent_id = $1", id).execute(&mut lock.tx).await?;
        let token = oauth::issue_access_token(&self.core, &mut lock, id, lifetime).await?;
        lock.commit().await.map(|()| token)
    }
}
