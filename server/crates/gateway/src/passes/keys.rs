//! An agent key is an agent, bound to one pass. Switching it off is revoking that agent.

use purser_domain::{
    ids::{AgentId, PassId},
    intent::Intent,
    money::Micros,
    policy::{Mode, PassState, Payees, Policy},
    sanitize,
    time::Timestamp,
};

use super::{Pass, REVOKED};
use crate::{
    Error, HolderHandle, Result,
    agents::{self, Agent},
    db::{Conn, sql},
    holders::Proof,
    ledger::Locked,
    secrets::Token,
};

pub const MAX_KEYS: usize = 5;

/// What the holder types for a new key.
pub struct KeyLimits {
    pub per_payment: Micros,
    pub per_day: Micros,
    pub ask_above: Option<Micros>,
    pub expires_at: Option<Timestamp>,
}

impl Pass {
    /// Spending is on, for any merchant, and the first payment to each asks.
    pub fn key_policy(&self, KeyLimits { per_payment, per_day, ask_above, expires_at }: KeyLimits) -> Policy {
        Policy {
            spending: true,
            mode: Mode::Autonomous,
            per_payment,
            per_day,
            // The holder typed none, so it is set where it can never bind.
            per_month: (0..31).fold(Micros::ZERO, |sum, _| sum.saturating_add(per_day)),
            ask_above,
            payees: Payees::Any,
            expires_at,
            ..Policy::closed([self.wallet.clone()].into(), [self.network.clone()].into())
        }
    }
}

impl HolderHandle {
    /// Those that have not been switched off, newest first.
    pub async fn keys_of(&self, pass: &PassId) -> Result<Vec<Agent>> {
        self.select_keys(pass, (&self.core.db).into()).await
    }

    async fn select_keys(&self, pass: &PassId, conn: Conn<'_>) -> Result<Vec<Agent>> {
        let query = sql!(
            agents::query!("a.holder_id = $1 AND a.pass_id = $2 AND a.revoked_at IS NULL ORDER BY a.id DESC"),
            &self.holder.id,
            pass
        );
        agents::select(query, conn).await
    }

    pub async fn create_key(
        &self,
        id: &PassId,
        name: &str,
        policy: &Policy,
        proof: Proof,
    ) -> Result<(AgentId, Token)> {
        let name = sanitize::name(name, 60)
            .ok_or_else(|| Error::invalid("Name the agent that will hold this key."))?;
        let check = |pass: &Pass, keys: Vec<Agent>| match pass.rules.state {
            PassState::Revoked => Err(REVOKED),
            // An expired key counts, since its end date can be moved.
            _ if keys.len() >= MAX_KEYS => {
                Err(Error::Conflict("A pass can have at most 5 keys. Switch one off first."))
            }
            _ => Ok(()),
        };
        check(&self.pass(id).await?, self.keys_of(id).await?)?;
        self.check_policy(policy).await?;
        let evidence = self.prove(&Intent::CreateKey { pass: id, name: &name, policy }, proof).await?;

        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let pass = Pass::load(&mut lock.tx, &self.holder.id, id).await?;
        check(&pass, self.select_keys(id, (&mut lock.tx).into()).await?)?;
        let agent = agents::insert(&self.core, &mut lock, &name, None, policy, &evidence).await?;
        let key = Token::new(&format!("zpa_{}", pass.realm.key_word()), &*self.core.entropy);
        sql!("UPDATE agents SET pass_id = $2 WHERE id = $1", &agent, id).execute(&mut lock.tx).await?;
        sql!(
            "INSERT INTO tokens (token_hash, kind, agent_id, expires_at) VALUES ($1, 'key', $2, $3)",
            key.hash(),
            &agent,
            Timestamp::NEVER
        )
        .execute(&mut lock.tx)
        .await?;
        lock.commit().await.map(|()| (agent, key))
    }
}
