//! Passes, their agent keys, and the single-use payment tokens that a key mints.

mod keys;
mod mint;

pub use keys::{KeyLimits, MAX_KEYS};
pub(crate) use mint::PaymentToken;
pub use mint::{KeyHandle, Minted};
use purser_domain::{
    audit::Event,
    budget::Usage,
    ids::{HolderId, PassId, WalletId},
    intent::Intent,
    network::{NetworkId, Realm},
    policy::{PassRules, PassState},
    sanitize,
};

use crate::{
    Error, HolderHandle, Result,
    db::{Conn, Json, Sql, sql},
    holders::Proof,
    ledger::Locked,
};

const MAX_PASSES: i64 = 200;
const REVOKED: Error = Error::Conflict("This pass has been revoked, which cannot be undone.");

#[derive(Clone, Debug)]
pub struct Pass {
    pub id: PassId,
    pub name: String,
    pub wallet: WalletId,
    pub network: NetworkId,
    pub realm: Realm,
    pub rules: PassRules,
}

macro_rules! query {
    ($condition:literal) => {
        concat!(
            "SELECT id, name, wallet_id, network, realm, rules FROM passes WHERE holder_id = $1 ",
            $condition
        )
    };
}

async fn select<'a>(query: Sql, conn: impl Into<Conn<'a>>) -> Result<Vec<Pass>> {
    let pass =
        |(id, name, wallet, network, realm, Json(rules))| Pass { id, name, wallet, network, realm, rules };
    Ok(query.all(conn).await?.into_iter().map(pass).collect())
}

impl Pass {
    pub(crate) async fn load<'a>(conn: impl Into<Conn<'a>>, holder: &HolderId, id: &PassId) -> Result<Self> {
        select(sql!(query!("AND id = $2"), holder, id), conn).await?.pop().ok_or(Error::NotFound("pass"))
    }
}

impl HolderHandle {
    /// Newest first.
    pub async fn passes(&self) -> Result<Vec<Pass>> {
        select(sql!(query!("ORDER BY id DESC"), &self.holder.id), &self.core.db).await
    }

    pub async fn pass(&self, id: &PassId) -> Result<Pass> {
        Pass::load(&self.core.db, &self.holder.id, id).await
    }

    pub async fn pass_usage(&self, pass: &Pass) -> Result<Usage> {
        Ok(self.core.usage(pass.id.as_str()).await?.of(pass.realm))
    }

    /// It needs no passkey: a pass can pay nothing until it has a key.
    pub async fn create_pass(
        &self,
        name: &str,
        wallet: &WalletId,
        network: &NetworkId,
        rules: PassRules,
    ) -> Result<PassId> {
        let name = sanitize::name(name, 40).ok_or_else(|| Error::invalid("Give the pass a name."))?;
        let network = self
            .settings()
            .networks
            .get(network)
            .filter(|network| network.family.is_evm())
            .ok_or(Error::NotFound("EVM network"))?;
        self.wallet(wallet).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        if sql!("SELECT COUNT(*) FROM passes WHERE holder_id = $1", &self.holder.id)
            .one::<i64>(&mut lock.tx)
            .await?
            >= MAX_PASSES
        {
            return Err(Error::Conflict("An account can have at most 200 passes."));
        }
        let id = PassId::new(lock.now, self.core.entropy.bytes());
        sql!(
            "INSERT INTO passes (id, holder_id, name, wallet_id, network, realm, rules) VALUES ($1, $2, $3, $4, $5, $6, $7)",
            &id, &self.holder.id, name, wallet, &network.id, network.realm, serde_json::to_string(&rules)?
        ).execute(&mut lock.tx).await?;
        lock.record(&Event::PassChanged { pass: &id, rules: &rules, evidence: None })?;
        lock.commit().await.map(|()| id)
    }

    /// Freezing, revoking and lowering need nothing. Unfreezing and raising need a passkey.
    pub async fn change_pass(
        &self,
        id: &PassId,
        change: impl Fn(PassRules) -> PassRules,
        proof: Proof,
    ) -> Result<()> {
        let seen = self.pass(id).await?.rules;
        let mut evidence = None;
        if seen.state != PassState::Revoked && change(seen).widens(&seen) {
            evidence = Some(self.prove(&Intent::SetPass { pass: id, rules: &change(seen) }, proof).await?);
        }
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let current = Pass::load(&mut lock.tx, &self.holder.id, id).await?.rules;
        let rules = change(current);
        if current.state == PassState::Revoked {
            return if rules == current { Ok(()) } else { Err(REVOKED) };
        }
        if current != seen && rules.widens(&current) {
            return Err(Error::Conflict("This pass was changed elsewhere. Reload the page to see it."));
        }
        sql!("UPDATE passes SET rules = $2 WHERE id = $1", id, serde_json::to_string(&rules)?)
            .execute(&mut lock.tx)
            .await?;
        lock.record(&Event::PassChanged { pass: id, rules: &rules, evidence: evidence.as_ref() })?;
        lock.commit().await
    }
}
