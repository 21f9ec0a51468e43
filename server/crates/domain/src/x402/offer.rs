//! One entry of a seller's `accepts`, checked against our own catalogue.

use serde::Deserialize;

use super::{Echo, Lock, Version};
use crate::{
    address::Address,
    catalogue,
    money::{Amount, Units},
    network::{Asset, Family, Network, NetworkId, Networks},
    policy::MIN_DEADLINE_SECONDS,
    reason::{Code, Reason},
    sanitize,
};

/// For a seller that names no timeout.
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const MAX_MEMO_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub struct Offer {
    /// The seller's own words, for explaining an offer that cannot be paid.
    pub scheme: String,
    pub network: String,
    pub payable: Result<Payable, Reason>,
}

/// An offer that Purser could sign. Its symbol and decimals are ours, never the seller's.
#[derive(Clone, Debug)]
pub struct Payable {
    pub network: NetworkId,
    pub payee: Address,
    pub amount: Amount,
    pub timeout_seconds: u64,
    pub method: Method,
    pub echo: Echo,
}

/// How the money is to move.
#[derive(Clone, Debug)]
pub enum Method {
    /// EIP-3009.
    Authorization,
    /// A transaction whose fee the wallet pays.
    Direct,
    /// A Solana transaction that the seller's side completes and pays for.
    Sponsored {
        fee_payer: [u8; 32],
        memo: Option<String>,
    },
    Escrow(Box<Lock>),
}

