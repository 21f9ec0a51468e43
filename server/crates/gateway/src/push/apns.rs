//! Apple's push service, for an operator's own native app.

use std::{fmt, time::Duration};

use a2::{
    DefaultNotificationBuilder, NotificationBuilder, NotificationOptions, request::payload::PayloadLike,
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use jwt_simple::prelude::{Claims, ECDSAP256KeyPairLike, ES256KeyPair, UnixTimeStamp};
use parking_lot::Mutex;
use purser_domain::{
    sanitize,
    time::{MINUTE, Timestamp},
};
use serde::Deserialize;
use url::Url;

use super::{channel::Handover, notification::Notification};
use crate::{
    Error, Result,
    gateway::Core,
    outbound::{Bounds, Incoming, Outgoing},
    secrets::Token,
};

/// Apple refuses a token over an hour old, and a new one more often than every 20 minutes.
const RENEW_AFTER: Duration = MINUTE.saturating_mul(40);
const AFTER_TOO_MANY_TOKENS: Duration = MINUTE.saturating_mul(20);
const AFTER_SERVER_ERROR: Duration = MINUTE.saturating_mul(15);

#[derive(Clone, Debug)]
pub struct ApnsSettings {
    pub url: Url,
    /// The text of the `.p8` file.
    pub key: Token,
    pub key_id: String,
    pub team_id: String,
    /// The app's bundle id.
    pub topic: String,
}

impl ApnsSettings {
    pub fn has_usable_key(&self) -> bool {
        ES256KeyPair::from_pem(self.key.expose()).is_ok()
    }
}

pub(crate) struct Apns {
    settings: ApnsSettings,
    key: ES256KeyPair,
    provider_token: Mutex<Option<(String, Timestamp)>>,
}

impl Apns {
    pub fn new(settings: &ApnsSettings) -> Result<Self> {
        let key = ES256KeyPair::from_pem(settings.key.expose()).map_err(Error::internal)?;
        Ok(Self {
            key: key.with_key_id(&settings.key_id),
            settings: settings.clone(),
            provider_token: Mutex::default(),
        })
    }

    fn provider_token(&self, now: Timestamp) -> Option<String> {
        let mut current = self.provider_token.lock();
        if current.as_ref().is_none_or(|(_, made_at)| now.distance(*made_at) >= RENEW_AFTER) {
            let mut claims = Claims::create(UnixTimeStamp::default()).with_issuer(&self.settings.team_id);
            claims.issued_at = Some(UnixTimeStamp::from_secs(now.seconds()));
            (claims.expires_at, claims.invalid_before) = (None, None);
            *current = Some((self.key.sign(claims).ok()?, now));
        }
        current.as_ref().map(|(token, _)| token.clone())
    }

    pub(super) fn notify(
        &self,
        core: &Core,
        device_token: &str,
        notification: &Notification,
        ticket: &str,
    ) -> Option<Outgoing> {
        let mut alert = DefaultNotificationBuilder::new()
            .set_title(&notification.title)
            .set_body(&notification.body)
            .set_category(if notification.declinable.is_some() { "REQUEST" } else { "NEWS" })
            // Lets the app's service extension say that it has arrived.
            .set_mutable_content();
        if notification.is_urgent {
            alert = alert.set_sound("default");
        }
        let mut payload = alert.build(device_token, NotificationOptions::default());
        payload.add_custom_data("url", &notification.url).ok()?.add_custom_data("ticket", &ticket).ok()?;

        let now = core.clock.outside_now();
        let header = |name, value: &dyn fmt::Display| {
            Some((HeaderName::from_static(name), HeaderValue::try_from(value.to_string()).ok()?))
        };
        let headers: Option<HeaderMap> = [
            header("authorization", &format!("bearer {}", self.provider_token(now)?)),
            header("apns-topic", &self.settings.topic),
            header("apns-push-type", &"alert"),
            header("apns-priority", if notification.is_urgent { &10 } else { &5 }),
            header("apns-expiration", &(now + notification.lifetime).seconds()),
            header("apns-collapse-id", &notification.tag),
        ]
        .into_iter()
        .collect();
        Some(Outgoing {
            method: Method::POST,
            url: self.settings.url.join(&format!("/3/device/{device_token}")).ok()?,
            headers: headers?,
            body: Some(payload.to_json_string().ok()?.into()),
            bounds: Bounds::PROBE,
        })
    }

    pub(super) fn judge(&self, answer: &Incoming) -> Handover {
        // The library's own list of reasons lacks some that Apple sends.
        #[derive(Default, Deserialize)]
        struct Refusal {
            reason: String,
        }
        let Refusal { reason } = serde_json::from_slice(&answer.body).unwrap_or_default();
        let problem = sanitize::line(&format!("answered {} {reason}", answer.status.as_u16()), 60);
        match (answer.status, reason.as_str()) {
            (StatusCode::GONE, _) => Handover::Gone,
            (_, "ExpiredProviderToken") => {
                self.provider_token.lock().take();
                Handover::Later(problem, Duration::ZERO)
            }
            (_, "TooManyProviderTokenUpdates") => Handover::Later(problem, AFTER_TOO_MANY_TOKENS),
            (StatusCode::TOO_MANY_REQUESTS, _) | (_, "IdleTimeout") => {
                Handover::Later(problem, Duration::ZERO)
            }
            (status, _) if status.is_server_error() => Handover::Later(problem, AFTER_SERVER_ERROR),
            _ => Handover::Refused(problem),
        }
    }
}
