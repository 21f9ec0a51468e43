//! Holders: signing up and in, their passkeys, and their wallets.

mod backup;
mod ceremonies;
mod controls;
mod passkeys;
mod sessions;
mod sign_up;
mod wallets;

pub use backup::ASKED_WORDS;
pub(crate) use ceremonies::RelyingParty;
pub use ceremonies::{Answer, Prompt};
pub use passkeys::{Passkey, Proof};
use std::sync::Arc;

use purser_domain::{ids::HolderId, money::Currency, policy::Controls, time::Timestamp};
pub use sessions::Session;
pub use sign_up::NewHolder;
pub use wallets::Wallet;
pub(crate) use wallets::{Keyring, OpenWallet};

use crate::{Error, HolderHandle, Operator, Result, db::sql, gateway::Core};

#[derive(Clone, Debug)]
pub struct Holder {
    pub id: HolderId,
    pub currency: Currency,
    pub controls: Controls,
    pub(crate) leases_until: Timestamp,
}

/// A holder's `id, currency, controls, leases_until`.
pub(crate) type HolderRow = (HolderId, Currency, String, Timestamp);

impl From<HolderRow> for Holder {
    fn from((id, currency, controls, leases_until): HolderRow) -> Self {
        let controls = serde_json::from_str(&controls).unwrap_or_else(|error| {
            tracing::error!(holder = %id, %error, "unreadable controls are taken as frozen");
            Controls::SHUT
        });
        Self { id, currency, controls, leases_until }
    }
}

impl Holder {
    pub(crate) async fn load(core: &Core, id: &HolderId) -> Result<Self> {
        let row: Option<HolderRow> =
            sql!("SELECT id, currency, controls, leases_until FROM holders WHERE id = $1", id)
                .optional(&core.db)
                .await?;
        row.map(Self::from).ok_or(Error::NotFound("holder"))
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

impl Operator {
    pub async fn newest_holder(&self) -> Result<Option<HolderHandle>> {
        let newest: Option<HolderRow> =
            sql!("SELECT id, currency, controls, leases_until FROM holders ORDER BY id DESC LIMIT 1")
                .optional(&self.core.db)
                .await?;
        Ok(newest.map(|row| Holder::from(row).handle(&self.core)))
    }
}
