//! The HTTP beneath Solana's JSON-RPC and Blockfrost's API. A simulation supplies its own.

use std::time::Duration;

use async_trait::async_trait;
use purser_domain::{network::Network, sanitize};
use reqwest::{Client, StatusCode, header::CONTENT_TYPE, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ChainError;

const TIMEOUT: Duration = Duration::from_secs(5);

pub enum Call {
    Rpc(Value),
    Get(String),
    Submit(Vec<u8>),
}

#[async_trait]
pub trait Endpoint: Send + Sync {
    /// `None` is a 404.
    async fn call(&self, call: Call) -> Result<Option<Value>, ChainError>;
}

pub(crate) fn unreadable() -> ChainError {
    ChainError::Endpoint("gave an answer that could not be read".into())
}

pub(crate) fn read<T: DeserializeOwned>(answer: Value) -> Result<T, ChainError> {
    serde_json::from_value(answer).map_err(|_| unreadable())
}

pub(crate) fn client() -> Result<Client, ChainError> {
    // A redirect would take the API key elsewhere.
    let client = Client::builder().timeout(TIMEOUT).no_proxy().redirect(redirect::Policy::none()).build();
    client.map_err(|error| ChainError::Endpoint(format!("has no HTTP client: {error}")))
}

pub(crate) struct Http {
    client: Client,
    url: String,
    api_key: Option<String>,
}

impl Http {
    pub fn new(network: &Network) -> Result<Self, ChainError> {
        Ok(Self { client: client()?, url: network.rpc_url.clone(), api_key: network.api_key.clone() })
    }
}

#[async_trait]
impl Endpoint for Http {
    async fn call(&self, call: Call) -> Result<Option<Value>, ChainError> {
        let under = |path: &str| format!("{}{path}", self.url.trim_end_matches('/'));
        let request = match call {
            Call::Rpc(body) => self.client.post(&self.url).json(&body),
            Call::Get(path) => self.client.get(under(&path)),
            Call::Submit(raw) => {
                self.client.post(under("/tx/submit")).header(CONTENT_TYPE, "application/cbor").body(raw)
            }
        };
        let request = self.api_key.iter().fold(request, |request, key| request.header("project_id", key));
        let answer = request.send().await.map_err(|_| ChainError::Endpoint("could not be reached".into()))?;
        match (answer.status(), answer.json::<Value>().await) {
            (StatusCode::OK, body) => body.map(Some).map_err(|_| unreadable()),
            // A proxy's own page says nothing about the chain.
            (StatusCode::NOT_FOUND, Ok(_)) => Ok(None),
            (status, body) => {
                let words = body.ok().and_then(|body| {
                    Some(format!(", “{}”", sanitize::line(body.get("message")?.as_str()?, 160)))
                });
                Err(ChainError::Endpoint(format!(
                    "answered HTTP {}{}",
                    status.as_u16(),
                    words.unwrap_or_default()
                )))
            }
        }
    }
}
