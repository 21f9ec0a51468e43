//! Wallets: account indexes of the holder's one phrase.

use std::sync::Arc;

use moka::sync::Cache;
use purser_chains::{Phrase, WalletKeys};
use purser_domain::{
    audit::Event,
    ids::{HolderId, WalletId},
    network::{Addresses, Network},
    sanitize,
};

use crate::{
    Error, HolderHandle, Result,
    db::{Db, sql},
    gateway::Core,
    ledger::Locked,
    networks::Owner,
};

const MAX_WALLETS: u32 = 20;

#[derive(Clone, Debug)]
pub struct Wallet {
    pub id: WalletId,
    pub name: String,
    pub addresses: Addresses,
}

impl Wallet {
    pub(crate) async fn all_of(db: &Db, holder: &HolderId) -> Result<Vec<Self>> {
        let rows =
            sql!("SELECT id, name, evm_address, solana_address, cardano_address FROM wallets WHERE holder_id = $1 ORDER BY account", holder)
                .all(db)
                .await?;
        Ok(rows
            .into_iter()
            .map(|(id, name, evm, solana, cardano)| Self {
                id,
                name,
                addresses: Addresses { evm, solana, cardano },
            })
            .collect())
    }

    /// What the wallet at that account index would be. `None` past the most that a holder can have.
    pub(crate) async fn unlisted(core: &Core, holder: &HolderId, account: usize) -> Result<Option<Self>> {
        let Some(account) = u32::try_from(account).ok().filter(|account| *account < MAX_WALLETS) else {
            return Ok(None);
        };
        let sealed_phrase: Vec<u8> =
            sql!("SELECT sealed_phrase FROM holders WHERE id = $1", holder).one(&core.db).await?;
        let addresses = derive(core, holder, &sealed_phrase, account.into())?.addresses()?;
        Ok(Some(Self { id: WalletId::new(core.now(), core.entropy.bytes()), name: String::new(), addresses }))
    }

    /// Adds wallets until the holder has `count`.
    pub(crate) async fn list_up_to(core: &Core, holder: &HolderId, count: usize) -> Result<()> {
        let mut lock = Locked::take(core, holder).await?;
        let listed: u64 =
            sql!("SELECT COUNT(*) FROM wallets WHERE holder_id = $1", holder).one(&mut lock.tx).await?;
        for number in listed + 1..=count as u64 {
            insert(core, &mut lock, &format!("Wallet {number}")).await?;
        }
        lock.commit().await
    }

    pub(crate) fn owner(&self, holder: &HolderId, network: &Network) -> Owner {
        Owner { holder: holder.clone(), wallet: self.id.clone(), address: self.addresses.on(network) }
    }
}

pub(crate) struct OpenWallet {
    holder: HolderId,
    id: WalletId,
    addresses: Addresses,
    pub keys: WalletKeys,
}

impl OpenWallet {
    pub fn owner(&self, network: &Network) -> Owner {
        Owner { holder: self.holder.clone(), wallet: self.id.clone(), address: self.addresses.on(network) }
    }
}

/// Deriving keys takes milliseconds, so those in use stay in memory.
pub(crate) struct Keyring(Cache<(HolderId, WalletId), Arc<OpenWallet>>);

impl Default for Keyring {
    fn default() -> Self {
        Self(Cache::new(1024))
    }
}

pub(super) fn seal_phrase(core: &Core, holder: &HolderId, phrase: &Phrase) -> Result<Vec<u8>> {
    core.vault.seal(&format!("phrase {holder}"), phrase.expose().as_bytes())
}

pub(super) fn unseal_phrase(core: &Core, holder: &HolderId, sealed: &[u8]) -> Result<Phrase> {
    let words = String::from_utf8(core.vault.unseal(&format!("phrase {holder}"), sealed)?);
    Ok(Phrase::new(words.map_err(|_| Error::internal("a phrase is not text"))?))
}

fn derive(core: &Core, holder: &HolderId, sealed_phrase: &[u8], account: i64) -> Result<WalletKeys> {
    Ok(WalletKeys::derive(
        &unseal_phrase(core, holder, sealed_phrase)?,
        account.try_into().map_err(Error::internal)?,
    )?)
}

pub(super) async fn insert(core: &Core, lock: &mut Locked, name: &str) -> Result<()> {
    let next = sql!(
        "SELECT sealed_phrase, (SELECT COUNT(*) FROM wallets WHERE holder_id = $1) FROM holders WHERE id = $1",
        &lock.holder.id
    );
    let (sealed_phrase, account): (Vec<u8>, i64) = next.one(&mut lock.tx).await?;
    if account >= MAX_WALLETS.into() {
        return Err(Error::Conflict("An account can have at most 20 wallets."));
    }
    let (id, Addresses { evm, solana, cardano }) = (
        WalletId::new(lock.now, core.entropy.bytes()),
        derive(core, &lock.holder.id, &sealed_phrase, account)?.addresses()?,
    );
    sql!(
        "INSERT INTO wallets (id, holder_id, account, name, evm_address, solana_address, cardano_address) VALUES ($1, $2, $3, $4, $5, $6, $7)",
        &id,
        &lock.holder.id,
        account,
        name, evm, solana, cardano
    )
    .execute(&mut lock.tx)
    .await?;
    lock.record(&Event::WalletAdded { wallet: &id })
}

impl Core {
    pub(crate) async fn open_wallet(&self, holder: &HolderId, wallet: &WalletId) -> Result<Arc<OpenWallet>> {
        let key = (holder.clone(), wallet.clone());
        if let Some(open) = self.keyring.0.get(&key) {
            return Ok(open);
        }
        let query = sql!(
            "SELECT h.sealed_phrase, w.account FROM wallets w JOIN holders h ON h.id = w.holder_id WHERE h.id = $1 AND w.id = $2",
            holder,
            wallet
        );
        let (sealed_phrase, account): (Vec<u8>, _) =
            query.optional(&self.db).await?.ok_or(Error::NotFound("wallet"))?;
        let open = || {
            let keys = derive(self, holder, &sealed_phrase, account)?;
            Ok(Arc::new(OpenWallet {
                holder: holder.clone(),
                id: wallet.clone(),
                addresses: keys.addresses()?,
                keys,
            }))
        };
        self.keyring.0.try_get_with(key, open).map_err(Arc::<Error>::unwrap_or_clone)
    }
}

impl HolderHandle {
    pub async fn wallets(&self) -> Result<Vec<Wallet>> {
        Wallet::all_of(&self.core.db, &self.holder.id).await
    }

    pub async fn wallet(&self, id: &WalletId) -> Result<Wallet> {
        self.wallets().await?.into_iter().find(|wallet| wallet.id == *id).ok_or(Error::NotFound("wallet"))
    }

    pub async fn add_wallet(&self, name: &str) -> Result<()> {
        let name = sanitize::name(name, 40).ok_or_else(|| Error::invalid("Give the wallet a name."))?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        insert(&self.core, &mut lock, &name).await?;
        lock.commit().await
    }
}
