//! Circle's attestation service: what a bridge costs, and the proof of a burn.

use purser_chains::evm::cctp::Attested;
use purser_domain::{
    B256, decimal,
    network::{Network, Realm},
    reason::Code,
    request::Step,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Number, Value, json};

use super::Found;
use crate::{gateway::Core, outbound::ServiceCall};

/// A rate of this much is the whole amount. Circle's rates are basis points, with fractions.
pub(super) const WHOLE: u128 = 10_000 * BASIS_POINT;
pub(super) const BASIS_POINT: u128 = 1_000_000;

async fn ask<T: DeserializeOwned>(
    core: &Core,
    realm: Realm,
    path: String,
    body: Option<Value>,
) -> Found<Option<T>> {
    let own = if realm == Realm::Main {
        "https://iris-api.circle.com"
    } else {
        "https://iris-api-sandbox.circle.com"
    };
    let url = format!("{}/v2/{path}", core.settings.exchanges.attestation_origin.as_deref().unwrap_or(own));
    let answer = ServiceCall { url, key: None, body }.send(&*core.transport).await;
    answer.map_err(|why| Code::NetworkUnavailable.because(format!("Circle's attestation service {why}.")))
}

/// Each finality that is on offer, with its rate.
pub(super) async fn rates(core: &Core, realm: Realm, from: u32, to: u32) -> Found<Vec<(u32, u128)>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Row {
        finality_threshold: u32,
        minimum_fee: Number,
    }
    let rows: Vec<Row> =
        ask(core, realm, format!("burn/USDC/fees/{from}/{to}"), None).await?.unwrap_or_default();
    let rate =
        |row: Row| Some((row.finality_threshold, decimal::parse(&row.minimum_fee.to_string(), 6).ok()?));
    Ok(rows.into_iter().filter_map(rate).collect())
}

/// `None` until Circle has attested the burn.
pub(super) async fn attestation(
    core: &Core,
    burn: &Step,
    [from, to]: [&Network; 2],
) -> Found<Option<Attested>> {
    #[derive(Deserialize)]
    struct Listed {
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    struct Message {
        status: String,
        message: Option<String>,
        attestation: Option<String>,
    }
    let hash = burn.landing().and_then(|landing| landing.transaction.as_deref());
    let Some((cctp, hash)) = from.cctp().zip(hash) else { return Ok(None) };
    let listed: Option<Listed> =
        ask(core, from.realm, format!("messages/{}?transactionHash={hash}", cctp.domain), None).await?;
    let mut complete =
        listed.into_iter().flat_map(|listed| listed.messages).filter(|each| each.status == "complete");
    Ok(complete.find_map(|each| {
        Attested::read(
            each.message?.parse().ok()?,
            each.attestation?.parse().ok()?,
            &burn.transfer,
            [from, to],
        )
    }))
}

pub(super) async fn attest_again(core: &Core, realm: Realm, nonce: B256) -> Found<()> {
    ask::<IgnoredAny>(core, realm, format!("reattest/{nonce}"), Some(json!({}))).await.map(drop)
}
