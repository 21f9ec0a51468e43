//! A topic on an ntfy server, as a second channel.

use http::{HeaderMap, HeaderValue, Method, header};
use purser_domain::intent::Intent;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{Device, Kind, channel::Channel, devices, notification::Notification};
use crate::{
    Error, HolderHandle, Result,
    holders::{self, Proof},
    ledger::Locked,
    outbound::{Bounds, Outgoing},
};

const MAX_BYTES: usize = 512;

#[derive(Serialize, Deserialize)]
pub(super) struct Topic {
    pub url: Url,
    access_token: Option<String>,
}

impl Topic {
    fn parse(address: &str, access_token: &str) -> Result<Self> {
        let address = address.trim().trim_end_matches('/');
        let address = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        let is_topic = |url: &Url| {
            let name = url.path().strip_prefix('/').unwrap_or_default();
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            let is_bare = url.as_str() == format!("{}/{name}", url.origin().ascii_serialization());
            is_name && is_bare && (1..=64).contains(&name.len()) && address.len() <= MAX_BYTES
        };
        let url = Url::parse(&address).ok().filter(is_topic).ok_or_else(|| {
            Error::invalid("Topic: expected an address such as https://ntfy.sh/my-topic, whose name is up to 64 letters, digits, - and _.")
        })?;
        let access_token = Some(access_token.trim()).filter(|token| !token.is_empty());
        if access_token.is_some_and(|token| {
            token.len() > MAX_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic())
        }) {
            return Err(Error::invalid("Access token: expected one that starts with tk_."));
        }
        Ok(Self { url, access_token: access_token.map(str::to_owned) })
    }

    /// As JSON, so that no text of a stranger's is in a header. Anyone who can read the topic sees it, so it has no ticket.
    pub fn notify(&self, notification: &Notification) -> Option<Outgoing> {
        let body = json!({
            "topic": self.url.path().trim_start_matches('/'),
            "title": notification.title,
            "message": notification.body,
            "click": notification.url,
            "priority": if notification.is_urgent { 4 } else { 2 },
        });
        let mut headers =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(token) = &self.access_token {
            headers.insert(header::AUTHORIZATION, format!("Bearer {token}").try_into().ok()?);
        }
        Some(Outgoing {
            method: Method::POST,
            url: self.url.join("/").ok()?,
            headers,
            body: Some(body.to_string().into()),
            bounds: Bounds::PROBE,
        })
    }
}

impl HolderHandle {
    /// A topic's name is all that guards it, so this one cannot be guessed. It stays the same while the holder
    /// goes off to subscribe, and is new once a topic is added or in a new session.
    pub fn suggested_topic(&self, headers: &HeaderMap, devices: &[Device]) -> String {
        let topics: Vec<_> =
            devices.iter().filter(|device| device.kind == Kind::Ntfy).map(|device| &device.id).collect();
        let occasion = format!("{:?} {topics:?}", holders::presented(&self.core, headers));
        let name = self.core.vault.digest("suggested topic", occasion.as_bytes());
        format!("https://ntfy.sh/purser-{}", hex::encode(name.split_at(12).0))
    }

    pub async fn add_topic(&self, address: &str, access_token: &str, proof: Proof) -> Result<()> {
        let (core, topic) = (&self.core, Topic::parse(address, access_token)?);
        core.transport.check(&topic.url).map_err(|why| Error::Invalid(format!("That topic {why}.")))?;
        self.prove(&Intent::AddTopic(core.vault.digest("ntfy", &serde_json::to_vec(&topic)?)), proof).await?;
        let name = format!("ntfy at {}", topic.url.host_str().unwrap_or_default());
        let mut lock = Locked::take(core, &self.holder.id).await?;
        devices::add(core, &mut lock, &Channel::Ntfy(topic), &name).await?;
        devices::commit(core, lock).await
    }
}
