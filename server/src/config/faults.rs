//! Finds all that is wrong with a configuration, so that it can be mended in one go.

use anyhow::bail;
use figment::{Figment, error::Kind, providers::Serialized, value::Value};

use super::{Config, sections};

const MOST_FAULTS: usize = 50;

fn describe(error: &figment::Error, sources: &Figment) -> String {
    let key = error.path.join(".");
    let from = sources.find_metadata(&key).or(error.origins().first().map(|origin| &*origin.metadata));
    let source =
        from.map(|from| from.source.as_ref().map_or_else(|| from.name.to_string(), ToString::to_string));
    let problem = match &error.kind {
        Kind::UnknownField(_, known) => format!("it is not a setting; those here are {}", known.join(", ")),
        other => other.to_string(),
    };
    format!(
        "{key}{}{} (in {})",
        if key.is_empty() { "" } else { ": " },
        problem.trim_end(),
        source.unwrap_or_default()
    )
}

/// Takes out the value at `path`, or the list that it is in. Returns whether there was one.
fn remove(value: &mut Value, path: &[String]) -> bool {
    let (Value::Dict(_, entries), [key, rest @ ..]) = (value, path) else { return false };
    entries.get_mut(key).is_some_and(|inner| remove(inner, rest)) || entries.remove(key).is_some()
}

pub(super) fn extract(sources: Figment) -> anyhow::Result<Config> {
    let (mut read, mut rest, mut faults) =
        (sources.extract::<Config>(), sources.extract::<Value>().ok(), Vec::new());
    // Reading stops at the first fault, so each is taken out and the rest read again.
    while let Err(error) = &read
        && faults.len() < MOST_FAULTS
    {
        faults.push(describe(error, &sources));
        let Some(rest) = rest.as_mut().and_then(|rest| remove(rest, &error.path).then_some(rest)) else {
            break;
        };
        read = Figment::from(Serialized::defaults(&*rest)).extract();
    }
    let is_whole = faults.is_empty();
    faults.extend(read.iter().flat_map(|config| config.faults(is_whole)).map(|fault| format!("{fault:#}")));
    match (read, faults.as_slice()) {
        (Ok(config), []) => Ok(config),
        (_, [only]) => bail!("{only}"),
        (_, all) => bail!("the configuration has {} faults:\n- {}", all.len(), all.join("\n- ")),
    }
}

impl Config {
    /// Files are looked at only if it `is_whole`, since otherwise it no longer knows what its paths are relative to.
    fn faults(&self, is_whole: bool) -> Vec<anyhow::Error> {
        let values = [
            self.public_url(self.listen).err(),
            self.push_contact().err(),
            self.database().err(),
            self.private_access().err(),
            self.trusted_proxies().err(),
            self.allowed_emails().err(),
            self.restricted_holders().err(),
            self.ceilings.resolve().err(),
            self.relayer.resolve().err(),
            self.exchanges.resolve().err(),
            self.openid.as_ref().and_then(|section| section.resolve().err()),
            self.registry.as_ref().and_then(|section| section.resolve().err()),
        ];
        let files = is_whole.then(|| {
            [
                self.check_master_key().err(),
                self.client_rules().err(),
                self.apns.as_ref().and_then(|section| section.resolve().err()),
            ]
        });
        let networks = self.networks.iter().map(|section| sections::networks([section]).err());
        values.into_iter().chain(files.into_iter().flatten()).chain(networks).flatten().collect()
    }
}
