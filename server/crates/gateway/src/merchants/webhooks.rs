//! Tells a merchant's server of each event, signed in the Standard Webhooks format, until it answers 2xx.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use purser_domain::{
    audit::MerchantChange,
    ids::{EventId, MerchantId, SaleId},
    time::{HOUR, MINUTE, Timestamp},
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::OwnedMerchant;
use crate::{
    Error, Result,
    db::{Json, sql},
    gateway::Core,
    holders::Proof,
    jobs::{Next, Schedule, Task},
    outbound::{Bounds, Outgoing},
    secrets::Token,
    wakeups,
};

const MAX_URL_BYTES: usize = 2048;
const BOUNDS: Bounds = Bounds { time: Duration::from_secs(15), body_bytes: 1024 };
/// Nine tries over about two days.
const RETRY_AFTER: [Duration; 8] = [
    Duration::from_secs(5),
    Duration::from_secs(30),
    MINUTE.saturating_mul(5),
    MINUTE.saturating_mul(30),
    HOUR.saturating_mul(2),
    HOUR.saturating_mul(6),
    HOUR.saturating_mul(12),
    HOUR.saturating_mul(24),
];
const TRIES_KEPT: usize = 20;

/// Sealed whole, since a URL can be a secret too.
#[derive(Serialize, Deserialize)]
struct Endpoint {
    url: Url,
    secret: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Try {
    pub at: Timestamp,
    /// The rest of a sentence about the merchant's server.
    pub outcome: String,
    pub is_success: bool,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub event: EventId,
    pub sale: SaleId,
    pub kind: String,
    pub created_at: Timestamp,
    pub tries: Vec<Try>,
    pub next_try_at: Option<Timestamp>,
}

fn context(merchant: MerchantId) -> String {
    format!("webhook {merchant}")
}

async fn endpoint(core: &Core, merchant: MerchantId) -> Result<Option<Endpoint>> {
    let sealed: Option<Vec<u8>> =
        sql!("SELECT sealed_webhook FROM merchants WHERE id = $1", merchant).one(&core.db).await?;
    sealed.map(|sealed| core.vault.unseal_json(&context(merchant), &sealed)).transpose()
}

async fn post(
    core: &Core,
    Endpoint { url, secret }: Endpoint,
    event: &EventId,
    payload: String,
) -> Result<Try> {
    let seconds = core.clock.outside_now().seconds().cast_signed();
    let signature = standardwebhooks::Webhook::new(&secret)
        .and_then(|signer| signer.sign(event.as_str(), seconds, payload.as_bytes()));
    let header = |(name, value): (_, String)| {
        Ok((HeaderName::from_static(name), HeaderValue::try_from(value).map_err(Error::internal)?))
    };
    let headers = [
        ("content-type", "application/json".to_owned()),
        ("webhook-id", event.to_string()),
        ("webhook-timestamp", seconds.to_string()),
        ("webhook-signature", signature.map_err(Error::internal)?),
    ];
    let headers = headers.into_iter().map(header).collect::<Result<HeaderMap>>()?;
    let sent = core
        .transport
        .send(Outgoing { method: Method::POST, url, headers, body: Some(payload.into()), bounds: BOUNDS })
        .await;
    Ok(Try {
        at: core.now(),
        is_success: sent.as_ref().is_ok_and(|answer| answer.status.is_success()),
        outcome: sent
            .map_or_else(|error| error.to_string(), |answer| format!("answered {}", answer.status.as_u16())),
    })
}

pub(crate) async fn deliver(core: &Core, id: &EventId) -> Result<Next> {
    let query = sql!(
        "SELECT merchant_id, payload, tries, failures, next_try_at FROM events WHERE id = $1 AND next_try_at IS NOT NULL",
        id
    );
    let Some((merchant, payload, Json(mut tries), failures, due)) =
        query.optional::<(_, _, Json<Vec<Try>>, u64, Timestamp)>(&core.db).await?
    else {
        return Ok(Next::Done);
    };
    if due > core.now() {
        return Ok(Next::At(due));
    }
    let mut next = None;
    if let Some(endpoint) = endpoint(core, merchant).await? {
        let attempt = post(core, endpoint, id, payload).await?;
        // Up to a tenth more, so that a server that comes back is not met by every retry at once.
        let jittered = |wait: &Duration| *wait + *wait * u32::from(core.entropy.bytes::<1>()[0]) / 2560;
        next = RETRY_AFTER
            .get(failures as usize)
            .filter(|_| !attempt.is_success)
            .map(|wait| core.now() + jittered(wait));
        tries.push(attempt);
        tries.drain(..tries.len().saturating_sub(TRIES_KEPT));
    }
    // If it was replayed meanwhile, that stands.
    core.db.write(sql!(
        "UPDATE events SET tries = $3, failures = failures + 1, next_try_at = $4 WHERE id = $1 AND next_try_at = $2",
        id, due, serde_json::to_string(&tries)?, next
    )).await?;
    Ok(next.map_or(Next::Done, Next::At))
}

impl OwnedMerchant {
    pub async fn webhook_url(&self) -> Result<Option<Url>> {
        Ok(endpoint(&self.core, self.merchant.id).await?.map(|endpoint| endpoint.url))
    }

