//! Where a holder gets pushes, and how each place is doing.

use http::HeaderMap;
use purser_domain::{
    B256,
    audit::Event,
    ids::{DeviceId, HolderId, RequestId, SessionId},
    sanitize,
    time::{DAY, Timestamp},
};
use web_push::SubscriptionInfo;

use super::{Kind, Message, announce, channel::Channel, deliver::queue_to};
use crate::{
    Caller, Error, HolderHandle, Result,
    db::{Json, Sql, sql},
    gateway::Core,
    holders::{self, Link},
    ledger::Locked,
    wakeups,
};

const MAX_DEVICES: u64 = 20;
const MAX_SUBSCRIPTION_BYTES: usize = 4096;
/// Says which device a browser is. It grants nothing.
const COOKIE: &str = "device";

#[derive(Clone, Debug)]
pub struct Device {
    pub id: DeviceId,
    pub kind: Kind,
    pub name: String,
    pub created_at: Timestamp,
    /// When its service last took a push.
    pub sent_at: Option<Timestamp>,
    /// When it, or its holder, last said that one had arrived.
    pub received_at: Option<Timestamp>,
    pub problem: Option<String>,
    /// It gets nothing until it subscribes again.
    pub is_gone: bool,
}

fn context(holder: &HolderId) -> String {
    format!("push subscription {holder}")
}

fn address_hash(core: &Core, channel: &Channel) -> B256 {
    core.vault.digest("push address", channel.address().as_bytes())
}

pub(super) async fn channel(core: &Core, holder: &HolderId, device: &DeviceId) -> Result<Option<Channel>> {
    let query = sql!(
        "SELECT sealed_channel FROM devices WHERE holder_id = $1 AND id = $2 AND sealed_channel IS NOT NULL AND is_dormant = 0",
        holder,
        device
    );
    let unseal = |sealed: Vec<u8>| core.vault.unseal_json(&context(holder), &sealed);
    query.optional(&core.db).await?.map(unseal).transpose()
}

/// Whether the request's holder has a device whose latest push did not fail.
pub(crate) async fn is_reachable(core: &Core, request: &RequestId) -> Result<bool> {
    let query = sql!(
        "SELECT d.id FROM devices d JOIN requests r ON r.holder_id = d.holder_id WHERE r.id = $1 AND d.problem IS NULL LIMIT 1",
        request
    );
    Ok(query.optional::<DeviceId>(&core.db).await?.is_some())
}

/// Adding the same address again only updates it. Either way a test is sent.
pub(super) async fn add(core: &Core, lock: &mut Locked, channel: &Channel, name: &str) -> Result<DeviceId> {
    let (holder, fresh) = (lock.holder.id.clone(), DeviceId::new(lock.now, core.entropy.bytes()));
    let device: DeviceId = sql!(
        "INSERT INTO devices (id, holder_id, kind, address_hash, sealed_channel, name, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
         ON CONFLICT (holder_id, address_hash) DO UPDATE SET sealed_channel = excluded.sealed_channel, problem = NULL, is_dormant = 0 RETURNING id",
        &fresh, &holder, serde_json::to_string(&channel.kind())?, address_hash(core, channel),
        core.vault.seal_json(&context(&holder), channel)?, sanitize::line(name, 60), lock.now
    ).one(&mut lock.tx).await?;
    if sql!("SELECT COUNT(*) FROM devices WHERE holder_id = $1", &holder).one::<u64>(&mut lock.tx).await?
        > MAX_DEVICES
    {
        return Err(Error::Conflict("At most 20 devices can get notifications. Remove one first."));
    }
    let mut messages = vec![Message::Test];
    if device == fresh {
        lock.record(&Event::DeviceAdded { device: &device })?;
        messages.extend(announce::unheard(&mut lock.tx, &holder).await?);
    }
    queue_to(&mut lock.tx, &holder, std::slice::from_ref(&device), &messages, lock.now).await.map(|()| device)
}

