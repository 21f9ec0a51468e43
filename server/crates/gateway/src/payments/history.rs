//! Lists of requests, newest first.

use purser_domain::{
    ids::{RequestId, WalletId},
    network::Realm,
    policy::Policy,
    request::Request,
    time::DAY,
};

use super::Source;
use crate::{
    AgentHandle, Error, HolderHandle, Result,
    agents::Agent,
    db::{Json, Sql, sql},
    gateway::Core,
    ledger::requests,
};

const MAX_PAGE: usize = 100;

#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as the cursor to go on.
    pub next: Option<RequestId>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub request: Request,
    /// `None` for a withdrawal.
    pub agent_name: Option<String>,
}

pub(super) fn start(cursor: Option<&str>) -> Result<RequestId> {
    let cursor =
        cursor.filter(|cursor| !cursor.trim().is_empty()).map_or_else(RequestId::last, RequestId::from);
    cursor
        .as_str()
        .starts_with("req_")
        .then_some(cursor)
        .ok_or_else(|| Error::invalid("cursor must be the nextCursor of an earlier page."))
}

/// `items` holds one more than `limit` if there is another page.
fn paged<T>(mut items: Vec<T>, limit: usize, id: impl Fn(&T) -> &RequestId) -> Page<T> {
    let has_more = items.len() > limit;
    items.truncate(limit);
    Page { next: items.last().filter(|_| has_more).map(|last| id(last).clone()), items }
}

pub(super) async fn listed(core: &Core, query: Sql) -> Result<Vec<Listed>> {
    Ok(query
        .all(&core.db)
        .await?
        .into_iter()
        .map(|(Json(request), agent_name)| Listed { request, agent_name })
        .collect())
}

impl AgentHandle {
    /// This agent's own requests. A filter thins each page, so a short page may still have a next.
    pub async fn history(
        &self,
        source: &Source,
        limit: usize,
        cursor: Option<&str>,
    ) -> Result<Page<Request>> {
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(Error::invalid("limit must be from 1 to 100."));
        }
        let wallet = source.wallet.as_deref().map(WalletId::from);
        let network = source.network.as_deref().map(|name| self.network_called(name)).transpose()?;
        let query = sql!(
            "SELECT document FROM requests WHERE agent_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
            &self.agent.id,
            &start(cursor)?,
            limit as u64 + 1
        );
        let mut page = paged(requests::select(query, &self.core.db).await?, limit, Request::id);
        page.items.retain(|request| {
            let transfer = request.terms().map(|terms| &terms.transfer);
            wallet.as_ref().is_none_or(|wallet| transfer.is_some_and(|transfer| transfer.wallet == *wallet))
                && network
                    .is_none_or(|network| transfer.is_some_and(|transfer| transfer.network == network.id))
        });
        Ok(page)
    }
}

impl HolderHandle {
    /// Each connected agent's latest refusal by policy in the last day, unless its policy has been saved since or would now allow it.
    pub async fn fixable(&self) -> Result<Vec<Listed>> {
        let query = sql!(
            "SELECT r.document, a.name FROM refusals f JOIN agents a ON a.id = f.agent_id JOIN requests r ON r.id = f.request_id
             WHERE f.holder_id = $1 AND f.at > $2 AND f.at >= a.policy_set_at AND a.revoked_at IS NULL ORDER BY f.at DESC LIMIT 5",
            &self.holder.id,
            self.now() - DAY
        );
        let mut fixable = Vec::new();
        for refusal in listed(&self.core, query).await? {
            let Some(agent) = &refusal.request.ask.agent else { continue };
            let agent = self.agent(agent).await?;
            if self.policy_admitting(&agent, &refusal.request).await? != agent.granted {
                fixable.push(refusal);
            }
        }
        Ok(fixable)
    }

    /// The agent's policy, widened just enough for `request`. Nothing is saved.
    pub async fn policy_admitting(&self, agent: &Agent, request: &Request) -> Result<Policy> {
        let realm = if request.is_test() { Realm::Test } else { Realm::Main };
        Ok(agent.granted.admitting(request, self.spending_of(agent).await?.of(realm), self.now()))
    }

    /// The last week's payments that a seller took and did not deliver for.
    pub async fn undelivered(&self) -> Result<Vec<Listed>> {
        let query = sql!(
            "SELECT r.document, a.name FROM requests r LEFT JOIN agents a ON a.id = r.agent_id
             WHERE r.holder_id = $1 AND r.paid_undelivered_at > $2 ORDER BY r.paid_undelivered_at DESC LIMIT 20",
            &self.holder.id, self.now() - DAY * 7
        );
        listed(&self.core, query).await
    }

    /// The requests that wait for an answer, the oldest first.
    pub async fn inbox(&self) -> Result<Vec<Listed>> {
        let query = sql!(
            "SELECT r.document, a.name FROM requests r LEFT JOIN agents a ON a.id = r.agent_id
             WHERE r.holder_id = $1 AND r.waits_until > $2 ORDER BY r.agent_id",
            &self.holder.id,
            self.now()
        );
        let mut waiting = listed(&self.core, query).await?;
        waiting.sort_by(|a, b| a.request.id().cmp(b.request.id()));
        Ok(waiting)
    }
}
