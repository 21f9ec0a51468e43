//! The keys that say who gets in: the sign-in provider, its allowlist, pinned clients and trusted proxies.

use std::{collections::BTreeSet, fs, net::IpAddr};

use anyhow::{Context, anyhow, ensure};
use ipnet::IpNet;
use purser_domain::ids::HolderId;
use purser_gateway::{
    ClientRules,
    holders::ProviderSettings,
    oauth::{Document, is_local},
};
use serde::Deserialize;
use url::Url;

use super::Config;

const GOOGLE: &str = "https://accounts.google.com";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenIdSection {
    issuer: Option<String>,
    name: Option<String>,
    client_id: String,
    client_secret: Option<String>,
}

impl OpenIdSection {
    pub fn resolve(&self) -> anyhow::Result<ProviderSettings> {
        let issuer = self.issuer.as_deref().unwrap_or(GOOGLE).trim();
        let url = Url::parse(issuer).ok().filter(|url| url.scheme() == "https" || is_local(url));
        let url = url.context("openid.issuer: it must be an https URL, or an http one on loopback")?;
        let usual_name = if issuer == GOOGLE { "Google" } else { url.host_str().unwrap_or_default() };
        Ok(ProviderSettings {
            name: self.name.as_deref().unwrap_or(usual_name).to_owned(),
            issuer: issuer.to_owned(),
            client_id: self.client_id.trim().to_owned(),
            client_secret: self.client_secret.as_deref().map(|secret| secret.trim().to_owned()),
        })
    }
}

impl Config {
    pub(super) fn allowed_emails(&self) -> anyhow::Result<BTreeSet<String>> {
        let check = |text: &String| {
            let email = text.trim().to_ascii_lowercase();
            let is_one_address = email
                .split_once('@')
                .is_some_and(|(name, host)| !name.is_empty() && !host.is_empty() && !host.contains('@'))
                && !email.contains(['*', ',', ' ']);
            ensure!(is_one_address, "allowed_emails: “{text}” is not one whole address");
            Ok(email)
        };
        self.allowed_emails.iter().map(check).collect()
    }

    pub(super) fn restricted_holders(&self) -> anyhow::Result<BTreeSet<HolderId>> {
        let read = |text: &String| {
            let id = HolderId::from(text.as_str());
            ensure!(
                id.is_well_formed(),
                "restricted_holders: “{text}” is not an id from `purser holder list`"
            );
            Ok(id)
        };
        self.restricted_holders.iter().map(read).collect()
    }

    pub(super) fn client_rules(&self) -> anyhow::Result<ClientRules> {
        let read = |path: std::path::PathBuf| {
            let named = || format!("pinned_clients: {}", path.display());
            Document::parse(&fs::read(&path).with_context(named)?)
                .map_err(anyhow::Error::msg)
                .with_context(named)
        };
        Ok(ClientRules {
            redirect_uris: self.redirect_uris.clone(),
            fetches_documents: self.fetch_client_documents.unwrap_or(true),
            pinned: self
                .pinned_clients
                .iter()
                .map(|path| read(path.relative()))
                .collect::<anyhow::Result<_>>()?,
        })
    }

    pub fn trusted_proxies(&self) -> anyhow::Result<Vec<IpNet>> {
        let parse = |text: &String| {
            ensure!(
                !text.trim().ends_with("/0"),
                "trusted_proxies: “{text}” is every address, which would let any caller pose as any other"
            );
            let range = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| {
                anyhow!("trusted_proxies: “{text}” is not an address or a range such as 10.0.0.0/8")
            })
        };
        self.trusted_proxies.iter().map(parse).collect()
    }
}
