//! The authorization endpoint. It shows a code, and once the holder has answered, sends the browser on.

use std::time::Duration;

use http::HeaderMap;
use purser_domain::{
    B256,
    ids::{ClientId, ConnectionId},
    time::{HOUR, MINUTE},
    user_code::UserCode,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Client, OAuthError, check_resource, client_id,
    clients::{is_document_url, not_registered},
    documents, redirects,
};
use crate::{
    Caller, Error, Result, Visitor,
    db::sql,
    gateway::Core,
    network_of,
    secrets::{Token, hash_token},
};

pub(super) const CODE_LIFETIME: Duration = MINUTE.saturating_mul(10);
const GRANT_LIFETIME: Duration = MINUTE.saturating_mul(2);
const COOKIE: &str = "browser";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuthorizeRequest {
    pub response_type: Option<String>,
    pub client_id: Option<String>,
    pub redirect_uri: Option<String>,
    pub state: Option<String>,
    pub code_challenge: Option<String>,
    pub code_challenge_method: Option<String>,
    pub resource: Option<String>,
}

pub enum Consent {
    /// Show this page, and set the cookie that makes this browser the only one that can collect.
    Waiting { code: String, client_label: String, redirect_uri: Url, set_cookie: String },
    /// Send the browser back to the client, with a code or an error.
    Finished(Url),
    /// The client has its tokens, and this page is still open.
    Connected { client_label: String },
}

/// Where a caller is, in a form that can be stored and compared.
pub(super) struct Origin {
    pub browser: String,
    pub cookie: Option<B256>,
    pub network: Option<B256>,
}

impl Origin {
    pub fn of(core: &Core, caller: &Caller, fresh_cookie: Option<&str>) -> Self {
        let sent = core.settings.public_url.read_cookie(COOKIE, &caller.headers);
        Self {
            browser: caller.browser(),
            cookie: fresh_cookie.or(sent.as_deref()).map(hash_token),
            network: caller
                .address
                .map(|address| core.vault.digest("network", network_of(address).to_string().as_bytes())),
        }
    }
}

impl Visitor {
    /// An error is returned only where it cannot safely be sent to the client.
    pub async fn authorize(
        &self,
        request: &AuthorizeRequest,
        caller: &Caller,
    ) -> Result<Consent, OAuthError> {
        let url = &self.settings().public_url;
        let cookie = url
            .read_cookie(COOKIE, &caller.headers)
            .unwrap_or_else(|| Token::new("pbr", &*self.core.entropy).expose().to_owned());
        let key = browser_hash(&cookie, request)?;
        let stage = self.stage(key).await?;
        let (client, redirect_uri) = self.destination(request, stage.is_some()).await?;
        let finish = |pairs: &[(&str, &str)]| {
            let mut back = redirect_uri.clone();
            let state = request.state.as_deref().map(|state| ("state", state));
            back.query_pairs_mut().extend_pairs(pairs).extend_pairs(state).append_pair("iss", url.origin());
            Consent::Finished(back)
        };
        let challenge = match self.check(request) {
            Ok(challenge) => challenge,
            Err(OAuthError::Protocol(code, description)) => {
                return Ok(finish(&[("error", code), ("error_description", &description)]));
            }
            Err(other) => return Err(other),
        };

        let code = match stage {
            Some((stage, code)) if stage == "waiting" => code,
            Some((stage, _))
                if (stage == "approved" || stage == "collected")
                    && let Some(grant) = self.collect(key).await? =>
            {
                return Ok(finish(&[("code", grant.expose())]));
            }
            Some((stage, _)) if stage == "redeemed" => {
                return Ok(Consent::Connected { client_label: client.label() });
            }
            Some((stage, _)) if stage == "denied" => {
                self.core.db.write(sql!("DELETE FROM connections WHERE browser_hash = $1", key)).await?;
                return Ok(finish(&[
                    ("error", "access_denied"),
                    ("error_description", "The card holder declined."),
                ]));
            }
            _ => {
                self.start(
                    key,
                    &client.id,
                    &redirect_uri,
                    challenge,
                    Origin::of(&self.core, caller, Some(&cookie)),
                )
                .await?
            }
        };
        Ok(Consent::Waiting {
            code,
            client_label: client.label(),
            redirect_uri,
            set_cookie: url.set_cookie(COOKIE, &cookie, HOUR),
        })
    }

    /// The code that this browser's consent page should be showing, if it should still be. Changes nothing.
    /// A page that is on its way to the client stays as it is, since loading it again would replace the grant.
    pub async fn waiting_code(
        &self,
        request: &AuthorizeRequest,
        headers: &HeaderMap,
    ) -> Result<Option<String>> {
        let Some(browser) = self.settings().public_url.read_cookie(COOKIE, headers) else { return Ok(None) };
        Ok(self
            .stage(browser_hash(&browser, request)?)
            .await?
            .filter(|(stage, _)| stage == "waiting" || stage == "collected")
            .map(|(_, code)| code))
    }

