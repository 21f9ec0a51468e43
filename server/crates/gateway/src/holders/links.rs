//! One-time links: to make an account, to recover one, or to pair an app. Each is used up only when that has been done.

use std::time::Duration;

use purser_domain::{
    ids::HolderId,
    time::{DAY, HOUR, MINUTE},
};
use serde::{Deserialize, Serialize};

use super::openid::Identity;
use crate::{
    Error, Operator, Result,
    db::{Json, Tx, sql},
    gateway::Core,
    secrets::{Token, hash_token},
};

pub(super) const DEAD: Error =
    Error::Denied("This link has been used or has expired. Ask whoever runs this server for a new one.");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Link {
    FirstHolder,
    Invitation,
    /// For someone on the allowlist who has just signed in with the provider, and has no account.
    Allowlisted(Identity),
    Recovery(HolderId),
    Pairing(HolderId),
}

impl Link {
    fn page_and_lifetime(&self) -> (&'static str, Duration) {
        match self {
            Self::FirstHolder => ("welcome", DAY),
            Self::Invitation => ("welcome", DAY * 7),
            Self::Allowlisted(_) => ("welcome", HOUR),
            Self::Recovery(_) => ("recover", DAY),
            Self::Pairing(_) => ("pair", MINUTE * 10),
        }
    }

    /// Returns the link's URL.
    pub async fn issue(&self, core: &Core, tx: &mut Tx) -> Result<String> {
        Ok(format!(
            "{}/{}/{}",
            core.settings.public_url,
            self.page_and_lifetime().0,
            self.store(core, tx).await?.expose()
        ))
    }

    /// Only invitations can be out several at a time; any other replaces its like.
    pub async fn store(&self, core: &Core, tx: &mut Tx) -> Result<Token> {
        let (token, purpose) = (Token::new("pin", &*core.entropy), serde_json::to_string(self)?);
        let (_, lifetime) = self.page_and_lifetime();
        if !matches!(self, Self::Invitation) {
            self.withdraw(tx).await?;
        }
        sql!(
            "INSERT INTO links (token_hash, purpose, expires_at) VALUES ($1, $2, $3)",
            token.hash(),
            purpose,
            core.now() + lifetime
        )
        .execute(tx)
        .await?;
        Ok(token)
    }

    pub async fn withdraw(&self, tx: &mut Tx) -> Result<()> {
        sql!("DELETE FROM links WHERE purpose = $1", serde_json::to_string(self)?).execute(tx).await.map(drop)
    }

    pub async fn commit(&self, core: &Core) -> Result<String> {
        let mut tx = core.db.begin().await?;
        let url = self.issue(core, &mut tx).await?;
        tx.commit().await.map(|()| url)
    }

    pub async fn find(core: &Core, token: &str) -> Result<Self> {
        let query = sql!(
            "SELECT purpose FROM links WHERE token_hash = $1 AND expires_at > $2",
            hash_token(token),
            core.now()
        );
        query.optional(&core.db).await?.map(|Json(link)| link).ok_or(DEAD)
    }

    pub async fn spend(tx: &mut Tx, token: &str) -> Result<()> {
        let spent = sql!("DELETE FROM links WHERE token_hash = $1", hash_token(token)).execute(tx).await?;
        if spent == 0 { Err(DEAD) } else { Ok(()) }
    }
}

impl Operator {
    /// A link for the first holder, while there is none.
    pub async fn first_run_link(&self) -> Result<Option<String>> {
        match self.newest_holder().await? {
            Some(_) => Ok(None),
            None => Link::FirstHolder.commit(&self.core).await.map(Some),
        }
    }

    pub async fn invite(&self) -> Result<String> {
        Link::Invitation.commit(&self.core).await
    }
}
