//! Derives everything else from how a request changed: budgets, holdings, watches, jobs and audit rows.
//! No command touches those itself, so none can forget to.

use purser_domain::{
    B256,
    audit::Event,
    budget::Budget,
    ids::RequestId,
    network::Realm,
    request::{Authority, Request, Status, Step},
};

use super::{acquaintances::Facts, books::Books, holdings::HoldingKey, writes::MarkChange};
use crate::{Error, Result};

impl Books<'_> {
    /// A budget that was not loaded is an error: taking it for empty would lift its limits.
    pub fn budget(&self, scope: &str, realm: Realm) -> Result<&Budget> {
        self.budgets.get(&(scope.to_owned(), realm)).ok_or_else(|| Error::internal("a budget was not loaded"))
    }

    pub fn bind_key(&mut self, key: String, request: &RequestId, arguments: B256) {
        self.writes.keys.push(key.clone());
        self.keys.insert(key, (request.clone(), arguments));
    }

    pub fn record(&mut self, event: &Event<'_>) -> Result<()> {
        self.writes.events.push(serde_json::to_string(event)?);
        Ok(())
    }

    pub fn put(&mut self, after: Request) -> Result<()> {
        let id = after.id().clone();
        let before = self.requests.remove(&id);
        let steps_before = before.as_ref().map_or(&[][..], Request::steps);
        for index in 0..steps_before.len().max(after.steps().len()) {
            let (old, new) = (steps_before.get(index), after.steps().get(index));
            if old.map(|step| (&step.state, step.value)) != new.map(|step| (&step.state, step.value)) {
                self.move_money(&after, old, new)?;
                self.writes.steps.insert((id.clone(), index));
            }
        }

        let (was_waiting, is_waiting) =
            (before.as_ref().and_then(Request::expires_at).is_some(), after.expires_at().is_some());
        let waiting = self.waiting.entry(after.ask.agent.clone()).or_default();
        *waiting = waiting.saturating_add(is_waiting.into()).saturating_sub(was_waiting.into());
        if is_waiting && !was_waiting {
            self.writes.to_announce.insert(id.clone());
        }
        if before.as_ref().and_then(Request::wake_at) != after.wake_at() {
            self.writes.rescheduled.insert(id.clone());
        }
        self.audit(before.as_ref(), &after)?;
        self.writes.requests.insert(id.clone());
        self.requests.insert(id, after);
        Ok(())
    }

    /// Takes the step's old state off the books and puts its new one on.
    fn move_money(&mut self, request: &Request, old: Option<&Step>, new: Option<&Step>) -> Result<()> {
        let Some(transfer) = new.or(old).map(|step| &step.transfer) else { return Ok(()) };
        let holder = self.holder.clone();
        for scope in [holder.as_str(), request.ask.agent.as_str()] {
            let key = (scope.to_owned(), transfer.realm);
            let budget =
                self.budgets.get_mut(&key).ok_or_else(|| Error::internal("a budget was not loaded"))?;
            match old.map(|step| (step, step.landing())) {
                None if scope != holder.as_str() => budget.pace.record(self.now),
                Some((step, Some(landing))) => {
                    budget.unsettle(step.value, landing.at, self.now)?;
                    self.writes.marks.push((
                        key.clone(),
                        MarkChange::Lower { after_minute: landing.at.minutes(), by: step.value },
                    ));
                }
                Some((step, None)) if step.is_open() => {
                    budget.reserved = budget.reserved.checked_sub(step.value)?
                }
                _ => {}
            }
            match new {
                Some(step) if step.landing().is_some() => {
                    let mark = budget.settle(step.value, self.now)?;
                    self.writes.marks.extend(mark.map(|mark| (key.clone(), MarkChange::Add(mark))));
                }
                Some(step) if step.is_open() => budget.reserved = budget.reserved.checked_add(step.value)?,
                _ => {}
            }
            self.writes.budgets.insert(key);
        }

        let key = HoldingKey::of(transfer);
        self.holdings.entry(key.clone()).or_default().shift(old, new)?;
        self.writes.holdings.insert(key);

        let approved_now = old.is_none() && matches!(request.authority(), Some(Authority::Holder { .. }));
        if approved_now || new.and_then(Step::landing).is_some() {
            for fact in Facts::of(&request.ask.purpose, transfer).into_all() {
                self.known.insert(fact.clone());
                self.writes.facts.insert(fact);
            }
        }
        Ok(())
    }

    fn audit(&mut self, before: Option<&Request>, after: &Request) -> Result<()> {
        let (request, status) = (after.id(), after.status());
        let reasons = after.reasons().iter().map(|reason| reason.code).collect();
        let event = match before.map(|before| (before.status(), before.delivery())) {
            None | Some((Status::PendingApproval | Status::Rejected, _)) => Event::RequestDecided {
                request,
                agent: &after.ask.agent,
                status,
                purpose: &after.ask.purpose,
                terms: after.terms(),
                authority: after.authority(),
                reasons,
            },
            Some(unchanged) if unchanged == (status, after.delivery()) => return Ok(()),
            Some(_) => Event::RequestMoved {
                request,
                status,
                delivery: after.delivery(),
                transaction: after.transaction(),
                reasons,
            },
        };
        self.record(&event)
    }
}
