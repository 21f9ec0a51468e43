//! The OAuth 2.1 authorization server: clients register, a holder types a code, and tokens follow.

mod attach;
mod authorize;
mod clients;
mod consent;
mod documents;
mod redirects;
mod tokens;

pub use authorize::{AuthorizeRequest, Consent};
pub(crate) use clients::label;
pub use clients::{Client, client_id};
pub use consent::{Connection, Whereabouts};
pub use documents::Document;
pub use redirects::is_local;
pub(crate) use tokens::issue_access_token;
pub use tokens::{CodeGrant, Tokens};

use crate::{Error, PublicUrl};

/// The one scope. What an agent may do is set by its policy.
pub const SCOPE: &str = "payments";

#[derive(Debug, thiserror::Error)]
pub enum OAuthError {
    /// An error code of RFC 6749, 7591 or 8707, and its description.
    #[error("{1}")]
    Protocol(&'static str, String),
    #[error(transparent)]
    Gateway(#[from] Error),
}

impl OAuthError {
    pub fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self::Protocol(code, description.into())
    }
}

/// There is one resource, so a client may leave it out. One trailing slash is forgiven.
fn check_resource(url: &PublicUrl, resource: Option<&str>) -> Result<(), OAuthError> {
    let ours = url.mcp();
    let is_ours = |resource: &str| {
        url::Url::parse(resource)
            .is_ok_and(|parsed| parsed.as_str().strip_suffix('/').unwrap_or(parsed.as_str()) == ours)
    };
    match resource {
        Some(resource) if !is_ours(resource) => {
            Err(OAuthError::new("invalid_target", format!("The only resource here is {ours}.")))
        }
        _ => Ok(()),
    }
}