    /// Returns the new signing secret. A blank address turns webhooks off.
    pub async fn set_webhook(&self, typed: &str, proof: Proof) -> Result<Option<Token>> {
        let core = &self.core;
        let parse = |text: &str| {
            let url = Url::parse(text).ok().filter(|url| {
                url.as_str().len() <= MAX_URL_BYTES && url.username().is_empty() && url.password().is_none()
            });
            let url = url.ok_or_else(|| {
                Error::invalid(
                    "A webhook address is a full URL with no user name, such as https://shop.example/hooks.",
                )
            })?;
            core.transport
                .check(&url)
                .map_err(|error| Error::Invalid(format!("That address {error}.")))
                .map(|()| url)
        };
        let url = Some(typed.trim()).filter(|text| !text.is_empty()).map(parse).transpose()?;
        let change = MerchantChange::Webhook(
            url.as_ref().map(|url| core.vault.digest("webhook", url.as_str().as_bytes())),
        );
        let mut lock = self.begin(&change, Some(&self.prove(&change, proof).await?)).await?;
        let secret = format!("whsec_{}", BASE64_STANDARD.encode(core.entropy.bytes::<32>()));
        let seal =
            |url| core.vault.seal_json(&context(self.merchant.id), &Endpoint { url, secret: secret.clone() });
        let sealed = url.map(seal).transpose()?;
        let shown = sealed.is_some().then(|| Token::from(secret));
        sql!("UPDATE merchants SET sealed_webhook = $2 WHERE id = $1", self.merchant.id, sealed)
            .execute(&mut lock.tx)
            .await?;
        lock.commit().await.map(|()| shown)
    }

    /// Newest first, from before `cursor`.
    pub async fn deliveries(&self, limit: usize, cursor: Option<&EventId>) -> Result<Vec<Delivery>> {
        let query = sql!(
            "SELECT id, sale_id, kind, created_at, tries, next_try_at FROM events WHERE merchant_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
            self.merchant.id,
            cursor.unwrap_or(&EventId::last()),
            limit as u64
        );
        let delivery = |(event, sale, kind, created_at, Json(tries), next_try_at)| Delivery {
            event,
            sale,
            kind,
            created_at,
            tries,
            next_try_at,
        };
        Ok(query.all(&self.core.db).await?.into_iter().map(delivery).collect())
    }

    /// Sends the same event again, under the same id, with a fresh run of retries.
    pub async fn replay(&self, id: &EventId) -> Result<()> {
        if !self.merchant.has_webhook {
            return Err(Error::Conflict("Set a webhook address first."));
        }
        let (mut tx, mut jobs) = (self.core.db.begin().await?, Schedule::default());
        if sql!(
            "UPDATE events SET failures = 0, next_try_at = $3 WHERE id = $1 AND merchant_id = $2",
            id,
            self.merchant.id,
            self.now()
        )
        .execute(&mut tx)
        .await?
            == 0
        {
            return Err(Error::NotFound("event"));
        }
        jobs.add(&Task::Webhook { event: id.clone() }, self.merchant.id, self.now())?;
        jobs.write(&mut tx).await?;
        tx.commit().await?;
        self.core.wakeups.ring(wakeups::JOBS);
        Ok(())
    }
}
