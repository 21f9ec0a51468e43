//! Secrets that are only ever compared (tokens), and secrets that must be used again (the vault).

mod token;
mod vault;

pub use token::{Token, bearer, hash_token};
pub use vault::MasterKey;
pub(crate) use vault::Vault;
