//! When a request that has begun to wait gets a push.

use std::time::Duration;

use purser_domain::{
    ids::{HolderId, RequestId},
    reason::Code,
    request::Request,
    time::Timestamp,
};

use super::{Message, queue};
use crate::{
    Result,
    db::{Json, Tx, sql},
};

/// How long a push stands for the rest of its burst, and how far apart pushes are once they are paced.
const GAP: Duration = Duration::from_secs(30);
/// How many pushes an agent may cause at once, with none of them answered.
const AT_ONCE: u32 = 5;

/// An asker's latest push.
struct Announcement {
    request: Request,
    /// In the future while it is held back.
    at: Timestamp,
    /// When the asker may cause [`AT_ONCE`] pushes again.
    rested_at: Timestamp,
}

impl Announcement {
    /// A push that is held back is worded as it is sent, so it tells of all that waits by then.
    fn stands_for(&self, request: &Request, now: Timestamp) -> bool {
        let still_waits = self.request.id() != request.id() && self.request.expires_at() > Some(now);
        self.at > now || (still_waits && now < self.at + GAP && self.request.is_in_burst_with(request))
    }

    fn is_answered(&self) -> bool {
        self.request.authority().is_some() || self.request.is_because(Code::Declined)
    }
}

/// Queues a push for each request that no other stands for. Call it once they are stored. Returns whether it queued any.
pub(crate) async fn announce(
    tx: &mut Tx,
    holder: &HolderId,
    requests: impl Iterator<Item = &Request>,
    now: Timestamp,
) -> Result<bool> {
    let mut is_queued = false;
    for request in requests {
        let asker = request.ask.agent.as_ref().map_or(holder.as_str(), |agent| agent.as_str());
        let latest = sql!(
            "SELECT r.document, a.at, a.rested_at FROM announcements a JOIN requests r ON r.id = a.request_id WHERE a.asker = $1",
            asker
        );
        let latest = latest
            .optional(&mut *tx)
            .await?
            .map(|(Json(request), at, rested_at)| Announcement { request, at, rested_at })
            .filter(|latest| !latest.is_answered());
        if latest.as_ref().is_some_and(|latest| latest.stands_for(request, now)) {
            continue;
        }
        let rested_at = latest.map_or(now, |latest| latest.rested_at.max(now)) + GAP;
        let at = now.max(rested_at - GAP * AT_ONCE);
        sql!(
            "INSERT INTO announcements (asker, request_id, at, rested_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (asker) DO UPDATE SET request_id = excluded.request_id, at = excluded.at, rested_at = excluded.rested_at",
            asker, request.id(), at, rested_at
        ).execute(&mut *tx).await?;
        is_queued |= queue(tx, holder, &[Message::Question(request.id().clone())], at).await?;
    }
    Ok(is_queued)
}

/// For a device that has heard of none of them: each asker's oldest waiting request.
pub(super) async fn unheard(tx: &mut Tx, holder: &HolderId) -> Result<Vec<Message>> {
    let query = sql!(
        "SELECT MIN(id) FROM requests WHERE holder_id = $1 AND waits_until IS NOT NULL GROUP BY agent_id",
        holder
    );
    Ok(query.all::<RequestId>(tx).await?.into_iter().map(Message::Question).collect())
}
