//! The `[ceilings]`, `[relayer]`, `[registry]`, `[exchanges]` and `[networks.*]` sections.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, anyhow, ensure};
use purser_domain::{
    address::Address,
    catalogue,
    money::Micros,
    network::{Family, Network, Networks, Realm},
    policy::{Ceilings, MIN_DEADLINE_SECONDS, Payees},
};
use purser_gateway::{registry::RegistrySettings, relayer::RelayerLimits, routes::ExchangeSettings};
use serde::Deserialize;
use url::Url;

use crate::decimal::Decimal;

fn amount(key: &str, value: &Option<Decimal>, default: Micros) -> anyhow::Result<Micros> {
    value.as_ref().map_or(Ok(default), |value| value.0.parse()).map_err(|why| anyhow!("{key}: {why}"))
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CeilingsSection {
    per_payment: Option<Decimal>,
    per_day: Option<Decimal>,
    slippage_bps: Option<u32>,
    deadline_seconds: Option<u32>,
    assets: Option<Vec<String>>,
    payees: Option<Payees>,
}

impl CeilingsSection {
    pub fn resolve(&self) -> anyhow::Result<Ceilings> {
        let defaults = Ceilings::default();
        let symbol = |text: &String| {
            let known = catalogue::networks().iter().find_map(|network| network.asset(text));
            known
                .map(|asset| asset.symbol.to_owned())
                .with_context(|| format!("ceilings.assets: Purser knows no asset “{text}”"))
        };
        let ceilings = Ceilings {
            per_payment: amount("ceilings.per_payment", &self.per_payment, defaults.per_payment)?,
            per_day: amount("ceilings.per_day", &self.per_day, defaults.per_day)?,
            slippage_bps: self.slippage_bps.unwrap_or(defaults.slippage_bps),
            deadline_seconds: self.deadline_seconds.unwrap_or(defaults.deadline_seconds),
            assets: self
                .assets
                .as_ref()
                .map(|assets| assets.iter().map(symbol).collect::<anyhow::Result<BTreeSet<_>>>())
                .transpose()?,
            payees: self.payees.clone().unwrap_or(defaults.payees),
        };
        ensure!(ceilings.slippage_bps <= 10_000, "ceilings.slippage_bps: it can be at most 10000");
        ensure!(
            (MIN_DEADLINE_SECONDS..=86_400).contains(&ceilings.deadline_seconds),
            "ceilings.deadline_seconds: it must be from 10 to 86400"
        );
        Ok(ceilings)
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelayerSection {
    minimum_amount: Option<Decimal>,
    gas_per_merchant: Option<Decimal>,
    gas_per_holder: Option<Decimal>,
}

impl RelayerSection {
    pub fn resolve(&self) -> anyhow::Result<RelayerLimits> {
        let defaults = RelayerLimits::default();
        let minimum_amount = amount("relayer.minimum_amount", &self.minimum_amount, defaults.minimum_amount)?;
        ensure!(minimum_amount > Micros::ZERO, "relayer.minimum_amount: it must be more than zero");
        Ok(RelayerLimits {
            minimum_amount,
            gas_per_merchant: amount(
                "relayer.gas_per_merchant",
                &self.gas_per_merchant,
                defaults.gas_per_merchant,
            )?,
            gas_per_holder: amount("relayer.gas_per_holder", &self.gas_per_holder, defaults.gas_per_holder)?,
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkSection {
    rpc_url: Option<String>,
    confirmations: Option<u64>,
    log_span: Option<u64>,
    poll_seconds: Option<u64>,
    api_key: Option<String>,
    escrow_address: Option<Address>,
}

impl NetworkSection {
    fn family(&self, name: &str, network: &Network) -> anyhow::Result<Family> {
        let Family::Cardano { magic, slot_zero_seconds, escrow } = network.family else {
            ensure!(
                self.api_key.is_none() && self.escrow_address.is_none(),
                "networks.{name}: only Cardano has api_key and escrow_address"
            );
            return Ok(network.family);
        };
        ensure!(
            self.api_key.is_some() || self.rpc_url.is_some(),
            "networks.{name}.api_key: Blockfrost needs a project id; or set rpc_url to a server of your own"
        );
        ensure!(
            self.api_key.iter().all(|key| key.trim().bytes().all(|byte| byte.is_ascii_graphic())),
            "networks.{name}.api_key: it has a space or an unusual character"
        );
        ensure!(
            self.escrow_address.is_none_or(|address| network.realm == Realm::Test
                && network.has(address)
                && address.is_script()),
            "networks.{name}.escrow_address: only a test network's can be changed, and only to a script's address on it"
        );
        Ok(Family::Cardano { magic, slot_zero_seconds, escrow: self.escrow_address.unwrap_or(escrow) })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegistrySection {
    url: Option<String>,
    token: String,
}

impl RegistrySection {
    pub fn resolve(&self) -> anyhow::Result<RegistrySettings> {
        let origin = super::parse_origin(self.url.as_deref().unwrap_or("https://registry.masumi.network"))
            .map_err(|why| anyhow!("registry.url: {why}"))?;
        let token = self.token.trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "registry.token: it must be the service's API key"
        );
        Ok(RegistrySettings { url: origin.ascii_serialization().parse()?, token: token.to_owned().into() })
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExchangesSection {
    attestation_url: Option<String>,
    jupiter_url: Option<String>,
    jupiter_key: Option<String>,
}

impl ExchangesSection {
    pub fn resolve(&self) -> anyhow::Result<ExchangeSettings> {
        let origin = |name, url: &Option<String>| {
            let origin = url
                .as_deref()
                .map(super::parse_origin)
                .transpose()
                .map_err(|why| anyhow!("exchanges.{name}: {why}"))?;
            anyhow::Ok(origin.map(|origin| origin.ascii_serialization()))
        };
        Ok(ExchangeSettings {
            attestation_origin: origin("attestation_url", &self.attestation_url)?,
            jupiter_origin: origin("jupiter_url", &self.jupiter_url)?,
            jupiter_key: self.jupiter_key.as_deref().map(|key| key.trim().to_owned().into()),
        })
    }
}

/// Exactly the networks named, or if none is, every test network that needs no key.
pub fn networks<'s>(
    sections: impl IntoIterator<Item = (&'s String, &'s NetworkSection)>,
) -> anyhow::Result<Networks> {
    let known = catalogue::networks();
    let mut sections = sections.into_iter().peekable();
    if sections.peek().is_none() {
        return Ok(Networks::new(
            known
                .iter()
                .filter(|network| {
                    network.realm == Realm::Test && !matches!(network.family, Family::Cardano { .. })
                })
                .cloned()
                .collect(),
        ));
    }
    let mut chosen: Vec<Network> = Vec::new();
    for (name, section) in sections {
        let network = known.called(name).with_context(|| {
            format!(
                "networks.{name}: no such network; choose from {}",
                known.iter().map(|network| network.slug).collect::<Vec<_>>().join(", ")
            )
        })?;
        ensure!(
            chosen.iter().all(|other| other.id != network.id),
            "networks.{name}: {} is named twice",
            network.name
        );
        let network = Network {
            family: section.family(name, network)?,
            api_key: section.api_key.as_deref().map(|key| key.trim().to_owned()),
            poll_every: section.poll_seconds.map_or(network.poll_every, Duration::from_secs),
            rpc_url: section.rpc_url.as_deref().unwrap_or(&network.rpc_url).trim().to_owned(),
            confirmations: section.confirmations.unwrap_or(network.confirmations),
            log_span: section.log_span.unwrap_or(network.log_span),
            ..network.clone()
        };
        // The URL is not repeated: it often holds an API key.
        ensure!(
            Url::parse(&network.rpc_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
            "networks.{name}.rpc_url: it must be an http or https URL"
        );
        ensure!(network.confirmations > 0, "networks.{name}.confirmations: it must be at least 1");
        ensure!(network.log_span > 0, "networks.{name}.log_span: it must be at least 1");
        ensure!(
            (1..=60).contains(&network.poll_every.as_secs()),
            "networks.{name}.poll_seconds: it must be from 1 to 60"
        );
        chosen.push(network);
    }
    Ok(Networks::new(chosen))
}
