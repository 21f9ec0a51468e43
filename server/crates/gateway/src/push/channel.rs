//! The ways to reach a device, and what each service's answers mean.

use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use web_push::SubscriptionInfo;

use super::{notification::Notification, ntfy};
use crate::{
    gateway::Core,
    outbound::{Incoming, SendError},
};

/// Not printable: each is enough to send to the device, or to read what it is sent.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Channel {
    Browser(SubscriptionInfo),
    /// Its device token.
    App(String),
    Ntfy(ntfy::Topic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Browser,
    App,
    Ntfy,
}

/// Each problem reads as the rest of a sentence about the service.
pub(super) enum Handover {
    Taken,
    /// The device will never be reached at this address again.
    Gone,
    Refused(String),
    /// Try again, no sooner than this.
    Later(String, Duration),
}

impl Channel {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Browser(_) => Kind::Browser,
            Self::App(_) => Kind::App,
            Self::Ntfy(_) => Kind::Ntfy,
        }
    }

    pub fn address(&self) -> &str {
        match self {
            Self::Browser(subscription) => &subscription.endpoint,
            Self::App(token) => token,
            Self::Ntfy(topic) => topic.url.as_str(),
        }
    }

    pub async fn hand_over(&self, core: &Core, notification: &Notification, ticket: &str) -> Handover {
        let outgoing = match self {
            Self::Browser(subscription) => core.vapid.notify(subscription, notification, ticket),
            Self::App(token) => {
                core.apns.as_ref().and_then(|apns| apns.notify(core, token, notification, ticket))
            }
            Self::Ntfy(topic) => topic.notify(notification),
        };
        let Some(outgoing) = outgoing else {
            return Handover::Refused("is not set up on this server".into());
        };
        match (core.transport.send(outgoing).await, self, &core.apns) {
            (Err(error @ SendError::Blocked), ..) => Handover::Refused(error.to_string()),
            (Err(error), ..) => Handover::Later(error.to_string(), Duration::ZERO),
            (Ok(answer), ..) if answer.status.is_success() => Handover::Taken,
            (Ok(answer), Self::App(_), Some(apns)) => apns.judge(&answer),
            (Ok(Incoming { status: StatusCode::NOT_FOUND | StatusCode::GONE, .. }), Self::Browser(_), _) => {
                Handover::Gone
            }
            (Ok(answer), ..) => {
                let problem = format!("answered {}", answer.status.as_u16());
                match answer.status == StatusCode::TOO_MANY_REQUESTS || answer.status.is_server_error() {
                    true => Handover::Later(
                        problem,
                        answer.retry_after(core.clock.outside_now()).unwrap_or_default(),
                    ),
                    false => Handover::Refused(problem),
                }
            }
        }
    }
}
