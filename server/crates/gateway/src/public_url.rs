//! The address that the server is known by, with the links and cookies that depend on it.

use std::{fmt, str::FromStr};

use cookie::{Cookie, SameSite};
use purser_domain::ids::{AgentId, RequestId};
use url::Url;

/// The origin that people and clients use. Passkeys are bound to its host name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl {
    url: Url,
    origin: String,
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url =
            Url::parse(text.trim()).map_err(|_| "it must be a URL such as https://purser.example.com")?;
        let domain =
            url.domain().ok_or("it must be https:// and a host name; passkeys refuse an IP address")?;
        if url.scheme() != "https" && (url.scheme(), domain) != ("http", "localhost") {
            return Err("it must be https, or http://localhost");
        }
        let origin = url.origin().ascii_serialization();
        if url.as_str().trim_end_matches('/') != origin {
            return Err("it must have no path, query or user name");
        }
        Ok(Self { url, origin })
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

impl PublicUrl {
    /// With no trailing slash. It is also the OAuth issuer.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The MCP endpoint, which is the one OAuth resource.
    pub fn mcp(&self) -> String {
        format!("{self}/mcp")
    }

    pub fn openid_callback(&self) -> String {
        format!("{self}/sign-in/openid/callback")
    }

    pub fn request_page(&self, request: &RequestId) -> String {
        format!("{self}/requests/{request}")
    }

    pub fn policy_page(&self, agent: &AgentId) -> String {
        format!("{self}/agents/{agent}")
    }

    /// Browsers share cookies between ports, so on localhost the name carries the port.
    fn cookie_name(&self, purpose: &str) -> String {
        if self.is_https() {
            format!("__Host-purser-{purpose}")
        } else {
            format!("purser-{purpose}-{}", self.url.port().unwrap_or(80))
        }
    }

    /// A `Set-Cookie` value that scripts cannot read and other sites cannot post with.
    pub fn set_cookie(&self, purpose: &str, value: &str, lifetime: std::time::Duration) -> String {
        Cookie::build((self.cookie_name(purpose), value))
            .path("/")
            .http_only(true)
            .secure(self.is_https())
            .same_site(SameSite::Lax)
            .max_age(lifetime.try_into().unwrap_or_default())
            .to_string()
    }

    pub fn read_cookie(&self, purpose: &str, headers: &http::HeaderMap) -> Option<String> {
        let name = self.cookie_name(purpose);
        let lines = headers.get_all(http::header::COOKIE).into_iter();
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
        let found = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name);
        found.map(|cookie| cookie.value().to_owned())
    }
}
