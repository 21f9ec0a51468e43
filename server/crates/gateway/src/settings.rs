//! What the operator decides.

use std::collections::BTreeSet;

use purser_domain::{ids::HolderId, network::Networks, policy::Ceilings};
use url::Url;

use crate::{
    PublicUrl,
    holders::{Holder, ProviderSettings},
    oauth::Document,
    push::ApnsSettings,
    registry::RegistrySettings,
    relayer::RelayerLimits,
    routes::ExchangeSettings,
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub public_url: PublicUrl,
    pub networks: Networks,
    pub ceilings: Ceilings,
    pub relayer: RelayerLimits,
    pub clients: ClientRules,
    pub provider: Option<ProviderSettings>,
    /// In lower case.
    pub allowed_emails: BTreeSet<String>,
    /// Holders whom the operator has stopped.
    pub restricted_holders: BTreeSet<HolderId>,
    /// How a push service can reach the operator: a `mailto:` or https address.
    pub push_contact: Option<String>,
    pub apns: Option<ApnsSettings>,
    pub registry: Option<RegistrySettings>,
    pub exchanges: ExchangeSettings,
}

/// Which OAuth clients can connect.
#[derive(Clone, Debug)]
pub struct ClientRules {
    /// Callbacks to accept beside loopback and those of the hosted clients.
    pub redirect_uris: Vec<Url>,
    pub fetches_documents: bool,
    /// Used in place of fetching them.
    pub pinned: Vec<Document>,
}

impl Settings {
    /// The defaults for all else.
    pub fn new(public_url: PublicUrl, networks: Networks) -> Self {
        Self {
            public_url,
            networks,
            ceilings: Ceilings::default(),
            relayer: RelayerLimits::default(),
            clients: ClientRules { redirect_uris: Vec::new(), fetches_documents: true, pinned: Vec::new() },
            provider: None,
            allowed_emails: BTreeSet::new(),
            restricted_holders: BTreeSet::new(),
            push_contact: None,
            apns: None,
            registry: None,
            exchanges: ExchangeSettings::default(),
        }
    }

    pub fn admits(&self, holder: &Holder) -> bool {
        self.why_stopped(&holder.id, holder.email.as_deref()).is_none()
    }

    /// A holder who has only ever used a passkey has no address to check.
    pub fn why_stopped(&self, holder: &HolderId, email: Option<&str>) -> Option<&'static str> {
        if self.restricted_holders.contains(holder) {
            return Some("in restricted_holders");
        }
        email.filter(|email| !self.allowed_emails.contains(*email)).map(|_| "not in allowed_emails")
    }
}
