//! The browsers that a holder gets pushes on.

use purser_domain::{
    audit::Event,
    ids::{DeviceId, HolderId},
    sanitize,
    time::Timestamp,
};
use web_push::SubscriptionInfo;

use crate::{
    Error, HolderHandle, Result,
    db::{Tx, sql},
    gateway::Core,
    ledger::Locked,
    secrets::hash_token,
};

const MAX_DEVICES: usize = 20;
const MAX_SUBSCRIPTION_BYTES: usize = 4096;

#[derive(Clone, Debug)]
pub struct Device {
    pub id: DeviceId,
    pub name: String,
    pub created_at: Timestamp,
}

pub(crate) async fn device_ids(tx: &mut Tx, holder: &HolderId) -> Result<Vec<DeviceId>> {
    sql!("SELECT id FROM devices WHERE holder_id = $1", holder).all(tx).await
}

fn context(holder: &HolderId) -> String {
    format!("push subscription {holder}")
}

pub(super) async fn subscription(
    core: &Core,
    holder: &HolderId,
    device: &DeviceId,
) -> Result<Option<SubscriptionInfo>> {
    let query =
        sql!("SELECT sealed_subscription FROM devices WHERE holder_id = $1 AND id = $2", holder, device);
    let unseal =
        |sealed: Vec<u8>| Ok(serde_json::from_slice(&core.vault.unseal(&context(holder), &sealed)?)?);
    query.optional(&core.db).await?.map(unseal).transpose()
}

pub(super) async fn remove(core: &Core, holder: &HolderId, device: &DeviceId) -> Result<()> {
    let mut lock = Locked::take(core, holder).await?;
    if sql!("DELETE FROM devices WHERE holder_id = $1 AND id = $2", holder, device)
        .execute(&mut lock.tx)
        .await?
        > 0
    {
        lock.record(&Event::DeviceRemoved { device })?;
    }
    lock.commit().await
}

pub(crate) async fn remove_all_devices(lock: &mut Locked) -> Result<()> {
    let removed = sql!("DELETE FROM devices WHERE holder_id = $1 RETURNING id", &lock.holder.id)
        .all(&mut lock.tx)
        .await?;
    removed.iter().try_for_each(|device| lock.record(&Event::DeviceRemoved { device }))
}

impl HolderHandle {
    /// The `applicationServerKey` that a browser subscribes with.
    pub fn push_key(&self) -> Vec<u8> {
        self.core.vapid.public_key()
    }

    pub async fn devices(&self) -> Result<Vec<Device>> {
        let rows = sql!(
            "SELECT id, name, created_at FROM devices WHERE holder_id = $1 ORDER BY id",
            &self.holder.id
        )
        .all(&self.core.db)
        .await?;
        Ok(rows.into_iter().map(|(id, name, created_at)| Device { id, name, created_at }).collect())
    }

    /// Takes the JSON of a browser's `PushSubscription`. Adding the same one again only updates it.
    pub async fn add_device(&self, subscription_json: &str, name: &str) -> Result<()> {
        let (core, holder) = (&self.core, &self.holder.id);
        let subscription = Some(subscription_json)
            .filter(|json| json.len() <= MAX_SUBSCRIPTION_BYTES)
            .and_then(|json| serde_json::from_str::<SubscriptionInfo>(json).ok())
            .filter(|subscription| core.vapid.message(subscription, b"{}", 1).is_some())
            .ok_or_else(|| Error::invalid("This browser gave a push subscription that cannot be used."))?;
        let sealed = core.vault.seal(&context(holder), &serde_json::to_vec(&subscription)?)?;

        let mut lock = Locked::take(core, holder).await?;
        let fresh = DeviceId::new(lock.now, core.entropy.bytes());
        let device: DeviceId = sql!(
            "INSERT INTO devices (id, holder_id, endpoint_hash, sealed_subscription, name, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (holder_id, endpoint_hash) DO UPDATE SET sealed_subscription = excluded.sealed_subscription RETURNING id",
            &fresh, holder, hash_token(&subscription.endpoint), sealed, sanitize::line(name, 60), lock.now
        ).one(&mut lock.tx).await?;
        if device_ids(&mut lock.tx, holder).await?.len() > MAX_DEVICES {
            return Err(Error::Conflict("At most 20 devices can get notifications. Remove one first."));
        }
        if device == fresh {
            lock.record(&Event::DeviceAdded { device: &device })?;
        }
        lock.commit().await
    }

    pub async fn remove_device(&self, device: &DeviceId) -> Result<()> {
        remove(&self.core, &self.holder.id, device).await
    }
}
