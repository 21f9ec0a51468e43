//! Tries a policy on an agent's last 30 days, before it is saved.

use purser_domain::{
    ids::RequestId,
    network::Realm,
    policy::{self, Controls, Mandate, PassRules, PassState, Policy, Rehearsal},
    time::DAY,
};

use super::Agent;
use crate::{HolderHandle, Result, db::sql, ledger::requests};

pub const MOST_REHEARSED: u64 = 1000;

impl HolderHandle {
    /// Of the agent's newest [`MOST_REHEARSED`] requests, as if nothing were frozen and no other agent had spent.
    pub async fn rehearse(&self, agent: &Agent, policy: &Policy) -> Result<Rehearsal> {
        let (db, settings, since) = (&self.core.db, self.settings(), self.now() - DAY * 30);
        let query = sql!(
            "SELECT document FROM requests WHERE agent_id = $1 AND id >= $2 ORDER BY id DESC LIMIT $3",
            &agent.id,
            &RequestId::first_at(since),
            MOST_REHEARSED
        );
        let mut past = requests::select(query, db).await?;
        past.reverse();
        let Some(first) = past.first() else { return Ok(Rehearsal::default()) };
        // Steps from one payee to the next in the index, where DISTINCT would read every row.
        let paid = sql!(
            "WITH RECURSIVE p (payee) AS (
                SELECT MIN(payee) FROM outlays WHERE holder_id = $1
                UNION ALL SELECT (SELECT MIN(payee) FROM outlays WHERE holder_id = $1 AND payee > p.payee) FROM p WHERE payee IS NOT NULL)
             SELECT payee FROM p WHERE EXISTS (
                SELECT 1 FROM outlays o WHERE o.holder_id = $1 AND o.payee = p.payee AND realm IN ($4, $5) AND last_at < $3 AND first_at < $2)",
            &self.holder.id, first.ask.created_at, first.ask.created_at + DAY, Realm::Main, Realm::Test);
        let known = paid.all::<String>(db).await?.iter().flat_map(|payee| payee.parse()).collect();
        let pass = match first.ask.purpose.pass() {
            Some(pass) => Some(PassRules { state: PassState::Active, ..self.pass(pass).await?.rules }),
            None => None,
        };
        let mandate = Mandate {
            now: since,
            revoked: false,
            policy: &agent.tightening.applied_to(policy),
            pass,
            controls: Controls { frozen: false, ..self.holder.controls },
            ceilings: &settings.ceilings,
            networks: &settings.networks,
            currency: self.holder.currency,
        };
        Ok(policy::rehearse(mandate, &past, known))
    }
}
