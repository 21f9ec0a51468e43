//! The token endpoint: short-lived access tokens, and refresh tokens that rotate.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use purser_domain::{
    audit::Event,
    ids::{AgentId, ClientId, HolderId},
    sha256,
    time::{DAY, MINUTE, Timestamp},
};
use url::Url;

use super::{Client, OAuthError, check_resource, clients::not_registered, redirects};
use crate::{
    Result, Visitor,
    db::sql,
    gateway::Core,
    holders::Holder,
    ledger::{Command, Locked},
    secrets::{Token, hash_token},
};

const ACCESS_LIFETIME: Duration = MINUTE.saturating_mul(15);
const REFRESH_LIFETIME: Duration = DAY.saturating_mul(90);
/// Clients refresh once for each call in flight, all with the same token. Use after this is taken for theft.
const ROTATION_GRACE: Duration = MINUTE;

pub struct Tokens {
    pub access: Token,
    pub refresh: Token,
    pub expires_in: Duration,
}

pub struct CodeGrant<'a> {
    pub code: &'a str,
    pub verifier: &'a str,
    pub redirect_uri: Option<&'a str>,
}

fn invalid_grant(description: &str) -> OAuthError {
    OAuthError::new("invalid_grant", description)
}

async fn insert(
    lock: &mut Locked,
    token: Token,
    kind: &str,
    agent: &AgentId,
    lifetime: Duration,
) -> Result<Token> {
    sql!(
        "INSERT INTO tokens (token_hash, kind, agent_id, expires_at) VALUES ($1, $2, $3, $4)",
        token.hash(),
        kind,
        agent,
        lock.now + lifetime
    )
    .execute(&mut lock.tx)
    .await?;
    Ok(token)
}

pub(crate) async fn issue_access_token(
    core: &Core,
    lock: &mut Locked,
    agent: &AgentId,
    lifetime: Duration,
) -> Result<Token> {
    lock.record(&Event::TokensIssued { agent })?;
    insert(lock, Token::new("pat", &*core.entropy), "access", agent, lifetime).await
}

async fn issue(core: &Core, mut lock: Locked, agent: &AgentId) -> Result<Tokens> {
    let access = issue_access_token(core, &mut lock, agent, ACCESS_LIFETIME).await?;
    let refresh =
        insert(&mut lock, Token::new("prt", &*core.entropy), "refresh", agent, REFRESH_LIFETIME).await?;
    lock.commit().await?;
    Ok(Tokens { access, refresh, expires_in: ACCESS_LIFETIME })
}

/// The operator may have taken the callback or the holder's address off its list since the grant was made.
fn check_lists(core: &Core, holder: &Holder, redirect_uri: &Url) -> Result<(), OAuthError> {
    if !redirects::is_allowed(redirect_uri, &core.settings.clients.redirect_uris) {
        return Err(invalid_grant(&redirects::not_allowed(redirect_uri.as_str())));
    }
    if core.settings.admits(holder) {
        Ok(())
    } else {
        Err(invalid_grant("The card holder no longer has access to this server."))
    }
}

/// The grant is the agent, so its waiting requests end with its tokens. Its client can later take it over again.
async fn revoke_all(core: &Arc<Core>, mut lock: Locked, agent: &AgentId, because: &str) -> Result<()> {
    let holder = lock.holder.id.clone();
    lock.record(&Event::TokensRevoked { agent, because })?;
    sql!("DELETE FROM tokens WHERE agent_id = $1", agent).execute(&mut lock.tx).await?;
    sql!("UPDATE agents SET is_disconnected = 1 WHERE id = $1 AND revoked_at IS NULL", agent)
        .execute(&mut lock.tx)
        .await?;
    lock.commit().await?;
    core.submit(&holder, Command::RevokeAgent(agent.clone())).await.map(drop)
}

