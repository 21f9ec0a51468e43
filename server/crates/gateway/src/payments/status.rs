//! Reading one request, and waiting for it to be answered. An agent can also withdraw one that is unsigned.

use std::time::Duration;

use purser_domain::{ids::RequestId, request::Request};
use tokio::time::Instant;

use super::{Response, pay::check_key};
use crate::{
    AgentHandle, Error, Result,
    db::sql,
    gateway::Core,
    ledger::{
        Change,
        requests::{self, key_id},
    },
    push,
};

pub(super) const MAX_WAIT: Duration = Duration::from_secs(25);
/// In case another node's wake-up is lost.
const POLL_EVERY: Duration = Duration::from_secs(1);

pub enum Lookup {
    Id(RequestId),
    Key(String),
}

#[derive(Clone, Debug)]
pub struct Report {
    pub request: Request,
    pub response: Option<Response>,
    /// While it waits: whether the holder has a working way to be told.
    pub is_holder_notified: Option<bool>,
}

impl Report {
    pub(super) async fn of(core: &Core, request: Request) -> Result<Self> {
        let may_have_response = request.is_answered() && !request.steps().is_empty();
        let response = if may_have_response { Response::load(core, request.id()).await? } else { None };
        let is_holder_notified = match request.expires_at() {
            Some(_) => Some(push::is_reachable(core, request.id()).await?),
            None => None,
        };
        Ok(Self { request, response, is_holder_notified })
    }
}

impl AgentHandle {
    /// Waits up to `wait` for the request to be delivered or over.
    pub async fn status(&self, lookup: Lookup, wait: Duration) -> Result<Report> {
        self.follow(self.find(&lookup).await?, wait).await
    }

    pub async fn cancel(&self, id: RequestId) -> Result<Report> {
        let own = self.find(&Lookup::Id(id)).await?;
        Report::of(
            &self.core,
            self.core.change(&self.agent.holder.id, own.id(), Change::Cancel).await?.into_request()?,
        )
        .await
    }

    pub(crate) async fn follow(&self, mut request: Request, wait: Duration) -> Result<Report> {
        if !request.is_answered() && !wait.is_zero() {
            let deadline = Instant::now() + wait.min(MAX_WAIT);
            let mut changes = self.core.wakeups.listen(request.id().as_str());
            loop {
                request = self.find(&Lookup::Id(request.id().clone())).await?;
                let left = deadline.saturating_duration_since(Instant::now());
                if request.is_answered() || left.is_zero() {
                    break;
                }
                changes.wait(left.min(POLL_EVERY)).await;
            }
        }
        Report::of(&self.core, request).await
    }

    pub(crate) async fn find(&self, lookup: &Lookup) -> Result<Request> {
        let agent = &self.agent.id;
        let query = match lookup {
            Lookup::Id(id) => {
                sql!("SELECT document FROM requests WHERE agent_id = $1 AND id = $2", agent, id)
            }
            Lookup::Key(key) => sql!(
                "SELECT r.document FROM request_keys k JOIN requests r ON r.id = k.request_id WHERE k.id = $1",
                key_id(Some(agent), check_key(key)?)
            ),
        };
        requests::select(query, &self.core.db).await?.pop().ok_or(Error::NotFound("request"))
    }
}
