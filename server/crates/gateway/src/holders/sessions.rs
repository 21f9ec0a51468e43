//! Signing in and out. A session can look, decline, tighten and revoke; all else needs a passkey too.

use std::time::Duration;

use http::HeaderMap;
use purser_domain::{
    B256,
    audit::{Event, SignInMethod},
    ids::SessionId,
    intent::Intent,
    time::{DAY, Timestamp},
};

use super::{Answer, Holder, HolderRow, NOT_ADMITTED, Proof};
use crate::{
    Caller, HolderHandle, Operator, Result, Visitor,
    db::{Json, Sql, sql},
    gateway::Core,
    ledger::Locked,
    push,
    secrets::{Token, hash_token},
};

const LIFETIME: Duration = DAY.saturating_mul(30);
const COOKIE: &str = "session";
/// For each way of signing in, so that a stolen provider account cannot push out a passkey's sessions.
const MAX_SESSIONS: i64 = 50;

/// A `Set-Cookie` value that starts or ends a session.
pub struct Session(pub String);

#[derive(Clone, Debug)]
pub struct SignedIn {
    pub id: SessionId,
    pub browser: String,
    pub method: SignInMethod,
    pub created_at: Timestamp,
    pub is_current: bool,
}

pub(crate) fn presented(core: &Core, headers: &HeaderMap) -> Option<B256> {
    core.settings.public_url.read_cookie(COOKIE, headers).map(|token| hash_token(&token))
}

pub(super) async fn start(
    core: &Core,
    mut lock: Locked,
    method: SignInMethod,
    caller: &Caller,
) -> Result<Session> {
    if !core.settings.admits(&lock.holder) {
        return Err(NOT_ADMITTED);
    }
    let (id, token) = (SessionId::new(lock.now, core.entropy.bytes()), Token::new("pss", &*core.entropy));
    push::carry_device_over(core, &mut lock, &caller.headers, &id).await?;
    let oldest = sql!(
        "DELETE FROM sessions WHERE holder_id = $1 AND method = $3
            AND id NOT IN (SELECT id FROM sessions WHERE holder_id = $1 AND method = $3 ORDER BY id DESC LIMIT $2) RETURNING id",
        &lock.holder.id, MAX_SESSIONS - 1, serde_json::to_string(&method)?);
    end(&mut lock, oldest).await?;
    sql!(
        "INSERT INTO sessions (token_hash, id, holder_id, browser, method, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)",
        token.hash(),
        &id,
        &lock.holder.id,
        caller.browser(),
        serde_json::to_string(&method)?,
        lock.now,
        lock.now + LIFETIME
    ).execute(&mut lock.tx).await?;
    lock.record(&Event::SignedIn { session: &id, method })?;
    lock.commit().await?;
    Ok(Session(core.settings.public_url.set_cookie(COOKIE, token.expose(), LIFETIME)))
}

/// Runs a statement that deletes sessions and returns their ids. Their browsers hear of no more requests.
pub(super) async fn end(lock: &mut Locked, delete: Sql) -> Result<()> {
    for session in &delete.all(&mut lock.tx).await? {
        lock.record(&Event::SignedOut { session })?;
        push::remove_devices_of(lock, session).await?;
    }
    Ok(())
}

/// Every device goes too: whoever had a session could have added one, and would go on hearing of every request.
pub(super) async fn end_all(lock: &mut Locked) -> Result<()> {
    sql!("DELETE FROM sessions WHERE holder_id = $1", &lock.holder.id).execute(&mut lock.tx).await?;
    push::remove_all_devices(lock).await?;
    lock.record(&Event::SignedOutEverywhere)
}

impl Visitor {
    pub async fn sign_in(&self, answer: Option<Answer>, caller: &Caller) -> Result<Session> {
        let Some(Answer::Get { nonce, credential }) = answer else {
            return Err(self.core.prompt_assertion(&Intent::SignIn, Vec::new()).await?);
        };
        let (holder, _) = self.core.verify_assertion(&Intent::SignIn, nonce, &credential).await?;
        start(&self.core, Locked::take(&self.core, &holder).await?, SignInMethod::Passkey, caller).await
    }

    /// The holder whose session cookie is among `headers`.
    pub async fn authenticate_holder(&self, headers: &HeaderMap) -> Result<Option<HolderHandle>> {
        let Some(hash) = presented(&self.core, headers) else { return Ok(None) };
        let query = sql!(
            "SELECT h.id, h.currency, h.controls, h.leases_until, h.email FROM sessions s JOIN holders h ON h.id = s.holder_id
             WHERE s.token_hash = $1 AND s.expires_at > $2",
            hash, self.now()
        );
        let holder = query.optional::<HolderRow>(&self.core.db).await?.map(Holder::from);
        Ok(holder.filter(|holder| self.settings().admits(holder)).map(|holder| holder.handle(&self.core)))
    }
}

impl HolderHandle {
    fn signed_out(&self) -> Session {
        Session(self.settings().public_url.set_cookie(COOKIE, "", Duration::ZERO))
    }

    /// Newest first.
    pub async fn sessions(&self, headers: &HeaderMap) -> Result<Vec<SignedIn>> {
        let current = presented(&self.core, headers);
        let query = sql!(
            "SELECT id, browser, method, created_at, token_hash FROM sessions WHERE holder_id = $1 AND expires_at > $2 ORDER BY id DESC",
            &self.holder.id,
            self.now()
        );
        let session = |(id, browser, Json(method), created_at, hash)| SignedIn {
            id,
            browser,
            method,
            created_at,
            is_current: Some(hash) == current,
        };
        Ok(query.all(&self.core.db).await?.into_iter().map(session).collect())
    }

    /// It needs a passkey, or a stolen session could end each new one as it began.
    pub async fn end_session(&self, id: &SessionId, proof: Proof) -> Result<()> {
        self.prove(&Intent::EndSessions(Some(id)), proof).await?;
        self.delete_session(id).await
    }

    async fn delete_session(&self, id: &SessionId) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let delete =
            sql!("DELETE FROM sessions WHERE id = $1 AND holder_id = $2 RETURNING id", id, &self.holder.id);
        end(&mut lock, delete).await?;
        lock.commit().await
    }

    pub async fn sign_out(&self, headers: &HeaderMap) -> Result<Session> {
        if let Some(current) = self.sessions(headers).await?.into_iter().find(|session| session.is_current) {
            self.delete_session(&current.id).await?;
        }
        Ok(self.signed_out())
    }

    pub async fn sign_out_everywhere(&self, proof: Proof) -> Result<Session> {
        self.prove(&Intent::EndSessions(None), proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        end_all(&mut lock).await?;
        lock.commit().await.map(|()| self.signed_out())
    }
}

impl Operator {
    /// Signs a holder in without a passkey.
    pub async fn start_session(&self, holder: &HolderHandle, caller: &Caller) -> Result<Session> {
        start(&self.core, Locked::take(&self.core, &holder.holder.id).await?, SignInMethod::Link, caller)
            .await
    }
}