impl Visitor {
    pub async fn redeem_code(
        &self,
        client: &ClientId,
        grant: CodeGrant<'_>,
        resource: Option<&str>,
    ) -> Result<Tokens, OAuthError> {
        check_resource(&self.settings().public_url, resource)?;
        let code = hash_token(grant.code);
        let query = sql!(
            "SELECT holder_id, agent_id, redirect_uri, code_challenge FROM connections WHERE code_hash = $1 AND client_id = $2",
            code,
            client
        );
        let (holder, agent, redirect_uri, challenge): (HolderId, AgentId, Url, String) = query
            .optional(&self.core.db)
            .await?
            .ok_or_else(|| invalid_grant("This code is not known for this client."))?;
        if BASE64_URL_SAFE_NO_PAD.encode(sha256(grant.verifier)) != challenge {
            return Err(invalid_grant("The code_verifier does not match the code_challenge."));
        }
        if grant.redirect_uri.is_some_and(|given| !Url::parse(given).is_ok_and(|given| given == redirect_uri))
        {
            return Err(invalid_grant("The redirect_uri differs from the one in the authorization request."));
        }

        let mut lock = Locked::take(&self.core, &holder).await?;
        check_lists(&self.core, &lock.holder, &redirect_uri)?;
        let redeem = sql!(
            "UPDATE connections SET stage = 'redeemed' WHERE code_hash = $1 AND stage = 'collected' AND expires_at > $2
             AND EXISTS (SELECT 1 FROM agents WHERE id = $3 AND revoked_at IS NULL)",
            code, lock.now, &agent
        );
        if redeem.execute(&mut lock.tx).await? == 0 {
            revoke_all(&self.core, lock, &agent, "its authorization code was used twice or too late").await?;
            return Err(invalid_grant("This code has expired or has been used."));
        }
        Ok(issue(&self.core, lock, &agent).await?)
    }

    pub async fn refresh(
        &self,
        client: &ClientId,
        token: &str,
        resource: Option<&str>,
    ) -> Result<Tokens, OAuthError> {
        check_resource(&self.settings().public_url, resource)?;
        let dead = || invalid_grant("This refresh token is no longer valid. Connect again.");
        let Some((holder, agent, redirect_uri)) = self.grant_of(client, token).await? else {
            // Only this error makes a client register again, rather than keep trying an id that is gone.
            return Err(Client::load(&self.core, client).await?.map_or_else(not_registered, |_| dead()));
        };
        let mut lock = Locked::take(&self.core, &holder).await?;
        check_lists(&self.core, &lock.holder, &redirect_uri)?;
        let rotate = sql!(
            "UPDATE tokens SET rotated_at = COALESCE(rotated_at, $2) WHERE token_hash = $1 AND kind = 'refresh' AND expires_at > $2 RETURNING rotated_at",
            hash_token(token),
            lock.now
        );
        let rotated_at: Timestamp = rotate.optional(&mut lock.tx).await?.ok_or_else(dead)?;
        if lock.now.since(rotated_at) > ROTATION_GRACE {
            revoke_all(&self.core, lock, &agent, "a rotated refresh token was used again").await?;
            return Err(dead());
        }
        Ok(issue(&self.core, lock, &agent).await?)
    }

    /// RFC 7009. A refresh token takes the whole grant with it, and an access token only itself.
    /// An unknown token is no error.
    pub async fn revoke_token(&self, client: &ClientId, token: &str) -> Result<()> {
        let Some((holder, agent, _)) = self.grant_of(client, token).await? else { return Ok(()) };
        let mut lock = Locked::take(&self.core, &holder).await?;
        let delete = sql!("DELETE FROM tokens WHERE token_hash = $1 RETURNING kind", hash_token(token));
        match delete.optional::<String>(&mut lock.tx).await?.as_deref() {
            Some("refresh") => revoke_all(&self.core, lock, &agent, "its client revoked them").await,
            Some(_) => {
                lock.record(&Event::TokensRevoked {
                    agent: &agent,
                    because: "its client revoked one access token",
                })?;
                lock.commit().await
            }
            None => Ok(()),
        }
    }

    async fn grant_of(&self, client: &ClientId, token: &str) -> Result<Option<(HolderId, AgentId, Url)>> {
        sql!(
            "SELECT a.holder_id, a.id, a.redirect_uri FROM tokens t JOIN agents a ON a.id = t.agent_id WHERE t.token_hash = $1 AND a.client_id = $2",
            hash_token(token), client
        ).optional(&self.core.db).await
    }
}
