//! Signing in and out. A session can look, decline, tighten and revoke; all else needs a passkey too.

use std::time::Duration;

use http::HeaderMap;
use purser_domain::{audit::Event, intent::Intent, time::DAY};

use super::{Answer, Holder, HolderRow};
use crate::{
    HolderHandle, Operator, Result, Visitor,
    db::sql,
    gateway::Core,
    ledger::Locked,
    secrets::{Token, hash_token},
};

const LIFETIME: Duration = DAY.saturating_mul(30);
const COOKIE: &str = "session";

/// A `Set-Cookie` value that starts or ends a session.
pub struct Session(pub String);

pub(super) async fn start(core: &Core, mut lock: Locked) -> Result<Session> {
    let token = Token::new("pss", &*core.entropy);
    sql!(
        "INSERT INTO sessions (token_hash, holder_id, expires_at) VALUES ($1, $2, $3)",
        token.hash(),
        &lock.holder.id,
        lock.now + LIFETIME
    )
    .execute(&mut lock.tx)
    .await?;
    lock.record(&Event::SignedIn)?;
    lock.commit().await?;
    Ok(Session(core.settings.public_url.set_cookie(COOKIE, token.expose(), LIFETIME)))
}

impl Visitor {
    pub async fn sign_in(&self, answer: Option<Answer>) -> Result<Session> {
        let Some(Answer::Get { nonce, credential }) = answer else {
            return Err(self.core.prompt_assertion(&Intent::SignIn, Vec::new()).await?);
        };
        let (holder, _) = self.core.verify_assertion(&Intent::SignIn, nonce, &credential).await?;
        start(&self.core, Locked::take(&self.core, &holder).await?).await
    }

    /// The holder whose session cookie is among `headers`.
    pub async fn authenticate_holder(&self, headers: &HeaderMap) -> Result<Option<HolderHandle>> {
        let Some(token) = self.settings().public_url.read_cookie(COOKIE, headers) else { return Ok(None) };
        let query = sql!(
            "SELECT h.id, h.currency, h.controls, h.leases_until FROM sessions s JOIN holders h ON h.id = s.holder_id WHERE s.token_hash = $1 AND s.expires_at > $2",
            hash_token(&token),
            self.now()
        );
        let handle = |row: HolderRow| Holder::from(row).handle(&self.core);
        Ok(query.optional(&self.core.db).await?.map(handle))
    }
}

impl HolderHandle {
    pub async fn sign_out(&self, headers: &HeaderMap) -> Result<Session> {
        let url = &self.settings().public_url;
        let token = url.read_cookie(COOKIE, headers).unwrap_or_default();
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        sql!(
            "DELETE FROM sessions WHERE token_hash = $1 AND holder_id = $2",
            hash_token(&token),
            &self.holder.id
        )
        .execute(&mut lock.tx)
        .await?;
        lock.record(&Event::SignedOut)?;
        lock.commit().await?;
        Ok(Session(url.set_cookie(COOKIE, "", Duration::ZERO)))
    }
}

impl Operator {
    pub async fn end_sessions(&self, holder: &HolderHandle) -> Result<()> {
        let mut lock = Locked::take(&self.core, &holder.holder.id).await?;
        sql!("DELETE FROM sessions WHERE holder_id = $1", &holder.holder.id).execute(&mut lock.tx).await?;
        lock.record(&Event::SignedOut)?;
        lock.commit().await
    }

    /// Signs a holder in without a passkey.
    pub async fn start_session(&self, holder: &HolderHandle) -> Result<Session> {
        start(&self.core, Locked::take(&self.core, &holder.holder.id).await?).await
    }
}