/// For a change that queued a push.
pub(super) async fn commit(core: &Core, lock: Locked) -> Result<()> {
    lock.commit().await.inspect(|()| core.wakeups.ring(wakeups::JOBS))
}

/// Gives a device its current address. One that its holder has removed stays removed.
pub(super) async fn renew(
    core: &Core,
    holder: &HolderId,
    device: &DeviceId,
    current: &Channel,
) -> Result<()> {
    if channel(core, holder, device).await?.is_some_and(|stored| stored.address() == current.address()) {
        return Ok(());
    }
    let (mut lock, address) = (Locked::take(core, holder).await?, address_hash(core, current));
    let twins = sql!(
        "DELETE FROM devices WHERE holder_id = $1 AND address_hash = $2 AND id <> $3 RETURNING id",
        holder,
        address,
        device
    );
    remove(&mut lock, twins).await?;
    let update = sql!(
        "UPDATE devices SET address_hash = $3, sealed_channel = $4, problem = NULL, is_dormant = 0 WHERE holder_id = $1 AND id = $2 AND kind = $5",
        holder,
        device,
        address,
        core.vault.seal_json(&context(holder), current)?,
        serde_json::to_string(&current.kind())?
    );
    if update.execute(&mut lock.tx).await? == 0 {
        return Err(Error::NotFound("device"));
    }
    lock.record(&Event::DeviceAdded { device })?;
    lock.commit().await
}

/// Does nothing if the device has subscribed again since `dead` was read.
pub(super) async fn forget_address(core: &Core, device: &DeviceId, dead: &Channel, why: &str) -> Result<()> {
    let forget = sql!(
        "UPDATE devices SET address_hash = NULL, sealed_channel = NULL, problem = $3 WHERE id = $1 AND address_hash = $2",
        device,
        address_hash(core, dead),
        why
    );
    core.db.write(forget).await.map(drop)
}

pub(super) async fn note_arrival(core: &Core, holder: &HolderId, device: &DeviceId) -> Result<()> {
    core.db
        .write(sql!(
            "UPDATE devices SET received_at = $3 WHERE holder_id = $1 AND id = $2",
            holder,
            device,
            core.now()
        ))
        .await
        .map(drop)
}

/// Runs a statement that deletes devices and returns their ids.
async fn remove(lock: &mut Locked, delete: Sql) -> Result<()> {
    let removed = delete.all(&mut lock.tx).await?;
    removed.iter().try_for_each(|device| lock.record(&Event::DeviceRemoved { device }))
}

pub(crate) async fn remove_all_devices(lock: &mut Locked) -> Result<()> {
    Link::Pairing(lock.holder.id.clone()).withdraw(&mut lock.tx).await?;
    remove(lock, sql!("DELETE FROM devices WHERE holder_id = $1 RETURNING id", &lock.holder.id)).await
}

pub(crate) async fn remove_devices_of(lock: &mut Locked, session: &SessionId) -> Result<()> {
    let delete = sql!(
        "DELETE FROM devices WHERE holder_id = $1 AND session_id = $2 RETURNING id",
        &lock.holder.id,
        session
    );
    remove(lock, delete).await
}

/// A browser that signs in again takes its device along to the new session.
pub(crate) async fn carry_device_over(
    core: &Core,
    lock: &mut Locked,
    headers: &HeaderMap,
    session: &SessionId,
) -> Result<()> {
    let Some(device) = core.settings.public_url.read_cookie(COOKIE, headers) else { return Ok(()) };
    let carry = sql!(
        "UPDATE devices SET session_id = $3 WHERE holder_id = $1 AND id = $2 AND session_id IS NOT NULL",
        &lock.holder.id,
        device,
        session
    );
    carry.execute(&mut lock.tx).await.map(drop)
}

impl HolderHandle {
    /// The `applicationServerKey` that a browser subscribes with.
    pub fn push_key(&self) -> Vec<u8> {
        self.core.vapid.public_key()
    }

