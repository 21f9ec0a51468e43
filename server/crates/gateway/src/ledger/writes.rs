//! Writes what a batch changed, a multi-row statement to each table.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    budget::Mark,
    ids::{AgentId, LeaseId, RequestId},
    money::Micros,
    request::Request,
};

use super::{
    Locked,
    acquaintances::ACQUAINTANCES,
    books::Books,
    budgets::{BUDGETS, BudgetKey, MARKS},
    holdings::{HOLDINGS, HoldingKey},
    leases::{LEASE_GRANTS, LEASES},
    nonces::{ACCOUNTS, AccountKey},
    outlays::Outlays,
};
use crate::{
    Result,
    db::{Table, Tx, params, sql},
    gateway::Core,
    holders::store_controls,
    jobs::{self, Task},
    payments::{RESPONSES, SealedResponse},
    push::{self, News},
    wakeups,
};

static REQUESTS: Table<8> = Table {
    insert: "INSERT INTO requests (id, holder_id, agent_id, fingerprint, waits_until, absorbs_retries_until, paid_undelivered_at, document)",
    on_conflict: "ON CONFLICT (id) DO UPDATE SET waits_until = excluded.waits_until,
        absorbs_retries_until = excluded.absorbs_retries_until, paid_undelivered_at = excluded.paid_undelivered_at, 
        document = excluded.document",
};
static REFUSALS: Table<4> = Table {
    insert: "INSERT INTO refusals (agent_id, holder_id, request_id, at)",
    on_conflict: "ON CONFLICT (agent_id) DO UPDATE SET request_id = excluded.request_id, at = excluded.at",
};
static KEYS: Table<3> =
    Table { insert: "INSERT INTO request_keys (id, request_id, arguments_hash)", on_conflict: "" };
static CALLS: Table<2> = Table { insert: "INSERT INTO calls (request_id, sealed_call)", on_conflict: "" };
pub(super) enum MarkChange {
    Add(Mark),
    Lower { after_minute: i64, by: Micros },
}

/// Mostly the names of what changed; the values are read from the books when the batch ends.
#[derive(Default)]
pub(super) struct Writes {
    pub requests: BTreeSet<RequestId>,
    pub steps: BTreeSet<(RequestId, usize)>,
    pub rescheduled: BTreeSet<RequestId>,
    pub to_announce: BTreeSet<RequestId>,
    pub news: Vec<News>,
    pub outlays: Outlays,
    pub keys: Vec<String>,
    pub calls: BTreeMap<RequestId, Vec<u8>>,
    pub responses: BTreeMap<RequestId, SealedResponse>,
    pub budgets: BTreeSet<BudgetKey>,
    pub marks: Vec<(BudgetKey, MarkChange)>,
    pub holdings: BTreeSet<HoldingKey>,
    pub facts: BTreeSet<String>,
    pub leases: BTreeSet<LeaseId>,
    pub lease_grants: BTreeMap<LeaseId, String>,
    pub nonces: BTreeSet<AccountKey>,
    /// Each that a route took or gave back.
    pub route_claims: BTreeSet<String>,
    pub revoked: Vec<AgentId>,
    pub has_controls: bool,
    pub events: Vec<String>,
}

