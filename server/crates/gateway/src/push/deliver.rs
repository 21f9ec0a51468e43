//! The job that gives one message to one device's service.

use purser_domain::{
    ids::{DeviceId, HolderId},
    time::Timestamp,
};

use super::{Message, channel::Handover, devices, tickets::Ticket};
use crate::{
    Result,
    db::{Tx, sql},
    gateway::Core,
    jobs::{Next, Schedule, Task},
};

/// Makes a job for each of the holder's devices. Returns whether there is any.
pub(crate) async fn queue(
    tx: &mut Tx,
    holder: &HolderId,
    messages: &[Message],
    at: Timestamp,
) -> Result<bool> {
    if messages.is_empty() {
        return Ok(false);
    }
    let query = sql!(
        "SELECT id FROM devices WHERE holder_id = $1 AND sealed_channel IS NOT NULL AND is_dormant = 0",
        holder
    );
    let devices = query.all::<DeviceId>(&mut *tx).await?;
    queue_to(tx, holder, &devices, messages, at).await.map(|()| !devices.is_empty())
}

pub(super) async fn queue_to(
    tx: &mut Tx,
    holder: &HolderId,
    devices: &[DeviceId],
    messages: &[Message],
    at: Timestamp,
) -> Result<()> {
    let mut jobs = Schedule::default();
    for device in devices {
        for message in messages.iter().cloned() {
            jobs.add(
                &Task::Push { holder: holder.clone(), device: device.clone(), message, made_at: at },
                holder,
                at,
            )?;
        }
    }
    jobs.write(tx).await
}

pub(crate) async fn deliver(
    core: &Core,
    holder: &HolderId,
    device: &DeviceId,
    message: &Message,
    made_at: Timestamp,
) -> Result<Next> {
    let Some(channel) = devices::channel(core, holder, device).await? else { return Ok(Next::Done) };
    let Some(notification) = message.compose(core, holder, made_at).await? else { return Ok(Next::Done) };
    let ticket = Ticket { device: device.clone(), request: notification.declinable.clone() }.sign(core)?;
    // Taken first, since the device may answer before its service does.
    let sent_at = core.now();
    let (problem, next) = match channel.hand_over(core, &notification, &ticket).await {
        Handover::Taken => {
            let note = sql!(
                "UPDATE devices SET sent_at = $2, problem = NULL WHERE id = $1 AND sealed_channel IS NOT NULL",
                device,
                sent_at
            );
            return core.db.write(note).await.map(|_| Next::Done);
        }
        Handover::Gone => {
            return devices::forget_address(core, device, &channel, "Its subscription has ended.")
                .await
                .map(|()| Next::Done);
        }
        Handover::Refused(problem) => (problem, Next::Done),
        Handover::Later(problem, wait) if wait >= notification.lifetime => (problem, Next::Done),
        Handover::Later(problem, wait) => (problem, Next::Retry(wait)),
    };
    tracing::warn!(%device, "a push service {problem}");
    let problem = format!("Its service {problem}.");
    core.db
        .write(sql!(
            "UPDATE devices SET problem = $2 WHERE id = $1 AND sealed_channel IS NOT NULL",
            device,
            problem
        ))
        .await
        .map(|_| next)
}