    pub async fn devices(&self) -> Result<Vec<Device>> {
        let query = sql!(
            "SELECT id, kind, name, created_at, sent_at, received_at, problem, address_hash FROM devices WHERE holder_id = $1 ORDER BY id",
            &self.holder.id
        );
        let device = |(id, Json(kind), name, created_at, sent_at, received_at, problem, address): (
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            Option<B256>,
        )| {
            Device { id, kind, name, created_at, sent_at, received_at, problem, is_gone: address.is_none() }
        };
        Ok(query.all(&self.core.db).await?.into_iter().map(device).collect())
    }

    /// The device that the calling browser subscribed as, unless it has been removed.
    pub async fn this_device(&self, headers: &HeaderMap) -> Result<Option<Device>> {
        let Some(id) = self.settings().public_url.read_cookie(COOKIE, headers) else { return Ok(None) };
        Ok(self.devices().await?.into_iter().find(|device| device.id.as_str() == id))
    }

    fn browser_channel(&self, subscription_json: &str) -> Result<Channel> {
        Some(subscription_json)
            .filter(|json| json.len() <= MAX_SUBSCRIPTION_BYTES)
            .and_then(|json| serde_json::from_str::<SubscriptionInfo>(json).ok())
            .filter(|subscription| self.core.vapid.can_reach(subscription))
            .map(Channel::Browser)
            .ok_or_else(|| Error::invalid("This browser gave a push subscription that cannot be used."))
    }

    /// Takes the JSON of a browser's `PushSubscription`, and returns the cookie that the browser should keep.
    pub async fn add_device(&self, subscription_json: &str, caller: &Caller) -> Result<String> {
        let (core, channel) = (&self.core, self.browser_channel(subscription_json)?);
        if let Some(known) = self.this_device(&caller.headers).await? {
            renew(core, &self.holder.id, &known.id, &channel).await?;
        }
        let mut lock = Locked::take(core, &self.holder.id).await?;
        let device = add(core, &mut lock, &channel, &caller.browser()).await?;
        let bind = sql!(
            "UPDATE devices SET session_id = (SELECT id FROM sessions WHERE token_hash = $2) WHERE id = $1 RETURNING session_id",
            &device,
            holders::presented(core, &caller.headers)
        );
        bind.one::<Option<SessionId>>(&mut lock.tx).await?.ok_or(Error::Denied("This session has ended."))?;
        commit(core, lock).await?;
        // Browsers keep no cookie for longer.
        Ok(self.settings().public_url.set_cookie(COOKIE, device.as_str(), DAY * 400))
    }

    /// A browser tells what it has each time the app is opened. With nothing, it may no longer notify.
    pub async fn resubscribe(&self, device: &DeviceId, subscription_json: Option<&str>) -> Result<()> {
        let (core, holder) = (&self.core, &self.holder.id);
        match (subscription_json, channel(core, holder, device).await?) {
            (Some(json), _) => renew(core, holder, device, &self.browser_channel(json)?).await,
            (None, Some(old)) => {
                forget_address(core, device, &old, "Its browser no longer allows notifications.").await
            }
            (None, None) => Ok(()),
        }
    }

    pub async fn send_test(&self, device: &DeviceId) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let wake = sql!(
            "UPDATE devices SET is_dormant = 0 WHERE holder_id = $1 AND id = $2 AND sealed_channel IS NOT NULL",
            &self.holder.id,
            device
        );
        if wake.execute(&mut lock.tx).await? == 0 {
            return Err(Error::NotFound("device"));
        }
        queue_to(&mut lock.tx, &self.holder.id, std::slice::from_ref(device), &[Message::Test], lock.now)
            .await?;
        commit(&self.core, lock).await
    }

    /// For a device that cannot say so itself.
    pub async fn confirm_arrival(&self, device: &DeviceId) -> Result<()> {
        note_arrival(&self.core, &self.holder.id, device).await
    }

    pub async fn remove_device(&self, device: &DeviceId) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let delete = sql!(
            "DELETE FROM devices WHERE holder_id = $1 AND id = $2 RETURNING id",
            &self.holder.id,
            device
        );
        remove(&mut lock, delete).await?;
        lock.commit().await
    }
}
