//! Holders: signing up and in, their passkeys, and their wallets.

mod ceremonies;
mod passkeys;
mod sessions;
mod sign_up;
mod wallets;

pub(crate) use ceremonies::RelyingParty;
pub use ceremonies::{Answer, Prompt};
pub use passkeys::{Passkey, Proof};
use purser_domain::{ids::HolderId, money::Currency};
pub use sessions::Session;
pub use sign_up::NewHolder;
pub use wallets::Wallet;
pub(crate) use wallets::{Keyring, OpenWallet};

use crate::{Error, HolderHandle, Operator, Result, db::sql, gateway::Core};

#[derive(Clone, Debug)]
pub struct Holder {
    pub id: HolderId,
    pub currency: Currency,
}

impl Holder {
    pub(crate) async fn load(core: &Core, id: &HolderId) -> Result<Self> {
        let currency = sql!("SELECT currency FROM holders WHERE id = $1", id).optional(&core.db).await?;
        Ok(Self { id: id.clone(), currency: currency.ok_or(Error::NotFound("holder"))? })
    }
}

impl HolderHandle {
    pub async fn name(&self) -> Result<String> {
        sql!("SELECT name FROM holders WHERE id = $1", &self.holder.id).one(&self.core.db).await
    }
}

impl Operator {
    pub async fn newest_holder(&self) -> Result<Option<HolderHandle>> {
        let newest =
            sql!("SELECT id, currency FROM holders ORDER BY id DESC LIMIT 1").optional(&self.core.db).await?;
        Ok(newest.map(|(id, currency)| HolderHandle {
            core: self.core.clone(),
            holder: Holder { id, currency }.into(),
        }))
    }
}
