//! OAuth clients: those that register (RFC 7591), and those that a metadata document describes.
//! Every client is public and proves itself with PKCE.

use purser_domain::{ids::ClientId, sanitize, time::Timestamp};
use url::Url;

use super::{OAuthError, redirects};
use crate::{
    Result, Visitor,
    db::{Json, sql},
    gateway::Core,
    secrets::hash_token,
};

const MAX_REDIRECTS: usize = 10;
const MAX_REDIRECT_BYTES: usize = 512;
/// A name with one of these could pass for `name · domain`.
const DOTS: [char; 8] = ['·', '·', '•', '‧', '∙', '⋅', '・', '･'];

#[derive(Clone, Debug)]
pub struct Client {
    pub id: ClientId,
    /// The client's own claim.
    pub name: String,
    /// The host that serves its metadata document. Nothing vouches for a client that has none.
    pub domain: Option<String>,
    pub redirect_uris: Vec<Url>,
    /// When its document should be fetched again.
    pub(super) fresh_until: Timestamp,
}

pub(super) fn not_registered() -> OAuthError {
    OAuthError::new(
        "invalid_client",
        "This client is not registered here. Remove Purser from it and add it again.",
    )
}

pub(super) fn is_document_url(presented: &str) -> bool {
    presented.contains("://")
}

/// What a `client_id` parameter names. A document's URL is compared byte for byte.
pub fn client_id(presented: &str) -> ClientId {
    if is_document_url(presented) {
        format!("doc_{:x}", hash_token(presented)).as_str().into()
    } else {
        presented.into()
    }
}

pub(super) fn clean_name(claimed: Option<&str>) -> String {
    claimed
        .and_then(|name| sanitize::name(&name.replace(DOTS, " "), 60))
        .unwrap_or_else(|| "Unnamed client".into())
}

pub(crate) fn label(name: &str, domain: Option<&str>) -> String {
    domain.map_or_else(|| format!("{name} (unverified)"), |domain| format!("{name} · {domain}"))
}

impl Client {
    pub fn label(&self) -> String {
        label(&self.name, self.domain.as_deref())
    }

    pub(super) async fn load(core: &Core, id: &ClientId) -> Result<Option<Self>> {
        let query = sql!("SELECT name, domain, redirect_uris, fresh_until FROM clients WHERE id = $1", id);
        Ok(query.optional(&core.db).await?.map(|(name, domain, Json(redirect_uris), fresh_until)| Self {
            id: id.clone(),
            name,
            domain,
            redirect_uris,
            fresh_until,
        }))
    }

    pub(super) async fn store(&self, core: &Core) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO clients (id, name, domain, redirect_uris, fresh_until, stored_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET name = excluded.name, redirect_uris = excluded.redirect_uris,
                fresh_until = excluded.fresh_until, stored_at = excluded.stored_at",
            &self.id,
            self.name.as_str(),
            self.domain.as_deref(),
            serde_json::to_string(&self.redirect_uris)?,
            self.fresh_until,
            core.now()
        );
        core.db.write(upsert).await.map(drop)
    }
}

impl Visitor {
    pub async fn register_client(
        &self,
        name: Option<&str>,
        redirect_uris: &[String],
    ) -> Result<Client, OAuthError> {
        if !(1..=MAX_REDIRECTS).contains(&redirect_uris.len()) {
            return Err(OAuthError::new("invalid_redirect_uri", "Register from 1 to 10 redirect_uris."));
        }
        let check = |text: &String| {
            let url = Url::parse(text).ok().filter(|url| url.as_str().len() <= MAX_REDIRECT_BYTES);
            url.filter(|url| redirects::is_allowed(url, &self.settings().clients.redirect_uris))
                .ok_or_else(|| OAuthError::new("invalid_redirect_uri", redirects::not_allowed(text)))
        };
        let client = Client {
            id: ClientId::new(self.now(), self.core.entropy.bytes()),
            name: clean_name(name),
            domain: None,
            redirect_uris: redirect_uris.iter().map(check).collect::<Result<_, _>>()?,
            fresh_until: Timestamp::NEVER,
        };
        client.store(&self.core).await?;
        Ok(client)
    }
}
