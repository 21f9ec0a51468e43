//! What a request asks for: the part that a policy judges and a holder approves.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    escrow::{EscrowTerms, Remedy},
    gas::Fee,
    ids::{MerchantId, PassId, RequestId, SaleId, WalletId},
    money::{Amount, Micros},
    network::{NetworkId, Realm},
    policy::{Protocol, Site},
    route::Route,
};

/// What the money is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Purpose {
    X402 {
        method: String,
        url: String,
        site: Site,
        /// Covers the whole call. It is keyed, because headers and body may hold secrets.
        call_digest: B256,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        escrow: bool,
    },
    /// A transfer that an agent asks for. The digest covers wallet, network, payee, asset and amount.
    Send {
        digest: B256,
    },
    /// A transfer that the holder makes for themselves.
    Withdrawal {
        digest: B256,
    },
    /// The digests cover what the agent asked for, and not the route that was found.
    Swap {
        digest: B256,
    },
    Bridge {
        digest: B256,
    },
    /// A merchant has confirmed a sale with a token from this pass.
    Sale {
        sale: SaleRef,
        pass: PassId,
    },
    /// The holder's merchant pays some of a sale back.
    Refund {
        sale: SaleRef,
    },
    /// It left the wallet after the backup that this server was restored from, and only the chain knows of it.
    Unrecorded,
    /// It moves nothing out of the wallet but its fee, so it runs whatever the policy says.
    Remedy {
        remedy: Remedy,
        of: RequestId,
        output: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SaleRef {
    pub id: SaleId,
    pub merchant: MerchantId,
    /// The merchant's own word, unless the operator has verified it.
    pub merchant_name: String,
    pub is_verified: bool,
}

impl Purpose {
    /// Whether the holder is moving their own money, which no limit binds.
    pub fn is_withdrawal(&self) -> bool {
        matches!(self, Self::Withdrawal { .. } | Self::Refund { .. })
    }

    pub fn is_remedy(&self) -> bool {
        matches!(self, Self::Remedy { .. })
    }

    /// Whether the money stays in the wallet, as something else or on another network.
    pub fn is_own_move(&self) -> bool {
        matches!(self, Self::Swap { .. } | Self::Bridge { .. })
    }

    pub fn is_transfer(&self) -> bool {
        self.protocol() == Protocol::Send
    }

    pub fn protocol(&self) -> Protocol {
        match self {
            Self::X402 { escrow: true, .. } | Self::Remedy { .. } => Protocol::Escrow,
            Self::X402 { .. } | Self::Sale { .. } => Protocol::X402,
            Self::Swap { .. } => Protocol::Swap,
            Self::Bridge { .. } => Protocol::Bridge,
            Self::Send { .. } | Self::Withdrawal { .. } | Self::Unrecorded | Self::Refund { .. } => {
                Protocol::Send
            }
        }
    }

    pub fn url(&self) -> Option<&str> {
        if let Self::X402 { url, .. } = self { Some(url) } else { None }
    }

    pub fn site(&self) -> Option<&Site> {
        if let Self::X402 { site, .. } = self { Some(site) } else { None }
    }

    /// The sale that this pays or refunds.
    pub fn sale(&self) -> Option<&SaleRef> {
        if let Self::Sale { sale, .. } | Self::Refund { sale } = self { Some(sale) } else { None }
    }

    /// The merchant being paid.
    pub fn merchant(&self) -> Option<&SaleRef> {
        self.sale().filter(|_| !self.is_withdrawal())
    }

    pub fn pass(&self) -> Option<&PassId> {
        if let Self::Sale { pass, .. } = self { Some(pass) } else { None }
    }

    /// The site or the merchant, for people.
    pub fn payee_name(&self) -> Option<&str> {
        self.site().map(Site::as_str).or_else(|| Some(&self.merchant()?.merchant_name))
    }

    /// Equal for identical purchases, whatever key they were made under.
    pub fn fingerprint(&self) -> B256 {
        match self {
            Self::X402 { call_digest: digest, .. }
            | Self::Send { digest }
            | Self::Swap { digest }
            | Self::Bridge { digest }
            | Self::Withdrawal { digest } => *digest,
            Self::Sale { sale, .. } | Self::Refund { sale } => crate::sha256(sale.id.as_str()),
            Self::Remedy { output, .. } => crate::sha256(output),
            Self::Unrecorded => B256::ZERO,
        }
    }
}

/// One movement of one asset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transfer {
    pub wallet: WalletId,
    pub network: NetworkId,
    pub realm: Realm,
    pub payer: Address,
    /// For an escrow, the seller.
    pub payee: Address,
    pub amount: Amount,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escrow: Option<Box<EscrowTerms>>,
}

impl Transfer {
    /// Whether an approval of `approved` covers this: everything the same, and the price no higher.
    pub fn is_within(&self, approved: &Self) -> bool {
        self.amount.units <= approved.amount.units
            && *approved == Self { amount: self.amount.with_units(approved.amount.units), ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub transfer: Transfer,
    /// In the account currency. Without a price there is none, and the request is refused.
    pub value: Option<Micros>,
    /// For a transaction that the wallet sends itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Fee>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
}

impl Terms {
    pub fn new(transfer: Transfer, value: Option<Micros>, fee: Option<Fee>) -> Self {
        Self { transfer, value, fee, route: None }
    }

    /// The most that the request can cost, which is what counts against limits. The money counts once, however many legs it goes through.
    pub fn total(&self) -> Option<Micros> {
        if let Some(route) = &self.route {
            return Some(self.value?.saturating_add(if route.funds_payment {
                route.cost()
            } else {
                route.fees()
            }?));
        }
        Some(self.value?.saturating_add(self.fee.as_ref().map_or(Some(Micros::ZERO), |fee| fee.value)?))
    }
}
