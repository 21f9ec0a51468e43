//! Whom an agent may pay.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use url::Url;

use crate::{address::Address, ids::MerchantId, sanitize, terms::Purpose};

/// A host name, with its port when that is not the usual one. It never covers a subdomain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site(String);

crate::schema_as_text!(Site);

impl Site {
    pub fn of(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_end_matches('.');
        Some(Self(
            url.port()
                .filter(|port| *port != 443)
                .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")),
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A listed site with no port stands for the host on any port.
    fn covers(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Payee {
    Site(Site),
    Address(Address),
    Merchant(MerchantId),
}

impl Payee {
    /// Whom a payment to `address` is for, as its holder knows them.
    pub fn of(purpose: &Purpose, address: Address) -> Self {
        let merchant = purpose.merchant().map(|sale| Self::Merchant(sale.merchant));
        purpose.site().cloned().map(Self::Site).or(merchant).unwrap_or(Self::Address(address))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("“{0}” is not a site (such as api.example.com), an address or a merchant id")]
pub struct BadPayee(String);

/// A pasted link stands for its site.
impl FromStr for Payee {
    type Err = BadPayee;

    fn from_str(text: &str) -> Result<Self, BadPayee> {
        let text = text.trim();
        let bad = || BadPayee(sanitize::line(text, 80));
        // A mistyped address must not pass for a site's name.
        if !text.contains(['.', ':']) && (text.len() >= 32 || text.to_ascii_lowercase().starts_with("0x")) {
            return text.parse().map(Self::Address).map_err(|_| bad());
        }
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().map(|id| Self::Merchant(MerchantId(id))).map_err(|_| bad());
        }
        let link = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
        // Under any other scheme, a host keeps its letter case and would never match.
        let url =
            Url::parse(&link).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(bad)?;
        let is_name = |name: &str| {
            (name.trim_matches('.').contains('.') || name == "localhost")
                && !name.starts_with('.')
                && !name.contains("..")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        let plain = url.username().is_empty() && url.domain().is_none_or(is_name);
        Site::of(&url).filter(|_| plain).map(Self::Site).ok_or_else(bad)
    }
}

impl fmt::Display for Payee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Site(site) => site.fmt(f),
            Self::Address(address) => address.fmt(f),
            Self::Merchant(id) => id.fmt(f),
        }
    }
}

crate::serde_as_text!(Payee);

/// `"any"`, or a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Payees {
    Any,
    Only(BTreeSet<Payee>),
}

impl Payees {
    pub fn allow(&self, address: Address, purpose: &Purpose) -> bool {
        let Self::Only(listed) = self else { return true };
        listed.iter().any(|payee| match payee {
            Payee::Address(listed) => *listed == address,
            Payee::Site(listed) => purpose.site().is_some_and(|site| listed.covers(site)),
            Payee::Merchant(listed) => purpose.merchant().is_some_and(|sale| sale.merchant == *listed),
        })
    }

    pub fn is_within(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Any) => true,
            (Self::Any, Self::Only(_)) => false,
            (Self::Only(ours), Self::Only(theirs)) => ours.is_subset(theirs),
        }
    }
}

impl Serialize for Payees {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Any => serializer.serialize_str("any"),
            Self::Only(listed) => listed.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Payees {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected \"any\" or a list of sites and addresses")]
        enum Written {
            Word(String),
            List(Vec<String>),
        }
        match Written::deserialize(deserializer)? {
            Written::Word(word) if word.trim().eq_ignore_ascii_case("any") => Ok(Self::Any),
            Written::Word(word) => {
                Err(de::Error::invalid_value(de::Unexpected::Str(&word), &"\"any\" or a list"))
            }
            Written::List(list) => list
                .iter()
                .map(|entry| entry.parse())
                .collect::<Result<_, _>>()
                .map(Self::Only)
                .map_err(de::Error::custom),
        }
    }
}