impl Books<'_> {
    /// Returns the topics to ring once the batch has committed.
    pub async fn write(&mut self, core: &Core, lock: &mut Locked) -> Result<Vec<String>> {
        let tx = &mut lock.tx;
        let mut topics: Vec<String> = self.writes.requests.iter().map(ToString::to_string).collect();
        self.write_requests(tx).await?;
        self.write_totals(tx).await?;
        self.write_nonces_and_leases(tx).await?;
        topics.extend(self.write_watches(tx).await?);
        self.write_expiring(tx).await?;
        topics.extend(self.write_relays(tx).await?);
        topics.extend(std::mem::take(&mut self.tills).write(core, tx).await?);
        let has_work = self.write_jobs(tx).await?;
        if self.writes.has_controls {
            store_controls(tx, &self.holder.id, &self.holder.controls).await?;
        }
        for agent in &self.writes.revoked {
            sql!("UPDATE agents SET revoked_at = $2 WHERE id = $1", agent, self.now).execute(tx).await?;
            sql!("DELETE FROM tokens WHERE agent_id = $1", agent).execute(tx).await?;
        }
        if push::tell(lock, std::mem::take(&mut self.writes.news)).await? || has_work {
            topics.push(wakeups::JOBS.to_owned());
        }
        self.writes.events.drain(..).for_each(|event| lock.record_json(event));
        Ok(topics)
    }

    fn named<'s>(&'s self, ids: &'s BTreeSet<RequestId>) -> impl Iterator<Item = &'s Request> {
        ids.iter().filter_map(|id| self.requests.get(id))
    }

    async fn write_requests(&mut self, tx: &mut Tx) -> Result<()> {
        let mut requests = REQUESTS.rows();
        for request in self.named(&self.writes.requests) {
            let ask = &request.ask;
            requests.push(params![
                &ask.id,
                &self.holder.id,
                ask.agent.as_ref(),
                ask.purpose.fingerprint(),
                request.expires_at(),
                request.absorbs_retries_until(),
                request.paid_undelivered_at(),
                serde_json::to_string(request)?
            ]);
        }
        requests.insert(tx).await?;

        let (mut refusals, refused) = (
            REFUSALS.rows(),
            self.named(&self.writes.requests).filter(|request| request.is_refused_by_policy()),
        );
        let latest: BTreeMap<_, _> =
            refused.filter_map(|request| Some((request.ask.agent.as_ref()?, &request.ask))).collect();
        latest
            .into_iter()
            .for_each(|(agent, ask)| refusals.push(params![agent, &self.holder.id, &ask.id, ask.created_at]));
        refusals.insert(tx).await?;

        let mut keys = KEYS.rows();
        for (key, (request, arguments)) in
            self.writes.keys.iter().filter_map(|key| self.keys.get_key_value(key))
        {
            keys.push(params![key.as_str(), request, *arguments]);
        }
        keys.insert(tx).await?;

        let mut calls = CALLS.rows();
        for (id, sealed) in std::mem::take(&mut self.writes.calls) {
            if self.requests.get(&id).is_some_and(|request| !request.is_answered()) {
                calls.push(params![&id, sealed]);
            }
        }
        calls.insert(tx).await?;

        let mut responses = RESPONSES.rows();
        for (id, response) in std::mem::take(&mut self.writes.responses) {
            responses.push(params![
                &id,
                response.status,
                response.content_type,
                response.is_truncated,
                response.expires_at,
                response.location,
                response.body
            ]);
        }
        responses.insert(tx).await
    }

    async fn write_totals(&self, tx: &mut Tx) -> Result<()> {
        let mut budgets = BUDGETS.rows();
        for ((scope, realm), budget) in
            self.writes.budgets.iter().filter_map(|key| self.budgets.get_key_value(key))
        {
            budgets.push(params![
                scope.as_str(),
                *realm,
                budget.reserved,
                budget.settled_ever,
                budget.last_mark_minute,
                serde_json::to_string(&budget.pace)?
            ]);
        }
        budgets.insert(tx).await?;

        // In order, because lowering applies only to the marks made before it.
        let mut marks = MARKS.rows();
        for ((scope, realm), change) in &self.writes.marks {
            match change {
                MarkChange::Add(mark) => {
                    marks.push(params![scope.as_str(), *realm, mark.minute, mark.settled_before])
                }
                MarkChange::Lower { after_minute, by } => {
                    std::mem::replace(&mut marks, MARKS.rows()).insert(tx).await?;
                    sql!(
                        "UPDATE budget_marks SET settled_before = settled_before - $4 WHERE scope = $1 AND realm = $2 AND minute > $3",
                        scope.as_str(), *realm, *after_minute, *by
                    ).execute(tx).await?;
                }
            }
        }
        marks.insert(tx).await?;

        let mut holdings = HOLDINGS.rows();
        for (key, holding) in self.writes.holdings.iter().filter_map(|key| self.holdings.get_key_value(key)) {
            holdings.push(params![
                &self.holder.id,
                &key.wallet,
                &key.network,
                key.symbol.as_str(),
                holding.reserved,
                holding.spent_ever,
                holding.arriving
            ]);
        }
        holdings.insert(tx).await?;

        let mut facts = ACQUAINTANCES.rows();
        self.writes.facts.iter().for_each(|fact| facts.push(params![&self.holder.id, fact.as_str()]));
        facts.insert(tx).await
    }

    async fn write_nonces_and_leases(&self, tx: &mut Tx) -> Result<()> {
        let mut accounts = ACCOUNTS.rows();
        for ((network, address), next) in
            self.writes.nonces.iter().filter_map(|key| self.nonces.get_key_value(key))
        {
            accounts.push(params![&self.holder.id, network, *address, *next, self.now]);
        }
        accounts.insert(tx).await?;

        let (mut leases, mut grants, mut leases_until) =
            (LEASES.rows(), LEASE_GRANTS.rows(), self.holder.leases_until);
        for lease in self.writes.leases.iter().filter_map(|id| self.leases.get(id)) {
            leases.push(params![&lease.id, &self.holder.id, lease.expires_at, serde_json::to_string(lease)?]);
            leases_until = leases_until.max(lease.expires_at);
        }
        for (id, granted_by) in &self.writes.lease_grants {
            grants.push(params![id, &self.holder.id, granted_by.as_str()]);
        }
        leases.insert(tx).await?;
        grants.insert(tx).await?;
        if leases_until > self.holder.leases_until {
            sql!("UPDATE holders SET leases_until = $2 WHERE id = $1", &self.holder.id, leases_until)
                .execute(tx)
                .await?;
        }
        Ok(())
    }

    /// Returns whether any job is due at once.
    async fn write_jobs(&mut self, tx: &mut Tx) -> Result<bool> {
        let outlays = std::mem::take(&mut self.writes.outlays);
        let (mut scheduled, mut finished, mut is_due) = (jobs::Schedule::default(), Vec::new(), false);
        for request in self.named(&self.writes.rescheduled) {
            match request.wake_at() {
                Some(at) => {
                    is_due |= at <= self.now;
                    scheduled.add(
                        &Task::Drive { holder: self.holder.id.clone(), request: request.id().clone() },
                        request.ask.agent.as_ref().map_or(self.holder.id.as_str(), AgentId::as_str),
                        at,
                    )?;
                }
                None => finished.push(request.id()),
            }
        }
        for request in self.writes.steps.iter().filter_map(|(id, _)| self.requests.get(id)) {
            if request.escrow_terms().is_some() && request.landing().is_some() {
                scheduled.add(
                    &Task::Escrow { holder: self.holder.id.clone(), request: request.id().clone() },
                    &self.holder.id,
                    self.now,
                )?;
                is_due = true;
            }
        }
        is_due |= push::announce(tx, &self.holder.id, self.named(&self.writes.to_announce), self.now).await?;
        outlays.write(tx, &self.holder.id, &mut scheduled).await?;
        scheduled.write(tx).await?;
        if !finished.is_empty() {
            // A request's job has the request's id.
            sql!("DELETE FROM jobs WHERE id IN (..)").list(finished.iter().copied()).queue(tx).await?;
            sql!("DELETE FROM calls WHERE request_id IN (..)").list(finished).queue(tx).await?;
        }
        Ok(is_due)
    }
}
