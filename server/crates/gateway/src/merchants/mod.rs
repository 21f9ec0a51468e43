//! Merchants: seller accounts, each on one network, with their keys, terminals and webhook.

mod keys;
mod manage;
pub(crate) mod terminals;
pub(crate) mod webhooks;

use std::sync::Arc;

use http::StatusCode;
pub use keys::{Scope, SecretKey};
pub use manage::{NewMerchant, OwnedMerchant};
use purser_domain::{
    address::Address,
    ids::{HolderId, MerchantId, PassId, SaleId},
    network::{Asset, Network, NetworkId, Realm},
    terms::{Purpose, SaleRef},
};
pub use terminals::Terminal;
pub use webhooks::{Delivery, Try};

use crate::{
    Error, Result, Settings,
    db::{Conn, Sql, sql},
    gateway::Core,
};

#[derive(Clone, Debug)]
pub struct Merchant {
    pub id: MerchantId,
    pub owner: HolderId,
    pub name: String,
    pub network: NetworkId,
    pub realm: Realm,
    pub payout: Address,
    pub is_verified: bool,
    pub has_webhook: bool,
}

/// One merchant, as it stood when this call was authenticated. It can take payments, and cannot move its owner's money.
#[derive(Clone)]
pub struct MerchantHandle {
    pub(crate) core: Arc<Core>,
    pub(crate) merchant: Arc<Merchant>,
}

macro_rules! query {
    ($rest:literal) => {
        concat!(
            "SELECT id, holder_id, name, network, realm, payout, is_verified, sealed_webhook FROM merchants ",
            $rest
        )
    };
}
use query;

async fn select<'a>(query: Sql, conn: impl Into<Conn<'a>>) -> Result<Vec<Merchant>> {
    let merchant = |(id, owner, name, network, realm, payout, is_verified, webhook): (
        _,
        _,
        _,
        _,
        _,
        _,
        _,
        Option<Vec<u8>>,
    )| Merchant {
        id,
        owner,
        name,
        network,
        realm,
        payout,
        is_verified,
        has_webhook: webhook.is_some(),
    };
    Ok(query.all(conn).await?.into_iter().map(merchant).collect())
}

impl Merchant {
    pub(crate) async fn find<'a>(conn: impl Into<Conn<'a>>, id: MerchantId) -> Result<Option<Self>> {
        Ok(select(sql!(query!("WHERE id = $1"), id), conn).await?.pop())
    }

    /// Taken after any holder's lock. The caller locks several in the order of their ids.
    pub(crate) async fn lock(tx: &mut crate::db::Tx, id: MerchantId) -> Result<Self> {
        let text = if tx.is_postgres() {
            query!("WHERE id = $1 FOR NO KEY UPDATE")
        } else {
            query!("WHERE id = $1")
        };
        select(sql!(text, id), tx).await?.pop().ok_or(Error::NotFound("merchant"))
    }

    /// Real money is only for merchants that the operator has verified.
    pub fn may_trade(&self) -> bool {
        self.realm == Realm::Test || self.is_verified
    }

    pub(crate) fn check_may_trade(&self) -> Result<()> {
        let message = "This merchant is on a main network, and this server's operator has not verified it.";
        self.may_trade()
            .then_some(())
            .ok_or_else(|| Error::coded(StatusCode::FORBIDDEN, "merchant_unverified", message))
    }

    pub fn network<'s>(&self, settings: &'s Settings) -> Result<&'s Network> {
        let is_off = || {
            Error::Unavailable(format!(
                "{} is no longer turned on for this server.",
                settings.networks.name_of(&self.network)
            ))
        };
        settings.networks.get(&self.network).ok_or_else(is_off)
    }

    pub fn usdc<'s>(&self, settings: &'s Settings) -> Result<&'s Asset> {
        self.network(settings)?.asset("USDC").ok_or(Error::NotFound("asset"))
    }

    pub(crate) fn reference(&self, id: SaleId) -> SaleRef {
        SaleRef { id, merchant: self.id, merchant_name: self.name.clone(), is_verified: self.is_verified }
    }

    pub(crate) fn sale_purpose(&self, sale: SaleId, pass: PassId) -> Purpose {
        Purpose::Sale { sale: self.reference(sale), pass }
    }
}

impl MerchantHandle {
    pub fn merchant(&self) -> &Merchant {
        &self.merchant
    }
}