    /// A connection under way goes on with the document that it began with.
    async fn destination(
        &self,
        request: &AuthorizeRequest,
        is_under_way: bool,
    ) -> Result<(Client, Url), OAuthError> {
        let presented = request.client_id.as_deref().unwrap_or_default();
        let client = match Client::load(&self.core, &client_id(presented)).await? {
            stored if is_document_url(presented) && !is_under_way => {
                documents::resolve(&self.core, presented, stored).await?
            }
            Some(stored) if is_under_way || stored.domain.is_none() => stored,
            _ => {
                return Err(not_registered());
            }
        };
        let requested = match (&request.redirect_uri, client.redirect_uris.as_slice()) {
            (Some(text), _) => Url::parse(text).ok(),
            (None, [only]) => Some(only.clone()),
            (None, _) => None,
        };
        let redirect_uri = requested
            .filter(|url| client.redirect_uris.iter().any(|registered| redirects::matches(registered, url)))
            .ok_or_else(|| {
                OAuthError::new("invalid_request", "The redirect_uri is not one that this client may use.")
            })?;
        if !redirects::is_allowed(&redirect_uri, &self.settings().clients.redirect_uris) {
            return Err(OAuthError::new("invalid_request", redirects::not_allowed(redirect_uri.as_str())));
        }
        Ok((client, redirect_uri))
    }

    fn check<'r>(&self, request: &'r AuthorizeRequest) -> Result<&'r str, OAuthError> {
        if request.response_type.as_deref() != Some("code") {
            return Err(OAuthError::new("unsupported_response_type", "response_type must be code."));
        }
        check_resource(&self.settings().public_url, request.resource.as_deref())?;
        let is_digest = |text: &&str| {
            text.len() == 43 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        let challenge = request
            .code_challenge
            .as_deref()
            .filter(is_digest)
            .filter(|_| request.code_challenge_method.as_deref() == Some("S256"));
        challenge.ok_or_else(|| {
            OAuthError::new("invalid_request", "PKCE is required, with code_challenge_method S256.")
        })
    }

    async fn stage(&self, key: B256) -> Result<Option<(String, String)>> {
        sql!(
            "SELECT stage, user_code FROM connections WHERE browser_hash = $1 AND expires_at > $2",
            key,
            self.now()
        )
        .optional(&self.core.db)
        .await
    }

    async fn start(
        &self,
        key: B256,
        client: &ClientId,
        redirect_uri: &Url,
        challenge: &str,
        origin: Origin,
    ) -> Result<String> {
        let (now, mut tx) = (self.now(), self.core.db.begin().await?);
        sql!("DELETE FROM connections WHERE browser_hash = $1 AND expires_at <= $2", key, now)
            .execute(&mut tx)
            .await?;
        // A code may be taken already, or another load of this page may have got there first.
        for _ in 0..5 {
            sql!(
                "INSERT INTO connections (id, browser_hash, user_code, client_id, redirect_uri, code_challenge, stage, created_at, expires_at,
                    browser, cookie_hash, network_hash)
                 VALUES ($1, $2, $3, $4, $5, $6, 'waiting', $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING",
                &ConnectionId::new(now, self.core.entropy.bytes()), key, UserCode::new(self.core.entropy.bytes()).as_str(),
                client, redirect_uri.as_str(), challenge, now,
                now + CODE_LIFETIME,
                origin.browser.as_str(),
                origin.cookie,
                origin.network
            ).execute(&mut tx).await?;
            if let Some(code) = sql!("SELECT user_code FROM connections WHERE browser_hash = $1", key)
                .optional(&mut tx)
                .await?
            {
                return tx.commit().await.map(|()| code);
            }
        }
        Err(Error::SlowDown("Too many connections are waiting. Try again in a minute."))
    }

    /// Until the client has redeemed one, its browser can ask again: the way to a callback can be blocked.
    async fn collect(&self, key: B256) -> Result<Option<Token>> {
        let grant = Token::new("pac", &*self.core.entropy);
        let collected = self
            .core
            .db
            .write(sql!(
                "UPDATE connections SET stage = 'collected', code_hash = $2, expires_at = $3
             WHERE browser_hash = $1 AND stage IN ('approved', 'collected')",
                key,
                grant.hash(),
                self.now() + GRANT_LIFETIME
            ))
            .await?;
        Ok((collected == 1).then_some(grant))
    }
}

fn browser_hash(browser: &str, request: &AuthorizeRequest) -> Result<B256> {
    Ok(hash_token(&serde_json::to_string(&(browser, request))?))
}
