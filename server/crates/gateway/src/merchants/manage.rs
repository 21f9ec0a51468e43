//! A holder opens a merchant and sets where it is paid; the operator verifies it.

use std::ops::Deref;

use purser_domain::{
    address::Address,
    audit::{Event, MerchantChange},
    ids::MerchantId,
    intent::{Evidence, Intent},
    network::{Network, NetworkId, Realm},
    sanitize,
};

use super::{Merchant, MerchantHandle, query, select, terminals};
use crate::{
    Error, HolderHandle, Operator, Result, db::sql, holders::Proof, ledger::Locked, transfers::recipient,
};

/// Each has a gas budget of its own.
const MAX_MERCHANTS: usize = 10;

pub struct NewMerchant<'a> {
    pub name: &'a str,
    pub network: &'a NetworkId,
    /// As it was typed.
    pub payout: &'a str,
}

/// A merchant, in its owner's hands.
pub struct OwnedMerchant {
    pub owner: HolderHandle,
    handle: MerchantHandle,
}

impl Deref for OwnedMerchant {
    type Target = MerchantHandle;

    fn deref(&self) -> &MerchantHandle {
        &self.handle
    }
}

impl HolderHandle {
    pub async fn merchants(&self) -> Result<Vec<Merchant>> {
        select(sql!(query!("WHERE holder_id = $1 ORDER BY created_at, id"), &self.holder.id), &self.core.db)
            .await
    }

    pub async fn merchant(&self, id: MerchantId) -> Result<OwnedMerchant> {
        let merchant =
            Merchant::find(&self.core.db, id).await?.filter(|merchant| merchant.owner == self.holder.id);
        let handle = MerchantHandle {
            core: self.core.clone(),
            merchant: merchant.ok_or(Error::NotFound("merchant"))?.into(),
        };
        Ok(OwnedMerchant { owner: self.clone(), handle })
    }

    async fn check_may_receive(&self, network: &Network, payout: Address) -> Result<()> {
        let is_own = self.wallets().await?.iter().any(|wallet| wallet.addresses.evm == payout);
        if is_own && network.realm == Realm::Main && !self.is_backed_up().await? {
            return Err(Error::Conflict(
                "Back up your recovery phrase in Settings before a wallet takes real money.",
            ));
        }
        Ok(())
    }

    /// It comes with one terminal, which has no cap.
    pub async fn open_merchant(&self, new: NewMerchant<'_>, proof: Proof) -> Result<MerchantId> {
        let name = sanitize::name(new.name, 60)
            .ok_or_else(|| Error::invalid("Give the merchant the name that buyers will see."))?;
        let network: &Network = self
            .settings()
            .networks
            .get(new.network)
            .filter(|network| network.family.is_evm())
            .ok_or(Error::NotFound("EVM network"))?;
        let payout = recipient(new.payout, network)?;
        self.check_may_receive(network, payout).await?;
        let change = MerchantChange::Open { name: &name, network: &network.id, payout };
        let evidence = self.prove(&Intent::Merchant { merchant: None, change: &change }, proof).await?;

        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        if select(sql!(query!("WHERE holder_id = $1"), &self.holder.id), &mut lock.tx).await?.len()
            >= MAX_MERCHANTS
        {
            return Err(Error::Conflict("An account can have at most 10 merchants."));
        }
        let id = MerchantId::new(self.core.entropy.bytes());
        sql!(
            "INSERT INTO merchants (id, holder_id, name, network, realm, payout, is_verified, created_at) VALUES ($1, $2, $3, $4, $5, $6, 0, $7)",
            id, &self.holder.id, name.as_str(), &network.id, network.realm, payout, lock.now
        ).execute(&mut lock.tx).await?;
        terminals::insert(&self.core, &mut lock.tx, id, "Online / AI agents", None).await?;
        lock.record(&Event::MerchantChanged { merchant: id, change: &change, evidence: Some(&evidence) })?;
        lock.commit().await.map(|()| id)
    }
}

impl OwnedMerchant {
    pub(super) async fn prove(&self, change: &MerchantChange<'_>, proof: Proof) -> Result<Evidence> {
        self.owner.prove(&Intent::Merchant { merchant: Some(self.merchant.id), change }, proof).await
    }

    /// The owner's lock and then the merchant's, with the change in the owner's audit trail.
    pub(super) async fn begin(
        &self,
        change: &MerchantChange<'_>,
        evidence: Option<&Evidence>,
    ) -> Result<Locked> {
        let mut lock = Locked::take(&self.core, &self.merchant.owner).await?;
        Merchant::lock(&mut lock.tx, self.merchant.id).await?;
        lock.record(&Event::MerchantChanged { merchant: self.merchant.id, change, evidence })?;
        Ok(lock)
    }

    /// Payments already confirmed still go to the old address.
    pub async fn set_payout(&self, typed: &str, proof: Proof) -> Result<()> {
        let payout: Address = recipient(typed, self.merchant.network(self.settings())?)?;
        self.owner.check_may_receive(self.merchant.network(self.settings())?, payout).await?;
        let change = MerchantChange::Payout(payout);
        let mut lock = self.begin(&change, Some(&self.prove(&change, proof).await?)).await?;
        sql!("UPDATE merchants SET payout = $2 WHERE id = $1", self.merchant.id, payout)
            .execute(&mut lock.tx)
            .await?;
        lock.commit().await
    }
}

impl Operator {
    pub async fn merchant(&self, id: MerchantId) -> Result<OwnedMerchant> {
        let merchant = Merchant::find(&self.core.db, id).await?.ok_or(Error::NotFound("merchant"))?;
        self.holder(&merchant.owner).await?.merchant(id).await
    }

    pub async fn merchants(&self) -> Result<Vec<Merchant>> {
        select(sql!(query!("ORDER BY created_at, id")), &self.core.db).await
    }

    pub async fn verify_merchant(&self, id: MerchantId, is_verified: bool) -> Result<Merchant> {
        let owned = self.merchant(id).await?;
        let mut lock = owned.begin(&MerchantChange::Verified(is_verified), None).await?;
        sql!("UPDATE merchants SET is_verified = $2 WHERE id = $1", id, is_verified)
            .execute(&mut lock.tx)
            .await?;
        lock.commit().await.map(|()| Merchant { is_verified, ..owned.merchant().clone() })
    }
}