impl Payable {
    pub fn lock(&self) -> Option<&Lock> {
        if let Method::Escrow(lock) = &self.method { Some(lock) } else { None }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Wire {
    pub scheme: String,
    pub network: String,
    amount: String,
    max_amount_required: String,
    asset: String,
    pay_to: String,
    max_timeout_seconds: Option<u64>,
    extra: Option<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extra {
    name: Option<String>,
    version: Option<String>,
    asset_transfer_method: Option<String>,
    payment_flow: Option<String>,
    fee_payer: Option<String>,
    memo: Option<String>,
}

fn quoted(text: &str) -> String {
    format!("“{}”", sanitize::line(text, 60))
}

fn invalid(what: &str) -> Reason {
    Code::InvalidOffer.because(format!("The seller's offer {what}."))
}

impl Offer {
    /// Stands for a Machine Payments Protocol challenge, which a 402 may carry beside or instead of x402 terms.
    pub fn mpp() -> Self {
        let reason = Code::UnsupportedScheme
            .because("The seller offers payment by MPP, and Purser pays only by x402.");
        Self { scheme: "mpp".into(), network: String::new(), payable: Err(reason) }
    }

    pub(super) fn read(echo: Echo, networks: &Networks) -> Self {
        match serde_json::from_str::<Wire>(echo.accepted.get()) {
            Ok(wire) => Self {
                scheme: sanitize::line(&wire.scheme, 60),
                network: sanitize::line(&wire.network, 60),
                payable: wire.check(echo, networks),
            },
            Err(error) => {
                let message =
                    format!("The seller's offer is malformed: {}.", sanitize::line(&error.to_string(), 200));
                Self {
                    scheme: String::new(),
                    network: String::new(),
                    payable: Err(Code::InvalidOffer.because(message)),
                }
            }
        }
    }
}

impl Wire {
    fn check(&self, echo: Echo, networks: &Networks) -> Result<Payable, Reason> {
        self.check_scheme()?;
        let network = self.network(networks)?;
        let asset = self.asset(network)?;

        let price = match echo.version {
            Version::V1 => &self.max_amount_required,
            Version::V2 => &self.amount,
        };
        let units = price.parse().ok().filter(|units| *units > Units::ZERO);
        let units = units.ok_or_else(|| invalid("has no price in whole base units above zero"))?;
        let payee =
            self.pay_to.parse::<Address>().ok().filter(|payee| !payee.is_zero() && network.has(*payee));
        let payee = payee.ok_or_else(|| invalid("has no usable payTo address"))?;
        let timeout_seconds =
            self.max_timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).max(MIN_DEADLINE_SECONDS.into());
        let method = self.method(network, payee, &echo)?;
        let payee = if let Method::Escrow(lock) = &method { Address::Cardano(lock.seller) } else { payee };
        Ok(Payable {
            network: network.id.clone(),
            payee,
            amount: asset.amount(units),
            timeout_seconds,
            method,
            echo,
        })
    }

    fn method(&self, network: &Network, pay_to: Address, echo: &Echo) -> Result<Method, Reason> {
        let no_extra = Extra::default();
        let extra = self.extra.as_ref().unwrap_or(&no_extra);
        match (network.family, extra.asset_transfer_method.as_deref()) {
            (Family::Evm { .. }, None | Some("eip3009")) => Ok(Method::Authorization),
            (Family::Solana, None) => match extra.fee_payer.as_deref().map(str::parse) {
                _ if extra.memo.as_ref().is_some_and(|memo| memo.len() > MAX_MEMO_BYTES) => {
                    Err(invalid("has a memo of over 256 bytes"))
                }
                Some(Ok(Address::Solana(fee_payer))) => Ok(Method::Sponsored {
                    fee_payer,
                    memo: extra.memo.clone().filter(|memo| !memo.is_empty()),
                }),
                _ => Err(invalid("names no usable feePayer")),
            },
            (Family::Cardano { .. }, None | Some("default")) if pay_to.is_script() => {
                Err(invalid("pays a script with no datum, which would lose the money"))
            }
            (Family::Cardano { .. }, None | Some("default")) => Ok(Method::Direct),
            (Family::Cardano { escrow, .. }, Some("masumi")) if pay_to != escrow => {
                Err(invalid("would lock the money in a contract other than Masumi's"))
            }
            (Family::Cardano { escrow, .. }, Some("masumi")) => {
                let offer = serde_json::from_str(echo.accepted.get()).map_err(|_| invalid("is malformed"))?;
                Lock::read(&offer, network, escrow)
                    .map(|lock| Method::Escrow(Box::new(lock)))
                    .map_err(invalid)
            }
            (_, method) => Err(Code::UnsupportedScheme.because(format!(
                "Purser does not pay by the transfer method {}.",
                quoted(method.unwrap_or_default())
            ))),
        }
    }

    fn check_scheme(&self) -> Result<(), Reason> {
        let unsupported = |why: String| Err(Code::UnsupportedScheme.because(why));
        let no_extra = Extra::default();
        let extra = self.extra.as_ref().unwrap_or(&no_extra);
        match (self.scheme.as_str(), extra.asset_transfer_method.as_deref(), extra.payment_flow.as_deref()) {
            ("upto", ..) => unsupported(
                "The “upto” scheme lets the seller set the charge afterwards. Purser pays only exact prices."
                    .into(),
            ),
            ("exact", Some("permit2"), _) => unsupported(
                "This offer needs a standing Permit2 allowance, which Purser never grants.".into(),
            ),
            ("exact", _, None | Some("authorization" | "upfront")) => Ok(()),
            ("exact", _, Some(flow)) => {
                unsupported(format!("Purser does not follow the payment flow {}.", quoted(flow)))
            }
            (scheme, ..) => unsupported(format!("Purser pays the “exact” scheme, not {}.", quoted(scheme))),
        }
    }

    fn network<'a>(&self, networks: &'a Networks) -> Result<&'a Network, Reason> {
        let is_named = |network: &&Network| network.is_offered_as(&self.network);
        networks.iter().find(is_named).ok_or_else(|| {
            Code::UnsupportedNetwork.because(match catalogue::networks().iter().find(is_named) {
                Some(known) => {
                    format!("{} is not turned on for this server. Only its operator can add it.", known.name)
                }
                None => format!("Purser does not pay on the network {}.", quoted(&self.network)),
            })
        })
    }

    fn asset<'a>(&self, network: &'a Network) -> Result<&'a Asset, Reason> {
        let unknown = || {
            Code::UnsupportedAsset.because(format!(
                "Purser does not know the token {} on {}.",
                quoted(&self.asset),
                network.name
            ))
        };
        match network.family {
            Family::Evm { .. } => {}
            Family::Cardano { .. } if self.asset == "lovelace" => return network.coin().ok_or_else(unknown),
            _ => {
                return network
                    .assets
                    .iter()
                    .find(|asset| asset.mint == Some(&self.asset))
                    .ok_or_else(unknown);
            }
        }
        let (asset, token) =
            self.asset.parse().ok().and_then(|contract| network.asset_at(contract)).ok_or_else(unknown)?;
        let theirs = self
            .extra
            .iter()
            .flat_map(|extra| [(&extra.name, token.domain_name), (&extra.version, token.domain_version)]);
        for (theirs, ours) in theirs {
            if let Some(theirs) = theirs.as_deref().filter(|theirs| *theirs != ours) {
                return Err(Code::DomainMismatch.because(format!(
                    "The seller expects the signing domain {}, but {} on {} uses “{ours}”, so it would refuse the payment. The seller must fix its offer.",
                    quoted(theirs), asset.symbol, network.name
                )));
            }
        }
        Ok(asset)
    }
}
