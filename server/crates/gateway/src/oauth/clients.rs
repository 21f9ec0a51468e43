//! Dynamic client registration (RFC 7591). Every client is public and proves itself with PKCE.

use purser_domain::{ids::ClientId, sanitize};
use url::Url;

use super::{OAuthError, redirects};
use crate::{
    Error, Result, Visitor,
    db::{Json, sql},
    gateway::Core,
};

const MAX_REDIRECTS: usize = 10;
const MAX_REDIRECT_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub struct Client {
    pub id: ClientId,
    /// The client's own claim. Nothing has verified it.
    pub name: String,
    pub redirect_uris: Vec<Url>,
}

impl Client {
    pub(super) async fn load(core: &Core, id: &ClientId) -> Result<Option<Self>> {
        let row =
            sql!("SELECT name, redirect_uris FROM clients WHERE id = $1", id).optional(&core.db).await?;
        Ok(row.map(|(name, Json(redirect_uris))| Self { id: id.clone(), name, redirect_uris }))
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
            url.filter(|url| redirects::is_allowed(url, &self.settings().redirect_uris)).ok_or_else(|| {
                let shown = sanitize::line(text, 200);
                OAuthError::new("invalid_redirect_uri", format!("{shown} is not loopback or a known client's callback. This server's operator can add it to redirect_uris."))
            })
        };
        let client = Client {
            id: ClientId::new(self.now(), self.core.entropy.bytes()),
            name: name
                .map(|name| sanitize::line(name, 60))
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "Unnamed client".into()),
            redirect_uris: redirect_uris.iter().map(check).collect::<Result<_, _>>()?,
        };
        self.core
            .db
            .write(sql!(
                "INSERT INTO clients (id, name, redirect_uris, created_at) VALUES ($1, $2, $3, $4)",
                &client.id,
                client.name.as_str(),
                serde_json::to_string(&client.redirect_uris).map_err(Error::from)?,
                self.now()
            ))
            .await?;
        Ok(client)
    }
}
