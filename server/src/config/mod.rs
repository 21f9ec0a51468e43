//! One TOML file plus `PURSER_*` variables. Anything unknown, unusable or unsafe stops start-up and is named.

mod access;
mod apns;
mod faults;
mod master_key;
mod opening;
mod sections;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use access::OpenIdSection;
use anyhow::{anyhow, bail, ensure};
use apns::ApnsSection;
use figment::{
    Figment,
    providers::{Env, Format, Toml},
    value::magic::RelativePathBuf,
};
pub use master_key::{KeySource, write_durably};
pub use opening::existing;
use purser_gateway::{Database, PublicUrl, Settings, outbound::PrivateAccess};
use sections::{CeilingsSection, ExchangesSection, NetworkSection, RegistrySection, RelayerSection};
use serde::{Deserialize, Deserializer, de};
use url::{Origin, Url};

pub const LOG_VARIABLE: &str = "PURSER_LOG";
pub const LOG_FORMAT_VARIABLE: &str = "PURSER_LOG_FORMAT";
pub const DATABASE: &str = "purser.db";
const DEFAULT_FILE: &str = "purser.toml";

#[derive(clap::Args)]
pub struct ConfigFile {
    /// The server's TOML file [default: purser.toml, if there is one]
    #[arg(long, value_name = "FILE", env = "PURSER_CONFIG", global = true)]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    pub fn load(&self) -> anyhow::Result<Config> {
        Config::load(self.config.as_deref())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    public_url: Option<String>,
    #[serde(default = "default_listen", deserialize_with = "deserialize_listen")]
    pub listen: SocketAddr,
    #[serde(default, deserialize_with = "deserialize_some_listen")]
    pub metrics_listen: Option<SocketAddr>,
    data_dir: Option<RelativePathBuf>,
    database_url: Option<String>,
    master_key_file: Option<RelativePathBuf>,
    #[serde(default)]
    private_origins: Vec<String>,
    #[serde(default)]
    redirect_uris: Vec<Url>,
    fetch_client_documents: Option<bool>,
    #[serde(default)]
    pinned_clients: Vec<RelativePathBuf>,
    openid: Option<OpenIdSection>,
    #[serde(default)]
    allowed_emails: Vec<String>,
    #[serde(default)]
    trusted_proxies: Vec<String>,
    #[serde(default)]
    restricted_holders: Vec<String>,
    push_contact: Option<String>,
    apns: Option<ApnsSection>,
    registry: Option<RegistrySection>,
    #[serde(default)]
    exchanges: ExchangesSection,
    #[serde(default)]
    ceilings: CeilingsSection,
    #[serde(default)]
    relayer: RelayerSection,
    #[serde(default)]
    networks: BTreeMap<String, NetworkSection>,
}

fn default_listen() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 8402).into()
}

pub fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    text.trim()
        .to_ascii_lowercase()
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "expected an address and a port, such as 127.0.0.1:8402")
}

fn deserialize_listen<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    parse_listen(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn deserialize_some_listen<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SocketAddr>, D::Error> {
    deserialize_listen(deserializer).map(Some)
}

pub fn parse_origin(text: &str) -> Result<Origin, String> {
    let is_bare =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().is_none();
    let url = Url::parse(text.trim()).ok().filter(is_bare);
    url.map(|url| url.origin())
        .ok_or_else(|| format!("“{text}” is not an origin such as http://10.0.0.5:8080"))
}

pub fn localhost(address: SocketAddr) -> anyhow::Result<PublicUrl> {
    format!("http://localhost:{}", address.port()).parse().map_err(anyhow::Error::msg)
}

impl Config {
    fn load(file: Option<&Path>) -> anyhow::Result<Self> {
        let mut sources = Figment::new();
        if let Some(file) = file.or_else(|| Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists())) {
            ensure!(file.is_file(), "there is no config file at {}", file.display());
            sources = sources.merge(Toml::file(std::path::absolute(file)?).search(false).required(true));
        }
        // PURSER_NETWORKS__BASE_SEPOLIA__RPC_URL is rpc_url under [networks.base-sepolia].
        let variables = Env::prefixed("PURSER_")
            .ignore(&[
                "config",
                "log",
                "log_format",
                "master_key",
                "openid__client_id",
                "openid__client_secret",
                // The manual's agent and seller read these.
                "url",
                "agent_key",
                "secret_key",
                "webhook_secret",
            ])
            .map(|name| {
                let mut parts: Vec<_> =
                    name.as_str().to_ascii_lowercase().split("__").map(str::to_owned).collect();
                if let [section, network, ..] = parts.as_mut_slice()
                    && section == "networks"
                {
                    *network = network.replace('_', "-");
                }
                parts.join(".").into()
            });
        // These are text even when they look like a number, and an error about their type would print the secret.
        for key in ["client_id", "client_secret"] {
            if let Ok(text) = std::env::var(format!("PURSER_OPENID__{}", key.to_uppercase())) {
                sources = sources.merge((format!("openid.{key}"), text));
            }
        }
        faults::extract(sources.merge(variables))
    }

    /// `bound` is where the server really listens, which differs from `listen` when that has port 0.
    fn public_url(&self, bound: SocketAddr) -> anyhow::Result<PublicUrl> {
        match &self.public_url {
            Some(text) => text.parse().map_err(|why| anyhow!("public_url: {why}")),
            None if bound.ip().is_loopback() => localhost(bound),
            None => bail!("public_url: it must be set when listen is not a loopback address"),
        }
    }

    fn push_contact(&self) -> anyhow::Result<Option<String>> {
        let is_usable = |contact: &String| {
            Url::parse(contact).is_ok_and(|url| matches!(url.scheme(), "mailto" | "https"))
        };
        ensure!(
            self.push_contact.iter().all(is_usable),
            "push_contact: it must be a mailto: or https: address"
        );
        Ok(self.push_contact.clone())
    }

    fn settings(&self, bound: SocketAddr) -> anyhow::Result<Settings> {
        Ok(Settings {
            public_url: self.public_url(bound)?,
            restricted_holders: self.restricted_holders()?,
            networks: sections::networks(&self.networks)?,
            ceilings: self.ceilings.resolve()?,
            relayer: self.relayer.resolve()?,
            clients: self.client_rules()?,
            provider: self.openid.as_ref().map(OpenIdSection::resolve).transpose()?,
            allowed_emails: self.allowed_emails()?,
            push_contact: self.push_contact()?,
            exchanges: self.exchanges.resolve()?,
            registry: self.registry.as_ref().map(RegistrySection::resolve).transpose()?,
            apns: self.apns.as_ref().map(ApnsSection::resolve).transpose()?,
        })
    }

    fn private_access(&self) -> anyhow::Result<PrivateAccess> {
        let origins = self.private_origins.iter().map(|text| parse_origin(text)).collect::<Result<_, _>>();
        Ok(PrivateAccess {
            origins: origins.map_err(|why| anyhow!("private_origins: {why}"))?,
            any_loopback: false,
        })
    }

    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.as_ref().map_or_else(|| "purser-data".into(), RelativePathBuf::relative)
    }

    pub fn database(&self) -> anyhow::Result<Database> {
        match self.database_url.as_deref().map(str::trim) {
            None => Ok(Database::Sqlite(self.data_dir().join(DATABASE))),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Ok(Database::Postgres(url.to_owned()))
            }
            Some(_) => {
                bail!("database_url: it must start with postgres://; leave it out to use SQLite in data_dir")
            }
        }
    }
}
