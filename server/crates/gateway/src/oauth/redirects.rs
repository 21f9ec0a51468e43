//! Where an authorization code may be sent.

use purser_domain::sanitize;
use url::Url;

use crate::outbound::is_loopback;

const HOSTED: [&str; 7] = [
    "https://claude.ai/api/mcp/auth_callback",
    "https://claude.com/api/mcp/auth_callback",
    "https://chatgpt.com/connector_platform_oauth_redirect",
    "https://vscode.dev/redirect",
    "https://insiders.vscode.dev/redirect",
    "https://www.cursor.com/agents/mcp/oauth/callback",
    "cursor://anysphere.cursor-mcp/oauth/callback",
];
/// Followed by one path segment, which differs for each connector.
const CHATGPT_CONNECTORS: &str = "https://chatgpt.com/connector/oauth/";

/// Any program on the holder's machine can listen on such an address.
pub fn is_local(url: &Url) -> bool {
    url.scheme() == "http" && is_loopback(url)
}

/// Anyone may register a client, so this list is what keeps a code from reaching a stranger's site.
pub(super) fn is_allowed(url: &Url, operators: &[Url]) -> bool {
    let is_segment = |rest: &str| {
        !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let is_listed = is_local(url)
        || HOSTED.contains(&url.as_str())
        || url.as_str().strip_prefix(CHATGPT_CONNECTORS).is_some_and(is_segment)
        || operators.contains(url);
    is_listed && url.fragment().is_none() && url.username().is_empty() && url.password().is_none()
}

pub(super) fn not_allowed(url: &str) -> String {
    format!(
        "{} is not loopback or a known client's callback. This server's operator can add it to redirect_uris.",
        sanitize::line(url, 200)
    )
}

/// Exact, except that a program on the holder's machine listens on whichever port is free (RFC 8252).
pub(super) fn matches(registered: &Url, requested: &Url) -> bool {
    let without_port = |url: &Url| {
        let mut url = url.clone();
        url.set_port(None).map(|()| url)
    };
    registered == requested || (is_local(registered) && without_port(registered) == without_port(requested))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn only_loopback_ports_are_free() {
        for host in ["localhost", "127.0.0.1", "[::1]"] {
            let registered = url(&format!("http://{host}/callback"));
            assert!(matches(&registered, &url(&format!("http://{host}:51234/callback"))));
            assert!(!matches(&registered, &url(&format!("http://{host}:51234/callback?x"))));
            assert!(!matches(&registered, &url(&format!("https://{host}/callback"))));
        }
        assert!(!matches(&url("http://localhost/callback"), &url("http://127.0.0.1/callback")));
        assert!(!matches(&url(HOSTED[0]), &url("https://claude.ai:8443/api/mcp/auth_callback")));
    }

    #[test]
    fn strangers_are_not_allowed() {
        assert!(is_allowed(&url("https://chatgpt.com/connector/oauth/aB3-x"), &[]));
        assert!(is_allowed(&url("https://own.example/cb"), &[url("https://own.example/cb")]));
        for stranger in [
            "https://own.example/cb",
            "http://localhost.evil.example/",
            "http://localhost@evil.example/",
            "http://localhost/cb#fragment",
            "https://chatgpt.com/connector/oauth/../../share",
            "https://chatgpt.com/connector/oauth/x?next=evil",
            "javascript://localhost/%0aalert(1)",
        ] {
            assert!(!is_allowed(&url(stranger), &[]), "{stranger}");
        }
    }
}
