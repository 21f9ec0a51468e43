//! Networks and their assets.

use std::{fmt, ops::RangeInclusive, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    catalogue,
    money::{Amount, Units},
    price::Feed,
};

/// A CAIP-2 identifier, such as `eip155:8453`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NetworkId(Arc<str>);

impl NetworkId {
    pub fn evm(chain_id: u64) -> Self {
        Self(format!("eip155:{chain_id}").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

crate::schema_as_text!(NetworkId);

impl From<&str> for NetworkId {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for NetworkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Real money and test money never share a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Realm {
    Main,
    Test,
}

impl Realm {
    /// As the prefixes of agent keys and secret keys have it.
    pub fn key_word(self) -> &'static str {
        match self {
            Self::Main => "live",
            Self::Test => "test",
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::Test => "test",
        }
    }
}

/// What a network is built on, with what that kind of chain needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Evm {
        chain_id: u64,
    },
    Solana,
    Cardano {
        magic: u32,
        /// The Unix time that slot zero would have had, had every slot lasted a second.
        slot_zero_seconds: u64,
        /// The one Masumi contract that money is ever locked in.
        escrow: Address,
    },
}

impl Family {
    /// A wallet has one address for each family name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Evm { .. } => "evm",
            Self::Solana => "solana",
            Self::Cardano { .. } => "cardano",
        }
    }

    pub fn chain_id(self) -> Option<u64> {
        if let Self::Evm { chain_id } = self { Some(chain_id) } else { None }
    }

    pub fn is_evm(self) -> bool {
        self.chain_id().is_some()
    }

    /// How old the newest block can be with nothing wrong.
    pub fn block_gap(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Cardano { .. }) { 480 } else { 0 })
    }
}

/// One wallet's address in each family.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Addresses {
    pub evm: Address,
    pub solana: Address,
    pub cardano: Address,
}

impl Addresses {
    pub fn on(self, network: &Network) -> Address {
        match (network.family, self.cardano) {
            (Family::Evm { .. }, _) => self.evm,
            (Family::Solana, _) => self.solana,
            (_, Address::Cardano(address)) => Address::Cardano(address.on(network.realm == Realm::Main)),
            (_, address) => address,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Network {
    pub id: NetworkId,
    pub family: Family,
    pub realm: Realm,
    /// For people: `Base Sepolia`.
    pub name: &'static str,
    /// For configuration, and the network's name in x402 v1: `base-sepolia`.
    pub slug: &'static str,
    /// The acceptance depth. One means the newest block.
    pub confirmations: u64,
    /// How often the chain is read while a payment is open on it.
    pub poll_every: Duration,
    /// The most blocks that one query for logs may span.
    pub log_span: u64,
    /// Monad charges for the gas limit, not the gas used.
    pub bills_gas_limit: bool,
    /// Reserved on top of gas, for a rollup's data fee.
    pub data_fee_allowance: Units,
    pub rpc_url: String,
    /// Blockfrost's project id.
    pub api_key: Option<String>,
    pub explorer: Option<&'static str>,
    pub assets: Vec<Asset>,
    pub feeds: Vec<Feed>,
}

impl Network {
    /// Cuts `blocks` into spans that its endpoint will give the logs of.
    pub fn log_ranges(
        &self,
        blocks: RangeInclusive<u64>,
    ) -> impl Iterator<Item = RangeInclusive<u64>> + use<> {
        let (span, last) = (self.log_span.max(1), *blocks.end());
        blocks.step_by(span as usize).map(move |from| from..=last.min(from.saturating_add(span - 1)))
    }

    /// Accepts the CAIP-2 id or a common name, in any case and with any separators.
    pub fn is_called(&self, text: &str) -> bool {
        let letters = |text: &str| {
            text.chars()
                .filter(char::is_ascii_alphanumeric)
                .map(|c| c.to_ascii_lowercase())
                .collect::<String>()
        };
        let wanted = letters(text);
        [self.id.as_str(), self.slug, self.name].into_iter().any(|name| letters(name) == wanted)
    }

    /// Whether `address` is one of this network's.
    pub fn has(&self, address: Address) -> bool {
        match (self.family, address) {
            (Family::Evm { .. }, Address::Evm(_)) | (Family::Solana, Address::Solana(_)) => true,
            (Family::Cardano { .. }, Address::Cardano(address)) => {
                address.is_mainnet() == (self.realm == Realm::Main)
            }
            _ => false,
        }
    }

    /// What a seller may call it.
    pub(crate) fn is_offered_as(&self, name: &str) -> bool {
        let cip34 = |magic| format!("cip34:{}-{magic}", u8::from(self.realm == Realm::Main));
        name == self.id.as_str()
            || name == self.slug
            || matches!(self.family, Family::Cardano { magic, .. } if name == cip34(magic))
    }

    pub fn asset(&self, symbol: &str) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.symbol.eq_ignore_ascii_case(symbol.trim()))
    }

    /// The network's own coin, which pays for gas.
    pub fn coin(&self) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.token.is_none() && asset.mint.is_none())
    }

    pub fn asset_at(&self, contract: Address) -> Option<(&Asset, &Token)> {
        self.assets
            .iter()
            .find_map(|asset| Some((asset, asset.token.as_ref().filter(|token| token.contract == contract)?)))
    }

    pub fn transaction_url(&self, transaction: &str) -> Option<String> {
        let (page, query) = match (self.family, self.realm) {
            (Family::Cardano { .. }, _) => ("transaction", ""),
            (Family::Solana, Realm::Test) => ("tx", "?cluster=devnet"),
            _ => ("tx", ""),
        };
        self.explorer.map(|explorer| format!("{explorer}/{page}/{transaction}{query}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asset {
    pub symbol: &'static str,
    pub decimals: u8,
    /// The currency that it is pegged to, or its own symbol.
    pub priced_as: &'static str,
    /// For a token on an EVM network.
    pub token: Option<Token>,
    /// For a token elsewhere: its mint on Solana, or its policy and name, joined by a dot, on Cardano.
    pub mint: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub contract: Address,
    /// The EIP-712 domain's name and version. They differ by chain, so a seller's are never used.
    pub domain_name: &'static str,
    pub domain_version: &'static str,
}

impl Asset {
    pub fn amount(&self, units: Units) -> Amount {
        Amount { units, symbol: self.symbol.to_owned(), decimals: self.decimals }
    }
}

/// The networks that the operator has turned on.
#[derive(Clone, Debug, Default)]
pub struct Networks(Vec<Network>);

impl Networks {
    pub fn new(networks: Vec<Network>) -> Self {
        Self(networks)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Network> {
        self.0.iter()
    }

    /// Those that passes, merchants and the relayer work on.
    pub fn evm(&self) -> impl Iterator<Item = &Network> {
        self.iter().filter(|network| network.family.is_evm())
    }

    pub fn get(&self, id: &NetworkId) -> Option<&Network> {
        self.iter().find(|network| network.id == *id)
    }

    pub fn called(&self, text: &str) -> Option<&Network> {
        self.iter().find(|network| network.is_called(text))
    }

    /// Also finds a network that has since been turned off, for showing past requests.
    pub fn describe(&self, id: &NetworkId) -> Option<&Network> {
        self.get(id).or_else(|| catalogue::networks().get(id))
    }

    pub fn name_of<'a>(&'a self, id: &'a NetworkId) -> &'a str {
        self.describe(id).map_or(id.as_str(), |network| network.name)
    }
}
