//! What a device can do with a push and no session: say that it arrived, and decline the request that it names.

use purser_domain::ids::{DeviceId, HolderId, RequestId};
use serde::{Deserialize, Serialize};

use super::{Message, devices, queue};
use crate::{
    Error, Result, Visitor,
    db::sql,
    gateway::Core,
    ledger::{Change, Locked, requests},
};

const SPENT: Error = Error::Denied("This device no longer gets notifications from here.");

/// Sealed rather than stored, so that sending a push writes nothing first.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub device: DeviceId,
    pub request: Option<RequestId>,
}

/// It works for as long as its device is listed.
pub(super) async fn open(core: &Core, context: &str, sealed: &str) -> Result<(HolderId, Ticket)> {
    let ticket: Ticket = core.vault.unseal_text(context, sealed).ok_or(SPENT)?;
    let holder = sql!("SELECT holder_id FROM devices WHERE id = $1 AND is_dormant = 0", &ticket.device)
        .optional(&core.db)
        .await?;
    Ok((holder.ok_or(SPENT)?, ticket))
}

impl Ticket {
    const CONTEXT: &str = "push ticket";

    pub fn sign(&self, core: &Core) -> Result<String> {
        core.vault.seal_text(Self::CONTEXT, self)
    }
}

impl Visitor {
    pub async fn push_arrived(&self, ticket: &str) -> Result<()> {
        let (holder, ticket) = open(&self.core, Ticket::CONTEXT, ticket).await?;
        devices::note_arrival(&self.core, &holder, &ticket.device).await
    }

    pub async fn decline_from_push(&self, ticket: &str) -> Result<()> {
        let (core, (holder, ticket)) = (&self.core, open(&self.core, Ticket::CONTEXT, ticket).await?);
        let id = ticket.request.ok_or_else(|| Error::invalid("This notification names no request."))?;
        let declined = core.change(&holder, &id, Change::Decline(None)).await?.into_request()?;
        // The rest of a burst had no push of its own, and the holder has not opened the app.
        let waiting = requests::waiting(&core.db, &holder).await?;
        let rest = waiting
            .iter()
            .filter(|other| other.ask.agent == declined.ask.agent && other.id() > declined.id());
        let Some(next) = rest.map(|other| other.id().clone()).min() else { return Ok(()) };
        let mut lock = Locked::take(core, &holder).await?;
        queue(&mut lock.tx, &holder, &[Message::Question(next)], lock.now).await?;
        devices::commit(core, lock).await
    }
}
