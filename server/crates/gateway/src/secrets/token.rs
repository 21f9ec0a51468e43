//! Random tokens, shown once and stored only as a hash.

use std::fmt;

use purser_domain::{B256, sha256};

use crate::seams::Entropy;

#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// The prefix says what the token is for, to people and to secret scanners.
    pub fn new(prefix: &str, entropy: &dyn Entropy) -> Self {
        Self(format!("{prefix}_{}", hex::encode(entropy.bytes::<32>())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn hash(&self) -> B256 {
        hash_token(&self.0)
    }
}

/// For a secret whose format is someone else's.
impl From<String> for Token {
    fn from(secret: String) -> Self {
        Self(secret)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Tokens have 256 random bits, so a fast hash is enough.
pub fn hash_token(presented: &str) -> B256 {
    sha256(presented.trim())
}

/// The token in an `Authorization: Bearer` header.
pub fn bearer(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
