//! The `[apns]` section.

use anyhow::{Context, ensure};
use figment::value::magic::RelativePathBuf;
use purser_gateway::push::ApnsSettings;
use serde::Deserialize;
use url::Url;

const PRODUCTION: &str = "https://api.push.apple.com";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApnsSection {
    key_file: RelativePathBuf,
    key_id: String,
    team_id: String,
    topic: String,
    url: Option<String>,
}

impl ApnsSection {
    pub fn resolve(&self) -> anyhow::Result<ApnsSettings> {
        let file = self.key_file.relative();
        let key = std::fs::read_to_string(&file)
            .with_context(|| format!("apns.key_file: {} could not be read", file.display()))?;
        let url = Url::parse(self.url.as_deref().unwrap_or(PRODUCTION).trim())
            .ok()
            .filter(|url| url.scheme() == "https");
        let settings = ApnsSettings {
            url: url.context("apns.url: it must be an https address")?,
            key: key.into(),
            key_id: self.key_id.trim().to_ascii_uppercase(),
            team_id: self.team_id.trim().to_ascii_uppercase(),
            topic: self.topic.trim().to_owned(),
        };
        ensure!(settings.has_usable_key(), "apns.key_file: {} is not a .p8 key from Apple", file.display());
        for (name, id) in [("key_id", &settings.key_id), ("team_id", &settings.team_id)] {
            ensure!(
                id.len() == 10 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
                "apns.{name}: it must be 10 letters and digits"
            );
        }
        let is_bundle_id =
            settings.topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        ensure!(
            is_bundle_id && !settings.topic.is_empty(),
            "apns.topic: it must be the app's bundle id, such as com.example.purser"
        );
        Ok(settings)
    }
}
