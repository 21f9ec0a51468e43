//! An agent's entry in Masumi's registry: one NFT, with metadata that whoever minted it wrote.

use purser_domain::address::Address;
use serde::Deserialize;
use serde_json::Value;

use super::Cardano;
use crate::ChainError;

/// All of it is a stranger's word, but for who holds it.
pub struct Entry {
    pub holder: Option<Address>,
    pub name: String,
    pub base_url: String,
    pub sources: Vec<Source>,
}

/// One way that the agent says it is paid.
pub struct Source {
    pub network: String,
    pub contract: String,
    pub pricing: Pricing,
}

pub enum Pricing {
    /// Each asset as a policy and name with no dot, or `lovelace`, with its amount in base units.
    Fixed(Vec<(String, String)>),
    Dynamic,
    Other,
}

/// Metadata holds no string of over 64 bytes, so a longer one is a list of pieces.
fn text(value: Option<&Value>) -> String {
    match value {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Number(number)) => number.to_string(),
        Some(Value::Array(pieces)) => pieces.iter().filter_map(Value::as_str).collect(),
        _ => String::new(),
    }
}

fn list<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

fn source(source: &Value) -> Source {
    let price = |row: &Value| {
        let asset = text(row.get("asset")).replace('.', "").to_lowercase();
        (if asset.is_empty() { super::value::LOVELACE.into() } else { asset }, text(row.get("amount")))
    };
    let pricing = match text(source.pointer("/pricing/pricingType")).as_str() {
        "Fixed" => Pricing::Fixed(list(source, "/pricing/fixed").map(price).collect()),
        "Dynamic" => Pricing::Dynamic,
        _ => Pricing::Other,
    };
    Source {
        network: text(source.get("network")),
        contract: text(source.pointer("/settlement/address")),
        pricing,
    }
}

impl Cardano {
    /// `id` is a policy and a name, in hexadecimal. `None` unless exactly one such token exists.
    pub async fn entry(&self, id: &str) -> Result<Option<Entry>, ChainError> {
        #[derive(Deserialize)]
        struct Token {
            quantity: String,
            #[serde(default)]
            onchain_metadata: Value,
        }
        #[derive(Deserialize)]
        struct Holding {
            address: String,
        }
        let Some(token) =
            self.find::<Token>(format!("/assets/{id}")).await?.filter(|token| token.quantity == "1")
        else {
            return Ok(None);
        };
        let (holdings, metadata): (Vec<Holding>, _) =
            (self.get(format!("/assets/{id}/addresses")).await?, token.onchain_metadata);
        Ok(Some(Entry {
            holder: holdings.first().and_then(|holding| holding.address.parse().ok()),
            name: text(metadata.get("name")),
            base_url: text(metadata.get("api_base_url")),
            sources: list(&metadata, "/supported_payment_sources").map(source).collect(),
        }))
    }
}
