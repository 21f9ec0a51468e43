//! Holders: signing up and in, their passkeys, and their wallets.

mod backup;
mod ceremonies;
mod controls;
mod custody;
mod links;
mod openid;
mod passkeys;
mod recovery;
mod sessions;
mod sign_up;
mod wallets;

use std::sync::Arc;

pub use backup::ASKED_WORDS;
pub(crate) use ceremonies::RelyingParty;
pub use ceremonies::{Answer, Prompt};
pub(crate) use controls::store_controls;
pub(crate) use links::Link;
pub(crate) use openid::Provider;
pub use openid::{Arrival, Callback, Departure, ProviderSettings};
pub use passkeys::{Passkey, Proof};
use purser_domain::{
    ids::{HolderId, RequestId},
    money::Currency,
    policy::Controls,
    time::Timestamp,
};
pub(crate) use sessions::presented;
pub use sessions::{Session, SignedIn};
pub use sign_up::NewHolder;
pub use wallets::Wallet;
pub(crate) use wallets::{Keyring, OpenWallet};

use crate::{
    Error, HolderHandle, Operator, Result,
    db::{Sql, sql},
    gateway::Core,
};

const NOT_ADMITTED: Error = Error::Denied(
    "This account is restricted, or its address is no longer on this server's list. Only its operator can put it back.",
);

#[derive(Clone, Debug)]
pub struct Holder {
    pub id: HolderId,
    pub currency: Currency,
    pub controls: Controls,
    pub email: Option<String>,
    pub(crate) leases_until: Timestamp,
}

/// A holder's `id, currency, controls, leases_until, email`.
pub(crate) type HolderRow = (HolderId, Currency, String, Timestamp, Option<String>);

macro_rules! query {
    ($rest:literal) => {
        concat!("SELECT id, currency, controls, leases_until, email FROM holders ", $rest)
    };
}

impl From<HolderRow> for Holder {
    fn from((id, currency, controls, leases_until, email): HolderRow) -> Self {
        let controls = serde_json::from_str(&controls).unwrap_or_else(|error| {
            tracing::error!(holder = %id, %error, "unreadable controls are taken as frozen");
            Controls::SHUT
        });
        Self { id, currency, controls, leases_until, email }
    }
}

impl Holder {
    async fn select(core: &Core, query: Sql) -> Result<Vec<Self>> {
        Ok(query.all::<HolderRow>(&core.db).await?.into_iter().map(Self::from).collect())
    }

    pub(crate) async fn load(core: &Core, id: &HolderId) -> Result<Self> {
        Self::select(core, sql!(query!("WHERE id = $1"), id)).await?.pop().ok_or(Error::NotFound("holder"))
    }

    pub(crate) async fn being_restored(core: &Core) -> Result<Vec<Self>> {
        Self::select(core, sql!(query!("WHERE controls LIKE '%restored%'"))).await
    }

    fn handle(self, core: &Arc<Core>) -> HolderHandle {
        HolderHandle { core: core.clone(), holder: self.into() }
    }
}

impl HolderHandle {
    pub async fn name(&self) -> Result<String> {
        sql!("SELECT name FROM holders WHERE id = $1", &self.holder.id).one(&self.core.db).await
    }
}

/// What the operator is shown of a holder.
pub struct Listing {
    pub id: HolderId,
    pub name: String,
    pub email: Option<String>,
    pub created_at: Timestamp,
}

impl Operator {
    pub async fn holders(&self) -> Result<Vec<Listing>> {
        let rows =
            sql!("SELECT id, name, email, created_at FROM holders ORDER BY id").all(&self.core.db).await?;
        Ok(rows
            .into_iter()
            .map(|(id, name, email, created_at)| Listing { id, name, email, created_at })
            .collect())
    }

    pub async fn holder(&self, id: &HolderId) -> Result<HolderHandle> {
        Ok(Holder::load(&self.core, id).await?.handle(&self.core))
    }

    pub async fn holder_of(&self, request: &RequestId) -> Result<HolderHandle> {
        let holder =
            sql!("SELECT holder_id FROM requests WHERE id = $1", request).optional(&self.core.db).await?;
        self.holder(&holder.ok_or(Error::NotFound("request"))?).await
    }

    pub async fn newest_holder(&self) -> Result<Option<HolderHandle>> {
        let newest = Holder::select(&self.core, sql!(query!("ORDER BY id DESC LIMIT 1"))).await?.pop();
        Ok(newest.map(|holder| holder.handle(&self.core)))
    }
}
