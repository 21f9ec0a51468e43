//! The one HTTP client for strangers' addresses: public https only, no redirects, bounded time and size.

use std::{error::Error, net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};

use super::{Incoming, Outgoing, PrivateAccess, SendError, Transport, guard};

pub struct GuardedClient {
    public: Client,
    /// Only for what `private_access` names.
    unguarded: Client,
    private_access: PrivateAccess,
}

/// Judges the addresses that will really be connected to, so a name cannot be re-pointed after a check.
struct PublicResolver;

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<SocketAddr> = found.filter(|address| guard::is_public(address.ip())).collect();
            if public.is_empty() {
                return Err(SendError::Blocked.into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

impl GuardedClient {
    pub fn new(private_access: PrivateAccess) -> reqwest::Result<Self> {
        // A proxy would resolve names itself, out of the guard's sight.
        let builder = || {
            Client::builder()
                .no_proxy()
                .redirect(redirect::Policy::none())
                .user_agent(concat!("Purser/", env!("CARGO_PKG_VERSION")))
        };
        let public = builder().https_only(true).dns_resolver(Arc::new(PublicResolver)).build()?;
        Ok(Self { public, unguarded: builder().build()?, private_access })
    }

    fn client_for(&self, url: &url::Url) -> Result<&Client, SendError> {
        if self.private_access.allows(url) {
            Ok(&self.unguarded)
        } else if url.scheme() == "https" && guard::literal(url).is_none_or(guard::is_public) {
            Ok(&self.public)
        } else {
            Err(SendError::Blocked)
        }
    }
}

#[async_trait]
impl Transport for GuardedClient {
    fn check(&self, url: &url::Url) -> Result<(), SendError> {
        self.client_for(url).map(drop)
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Incoming, SendError> {
        let Outgoing { method, url, headers, body, bounds } = outgoing;
        let client = self.client_for(&url)?;
        let mut request = reqwest::Request::new(method, url);
        *request.headers_mut() = headers;
        *request.body_mut() = body.map(Into::into);

        let exchange = async {
            let mut response = client.execute(request).await.map_err(classify)?;
            let (mut body, mut is_truncated, mut is_interrupted) = (Vec::new(), false, false);
            while !is_truncated
                && let Ok(Some(mut chunk)) = response.chunk().await.inspect_err(|_| is_interrupted = true)
            {
                let room = bounds.body_bytes - body.len();
                is_truncated = chunk.len() > room;
                chunk.truncate(room);
                body.extend_from_slice(&chunk);
            }
            Ok(Incoming {
                status: response.status(),
                headers: std::mem::take(response.headers_mut()),
                body,
                is_truncated,
                is_interrupted,
            })
        };
        tokio::time::timeout(bounds.time, exchange)
            .await
            .map_err(|_| SendError::TimedOut(bounds.time.as_secs()))?
    }
}

fn classify(error: reqwest::Error) -> SendError {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    match causes.find_map(|cause| cause.downcast_ref::<SendError>()) {
        Some(ours) => ours.clone(),
        None if error.is_connect() => SendError::Unreachable,
        None => SendError::Interrupted,
    }
}
