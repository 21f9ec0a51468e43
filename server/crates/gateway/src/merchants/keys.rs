//! A merchant's secret keys, each good for some scopes.

use std::collections::BTreeSet;

use http::StatusCode;
use purser_domain::{
    audit::MerchantChange,
    ids::{KeyId, MerchantId},
    sanitize,
    time::Timestamp,
};
use serde::{Deserialize, Serialize};

use super::{Merchant, MerchantHandle, OwnedMerchant};
use crate::{
    Error, Result, Visitor,
    db::{Json, sql},
    holders::{Holder, Proof},
    secrets::{Token, hash_token},
};

const MAX_KEYS: i64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    #[serde(rename = "payments:read")]
    Read,
    /// Includes reading.
    #[serde(rename = "payments:write")]
    Write,
    #[serde(rename = "refunds:write")]
    Refund,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Refund];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "payments:read",
            Self::Write => "payments:write",
            Self::Refund => "refunds:write",
        }
    }
}

#[derive(Clone, Debug)]
pub struct SecretKey {
    pub id: KeyId,
    pub name: String,
    pub scopes: BTreeSet<Scope>,
    /// Its last four characters, to tell it by.
    pub ending: String,
    pub created_at: Timestamp,
}

impl Visitor {
    pub async fn authenticate_merchant(&self, key: &str, needed: Scope) -> Result<MerchantHandle> {
        let core = &self.core;
        let unknown = || {
            Error::coded(
                StatusCode::UNAUTHORIZED,
                "api_key_invalid",
                "Send a merchant's secret key as “Authorization: Bearer”. This one is missing, unknown or revoked.",
            )
        };
        let query =
            sql!("SELECT merchant_id, scopes FROM merchant_keys WHERE key_hash = $1", hash_token(key));
        let (id, Json(scopes)): (MerchantId, Json<BTreeSet<Scope>>) =
            query.optional(&core.db).await?.ok_or_else(unknown)?;
        let merchant = Merchant::find(&core.db, id).await?.ok_or_else(unknown)?;
        if !core.settings.admits(&Holder::load(core, &merchant.owner).await?) {
            return Err(unknown());
        }
        if !(scopes.contains(&needed) || (needed == Scope::Read && scopes.contains(&Scope::Write))) {
            return Err(Error::coded(
                StatusCode::FORBIDDEN,
                "scope_missing",
                format!("This needs a key with the scope {}.", needed.name()),
            ));
        }
        Ok(MerchantHandle { core: core.clone(), merchant: merchant.into() })
    }
}

impl OwnedMerchant {
    pub async fn keys(&self) -> Result<Vec<SecretKey>> {
        let query = sql!(
            "SELECT id, name, scopes, ending, created_at FROM merchant_keys WHERE merchant_id = $1 ORDER BY id",
            self.merchant.id
        );
        let key =
            |(id, name, Json(scopes), ending, created_at)| SecretKey { id, name, scopes, ending, created_at };
        Ok(query.all(&self.core.db).await?.into_iter().map(key).collect())
    }

    pub async fn create_key(&self, name: &str, scopes: &BTreeSet<Scope>, proof: Proof) -> Result<Token> {
        let name = sanitize::name(name, 60).ok_or_else(|| Error::invalid("Give the key a name."))?;
        if scopes.is_empty() {
            return Err(Error::invalid("Choose at least one thing that the key may do."));
        }
        let change =
            MerchantChange::AddKey { name: &name, scopes: scopes.iter().map(|scope| scope.name()).collect() };
        let mut lock = self.begin(&change, Some(&self.prove(&change, proof).await?)).await?;
        if sql!("SELECT COUNT(*) FROM merchant_keys WHERE merchant_id = $1", self.merchant.id)
            .one::<i64>(&mut lock.tx)
            .await?
            >= MAX_KEYS
        {
            return Err(Error::Conflict("A merchant can have at most 20 keys. Revoke one first."));
        }
        let key = Token::new(&format!("zp_{}_sk", self.merchant.realm.key_word()), &*self.core.entropy);
        sql!(
            "INSERT INTO merchant_keys (key_hash, id, merchant_id, name, scopes, ending, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)",
            key.hash(),
            &KeyId::new(lock.now, self.core.entropy.bytes()),
            self.merchant.id,
            name.as_str(),
            serde_json::to_string(scopes)?,
            key.expose().get(key.expose().len() - 4..),
            lock.now
        ).execute(&mut lock.tx).await?;
        lock.commit().await.map(|()| key)
    }

    pub async fn revoke_key(&self, id: &KeyId) -> Result<()> {
        let mut lock = self.begin(&MerchantChange::RevokeKey(id), None).await?;
        match sql!("DELETE FROM merchant_keys WHERE id = $1 AND merchant_id = $2", id, self.merchant.id)
            .execute(&mut lock.tx)
            .await?
        {
            0 => Ok(()),
            _ => lock.commit().await,
        }
    }
}
