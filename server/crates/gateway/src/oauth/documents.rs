//! Client ID Metadata Documents: a client's id is the URL of a JSON file that describes it.

use std::time::Duration;

use headers::{CacheControl, HeaderMapExt};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use purser_domain::time::{DAY, HOUR, Timestamp};
use serde::Deserialize;
use url::Url;

use super::{
    Client, OAuthError,
    clients::{clean_name, client_id},
};
use crate::{
    gateway::Core,
    outbound::{Bounds, Outgoing},
};

const MAX_URL_BYTES: usize = 512;
const BOUNDS: Bounds = Bounds { time: Duration::from_secs(5), body_bytes: 16 * 1024 };

#[derive(Deserialize)]
struct Fields {
    client_id: String,
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    client_secret: Option<String>,
}

/// A document that has passed every check but where it came from.
#[derive(Clone, Debug)]
pub struct Document {
    url: Url,
    name: String,
    redirect_uris: Vec<Url>,
}

/// Plain http is left to the outbound guard, which allows it only for an origin that the operator has named.
fn parse_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        // Parsing removes dot segments, so one that had any no longer equals its text.
        url.as_str() == text
            && text.len() <= MAX_URL_BYTES
            && matches!(url.scheme(), "https" | "http")
            && url.path() != "/"
            && (url.fragment(), url.username(), url.password()) == (None, "", None)
    };
    Url::parse(text)
        .ok()
        .filter(is_plain)
        .ok_or("its client_id must be an https URL with a path, and no fragment, user name or dot segments")
}

impl Document {
    /// An error reads as the rest of a sentence about the document.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let fields: Fields = serde_json::from_slice(json)
            .map_err(|_| "it is not a JSON object with client_id and redirect_uris")?;
        let can_be_public =
            fields.token_endpoint_auth_method.as_deref().is_none_or(|method| method == "none")
                || fields.token_endpoint_auth_methods_supported.iter().any(|method| method == "none");
        if !can_be_public {
            return Err(
                "it does not offer the token endpoint authentication method none, the only one here".into()
            );
        }
        if fields.client_secret.is_some() {
            return Err("it holds a client_secret".into());
        }
        Ok(Self {
            url: parse_url(&fields.client_id)?,
            name: clean_name(fields.client_name.as_deref()),
            redirect_uris: fields.redirect_uris.iter().flat_map(|text| text.parse()).collect(),
        })
    }

    fn into_client(self, fresh_until: Timestamp) -> Client {
        Client {
            id: client_id(self.url.as_str()),
            name: self.name,
            domain: self.url.host_str().map(str::to_owned),
            redirect_uris: self.redirect_uris,
            fresh_until,
        }
    }
}

fn lifetime(headers: &HeaderMap) -> Duration {
    match headers.typed_get::<CacheControl>() {
        Some(control) if control.no_store() || control.no_cache() => Duration::ZERO,
        control => control.and_then(|control| control.max_age()).unwrap_or(HOUR).min(DAY),
    }
}

async fn fetch(core: &Core, url: Url) -> Result<Client, String> {
    let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static("application/json"))]);
    let request = Outgoing { method: Method::GET, url: url.clone(), headers, body: None, bounds: BOUNDS };
    let answer = core.transport.send(request).await.map_err(|error| format!("its address {error}"))?;
    if answer.status != StatusCode::OK {
        return Err(format!("its host answered {}", answer.status.as_u16()));
    }
    if answer.is_truncated {
        return Err("it is over 16 KiB".into());
    }
    let document = Document::parse(&answer.body)?;
    if document.url != url {
        return Err("its client_id is not the URL that it came from".into());
    }
    Ok(document.into_client(core.now() + lifetime(&answer.headers)))
}

/// The operator's pinned copy, a cached one that is still fresh, or a new one. A failure is not remembered.
pub(super) async fn resolve(
    core: &Core,
    presented: &str,
    stored: Option<Client>,
) -> Result<Client, OAuthError> {
    let (rules, refuse) = (&core.settings.clients, |why: String| OAuthError::new("invalid_client", why));
    let url = parse_url(presented).map_err(|why| refuse(format!("This client cannot connect: {why}.")))?;
    let client = match (rules.pinned.iter().find(|document| document.url == url), stored) {
        // Stored as stale, so that it is not used once the pin is gone.
        (Some(pinned), _) => pinned.clone().into_client(Timestamp::default()),
        _ if !rules.fetches_documents => {
            return Err(refuse("This server does not fetch client metadata documents. Remove Purser from your client and add it again, so that it registers instead.".into()));
        }
        (None, Some(stored)) if stored.fresh_until > core.now() => return Ok(stored),
        (None, _) => fetch(core, url).await.map_err(|why| {
            refuse(format!(
                "The client's metadata document at {presented} could not be used: {why}. Try again. If it keeps \
                 happening, this server's operator can pin a copy of it, or turn fetch_client_documents off."
            ))
        })?,
    };
    client.store(core).await?;
    Ok(client)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_id_is_a_plain_url_with_a_path() {
        assert!(parse_url("https://app.example/oauth/Client.json").is_ok());
        for bad in [
            "https://app.example",
            "https://app.example/",
            "https://app.example/a/../client.json",
            "https://app.example/%2e/client.json",
            "https://app.example/client.json#x",
            "https://claude.ai@app.example/client.json",
            "file:///etc/client.json",
        ] {
            assert!(parse_url(bad).is_err(), "{bad}");
        }
    }
}
