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

#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub device: DeviceId,
    pub request: Option<RequestId>,
}

/// Sealed rather than stored, so that sending a push writes nothing first.
pub(super) fn seal(core: &Core, context: &str, contents: &impl Serialize) -> Result<String> {
    Ok(hex::encode(core.vault.seal(context, &serde_json::to_vec(contents)?)?))
}

/// It works for as long as its device is listed.
pub(super) async fn open(core: &Core, context: &str, sealed: &str) -> Result<(HolderId, Ticket)> {
    let contents = hex::decode(sealed.trim()).ok().and_then(|sealed| core.vault.try_unseal(context, &sealed));
    let ticket: Ticket = serde_json::from_slice(&contents.ok_or(SPENT)?)?;
    let holder =
        sql!("SELECT holder_id FROM devices WHERE id = $1", &ticket.device).optional(&core.db).await?;
    Ok((holder.ok_or(SPENT)?, ticket))
}

impl Ticket {
    const CONTEXT: &str = "push ticket";

    pub fn sign(&self, core: &Core) -> Result<String> {
        seal(core, Self::CONTEXT, self)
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
