//! Searches a registry service's index. Nothing that it says is checked here.

use purser_domain::{network::Realm, sanitize};
use serde_json::{Value, json};
use url::Url;

use crate::{AgentHandle, Error, Result, outbound::ServiceCall, secrets::Token};

const MAX_QUERY_CHARS: usize = 120;
const MAX_RESULTS: u32 = 50;

#[derive(Clone, Debug)]
pub struct RegistrySettings {
    /// The service's origin.
    pub url: Url,
    pub token: Token,
}

pub struct Search {
    pub query: Option<String>,
    pub capability: Option<String>,
    pub tag: Option<String>,
    pub limit: u32,
    pub network: Option<String>,
}

pub struct Listing {
    pub id: String,
    pub name: String,
    pub description: String,
    pub url: String,
    pub status: String,
    pub capability: String,
    pub tags: Vec<String>,
}

fn listing(entry: &Value) -> Listing {
    let line = |value: &Value, max_chars| sanitize::line(value.as_str().unwrap_or_default(), max_chars);
    let field = |pointer, max_chars| line(entry.pointer(pointer).unwrap_or(&Value::Null), max_chars);
    Listing {
        id: field("/agentIdentifier", 120),
        name: field("/name", 100),
        description: field("/description", 400),
        url: field("/apiBaseUrl", 300),
        status: field("/status", 20),
        capability: field("/Capability/name", 60),
        tags: entry
            .get("tags")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .take(10)
            .map(|tag| line(tag, 40))
            .collect(),
    }
}

impl AgentHandle {
    pub async fn find_agents(&self, search: &Search) -> Result<Vec<Listing>> {
        let network = self.cardano_network(search.network.as_deref())?;
        let unset = || {
            Error::Unavailable(
                "This server has no registry service. Its operator can add one under [registry].".into(),
            )
        };
        let service = self.settings().registry.as_ref().ok_or_else(unset)?;
        let [query, capability, tag] = [&search.query, &search.capability, &search.tag]
            .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        if [query, capability, tag].iter().flatten().any(|text| text.chars().count() > MAX_QUERY_CHARS)
            || !(1..=MAX_RESULTS).contains(&search.limit)
        {
            return Err(Error::invalid(
                "query, capability and tag can each be at most 120 characters, and limit is from 1 to 50.",
            ));
        }

        let filter = capability
            .map(|name| ("capability", json!({ "name": name })))
            .into_iter()
            .chain(tag.map(|tag| ("tags", json!([tag]))));
        let fields = [
            ("network", json!(if network.realm == Realm::Main { "Mainnet" } else { "Preprod" })),
            ("limit", search.limit.into()),
            ("filter", Value::from_iter(filter)),
        ];
        let body = Value::from_iter(fields.into_iter().chain(query.map(|query| ("query", query.into()))));
        let path = if query.is_some() { "/api/v1/registry-entry-search/" } else { "/api/v1/registry-entry/" };
        let call = ServiceCall {
            url: service.url.join(path).map_err(Error::internal)?.into(),
            key: Some(("token", &service.token)),
            body: Some(body),
        };
        let failed = |why: &str| Error::Unavailable(format!("The registry service {why}."));
        let found: Value =
            call.send(&*self.core.transport).await.map_err(|why| failed(&why))?.unwrap_or_default();
        let entries = found
            .pointer("/data/entries")
            .and_then(Value::as_array)
            .ok_or_else(|| failed("did not understand the search"))?;
        Ok(entries.iter().take(search.limit as usize).map(listing).collect())
    }
}
