//! Talking to the OpenID provider: the authorization code flow, with PKCE and a nonce.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use futures::future::BoxFuture;
use openidconnect::{
    AsyncHttpClient, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope,
    core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata, CoreUserInfoClaims},
};
use purser_domain::time::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Identity;
use crate::{
    Error, PublicUrl, Result,
    outbound::{Bounds, GuardedClient, Outgoing, PrivateAccess, SendError, Transport},
    seams::Entropy,
};

const MAX_TOKEN_AGE: Duration = Duration::from_secs(300);
const BOUNDS: Bounds = Bounds { time: Duration::from_secs(8), body_bytes: 256 * 1024 };

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

#[derive(Clone)]
pub struct ProviderSettings {
    /// For the button: `Google`.
    pub name: String,
    /// Compared byte for byte with what the provider calls itself.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
}

impl fmt::Debug for ProviderSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderSettings").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

/// What ties the provider's answer to the sign-in that asked for it.
#[derive(Serialize, Deserialize)]
pub(super) struct Binding {
    pub state: String,
    nonce: String,
    verifier: String,
}

impl Binding {
    pub fn new(entropy: &dyn Entropy) -> Self {
        let [state, nonce, verifier] = [(); 3].map(|()| hex::encode(entropy.bytes::<32>()));
        Self { state, nonce, verifier }
    }
}

pub(crate) struct Provider {
    settings: ProviderSettings,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    /// Its own client, since the issuer may be on a private network that agents must not be able to call.
    http: GuardedClient,
}

impl<'c> AsyncHttpClient<'c> for Provider {
    type Error = SendError;
    type Future = BoxFuture<'c, Result<HttpResponse, SendError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

impl Provider {
    pub fn new(settings: &ProviderSettings, url: &PublicUrl) -> Result<Self> {
        let issuer = IssuerUrl::new(settings.issuer.clone()).map_err(Error::internal)?;
        let access = PrivateAccess { origins: vec![issuer.url().origin()], any_loopback: false };
        Ok(Self {
            settings: settings.clone(),
            issuer,
            callback: RedirectUrl::new(url.openid_callback()).map_err(Error::internal)?,
            http: GuardedClient::new(access).map_err(Error::internal)?,
        })
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, SendError> {
        let (head, body) = request.into_parts();
        let url = head.uri.to_string().parse().map_err(|_| SendError::Blocked)?;
        let body = (!body.is_empty()).then(|| body.into());
        let answer = self
            .http
            .send(Outgoing { method: head.method, url, headers: head.headers, body, bounds: BOUNDS })
            .await?;
        let mut response = HttpResponse::new(answer.body);
        (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
        Ok(response)
    }

    /// Only the outermost two causes are logged: deeper ones can hold the provider's whole answer.
    fn failed(&self, step: &str, error: impl std::error::Error) -> Error {
        tracing::warn!(%error, cause = error.source().map(ToString::to_string), "the OpenID provider's {step} failed");
        Error::Unavailable(format!(
            "Signing in with {} did not work: its {step} could not be used. Try again, or use your passkey.",
            self.settings.name
        ))
    }

    /// Discovered afresh each time, so that a rotated key is never missed.
    async fn client(&self) -> Result<Client> {
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), self).await;
        let client = CoreClient::from_provider_metadata(
            metadata.map_err(|error| self.failed("configuration", error))?,
            ClientId::new(self.settings.client_id.clone()),
            self.settings.client_secret.clone().map(ClientSecret::new),
        );
        Ok(client.set_redirect_uri(self.callback.clone()))
    }

    pub async fn is_discoverable(&self) -> bool {
        self.client().await.is_ok()
    }

    pub(super) async fn authorize_url(&self, binding: &Binding) -> Result<Url> {
        let (state, nonce) = (CsrfToken::new(binding.state.clone()), Nonce::new(binding.nonce.clone()));
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(binding.verifier.clone()));
        let client = self.client().await?;
        let request = client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce);
        Ok(request.add_scope(Scope::new("email".into())).set_pkce_challenge(challenge).url().0)
    }

    pub(super) async fn identity(&self, code: &str, binding: Binding, now: Timestamp) -> Result<Identity> {
        let client = self.client().await?;
        let exchange = client
            .exchange_code(AuthorizationCode::new(code.into()))
            .map_err(|error| self.failed("configuration", error))?;
        let tokens =
            exchange.set_pkce_verifier(PkceCodeVerifier::new(binding.verifier)).request_async(self).await;
        let tokens = tokens.map_err(|error| self.failed("answer", error))?;

        let verifier = client
            .id_token_verifier()
            .set_time_fn(|| (SystemTime::UNIX_EPOCH + now.since(Timestamp::default())).into())
            .set_issue_time_verifier_fn(|issued| {
                let issued = Timestamp::from_seconds(issued.timestamp().try_into().unwrap_or_default());
                (now.distance(issued) <= MAX_TOKEN_AGE)
                    .then_some(())
                    .ok_or_else(|| "it was not issued just now".into())
            });
        let id_token =
            tokens.extra_fields().id_token().ok_or(Error::Denied("The provider gave no ID token."))?;
        let claims = id_token
            .claims(&verifier, &Nonce::new(binding.nonce))
            .map_err(|error| self.failed("ID token", error))?;
        let (mut email, mut is_verified) = (claims.email().cloned(), claims.email_verified());
        // In this flow, the standard puts the address in UserInfo. Google also puts it in the ID token.
        if email.is_none() {
            let request = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()));
            let info: CoreUserInfoClaims = request
                .map_err(|error| self.failed("configuration", error))?
                .request_async(self)
                .await
                .map_err(|error| self.failed("user information", error))?;
            (email, is_verified) = (info.email().cloned(), info.email_verified());
        }
        let email = email
            .filter(|_| is_verified == Some(true))
            .ok_or(Error::Denied("The provider has not verified that account's email address."))?;
        Ok(Identity {
            subject: format!("{} {}", self.settings.issuer, claims.subject().as_str()),
            email: email.to_ascii_lowercase(),
        })
    }
}
