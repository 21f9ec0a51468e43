//! Encrypts a push for one device and signs it as coming from this server (RFC 8291, RFC 8292).

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use moka::sync::Cache;
use purser_domain::time::HOUR;
use serde_json::json;
use url::Url;
use web_push::{
    ContentEncoding, PartialVapidSignatureBuilder, SubscriptionInfo, Urgency, VapidSignature,
    VapidSignatureBuilder, WebPushMessageBuilder, request_builder,
};

use super::notification::Notification;
use crate::{
    Error, Result, Settings,
    outbound::{Bounds, Outgoing},
    secrets::Vault,
};

pub(crate) struct Vapid {
    key: PartialVapidSignatureBuilder,
    contact: String,
    /// Apple asks for at most one new token an hour. Each is valid for twelve.
    by_origin: Cache<String, VapidSignature>,
}

impl Vapid {
    /// The key is derived from the instance's, so it lasts as long as the subscriptions that depend on it.
    pub fn new(vault: &Vault, settings: &Settings) -> Result<Self> {
        let secret = BASE64_URL_SAFE_NO_PAD.encode(vault.digest("vapid key", &[]));
        Ok(Self {
            key: VapidSignatureBuilder::from_base64_no_sub(&secret).map_err(Error::internal)?,
            contact: settings
                .push_contact
                .clone()
                .unwrap_or_else(|| format!("https://{}", settings.public_url.host())),
            by_origin: Cache::builder().max_capacity(64).time_to_live(HOUR * 2).build(),
        })
    }

    pub fn public_key(&self) -> Vec<u8> {
        self.key.get_public_key()
    }

    /// Declarative Web Push, which iOS shows by itself and other browsers hand to the service worker.
    pub(super) fn notify(
        &self,
        subscription: &SubscriptionInfo,
        notification: &Notification,
        ticket: &str,
    ) -> Option<Outgoing> {
        let Notification { title, body, url, tag, is_urgent, lifetime, declinable } = notification;
        let payload = json!({
            "web_push": 8030,
            "notification": {
                "title": title, "body": body, "navigate": url, "tag": tag, "silent": !is_urgent,
                "data": { "ticket": ticket, "canDecline": declinable.is_some() },
            },
        });
        let payload = payload.to_string();
        self.message(subscription, payload.as_bytes(), |message| {
            // Apple refuses a lifetime of zero.
            message.set_ttl(lifetime.as_secs().try_into().unwrap_or(u32::MAX).max(1));
            message.set_urgency(if *is_urgent { Urgency::High } else { Urgency::Low });
            message.set_topic(tag.clone());
        })
    }

    pub(super) fn can_reach(&self, subscription: &SubscriptionInfo) -> bool {
        self.message(subscription, b"{}", |_| ()).is_some()
    }

    /// `None` if the subscription's address or keys are unusable.
    fn message(
        &self,
        subscription: &SubscriptionInfo,
        payload: &[u8],
        label: impl Fn(&mut WebPushMessageBuilder<'_>),
    ) -> Option<Outgoing> {
        let url =
            Url::parse(&subscription.endpoint).ok().filter(|url| matches!(url.scheme(), "https" | "http"))?;
        // The library reads the endpoint again with a laxer parser, so it is given the normal form.
        let subscription = SubscriptionInfo { endpoint: url.to_string(), keys: subscription.keys.clone() };
        let origin = url.origin().ascii_serialization();
        let signature = self.by_origin.optionally_get_with_by_ref(&origin, || {
            let mut claims = self.key.clone().add_sub_info(&subscription);
            // Left to itself, the library leaves the port out of the audience.
            claims.add_claim("aud", origin.as_str());
            claims.add_claim("sub", self.contact.as_str());
            claims.build().ok()
        })?;

        let mut message = WebPushMessageBuilder::new(&subscription);
        message.set_payload(ContentEncoding::Aes128Gcm, payload);
        message.set_vapid_signature(signature);
        label(&mut message);
        let (head, body) = request_builder::build_request::<Vec<u8>>(message.build().ok()?).into_parts();
        let header = |(name, value): (&str, &[u8])| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value).ok()?))
        };
        let headers: Option<HeaderMap> =
            head.headers.iter().map(|(name, value)| header((name.as_str(), value.as_bytes()))).collect();
        Some(Outgoing {
            method: Method::POST,
            url,
            headers: headers?,
            body: Some(body.into()),
            bounds: Bounds::PROBE,
        })
    }
}
