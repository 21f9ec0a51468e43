//! Derives everything else from how a request changed: budgets, holdings, watches, jobs, sales and audit rows.
//! A command only changes its request, so none can forget them.

use purser_domain::{
    B256,
    audit::Event,
    budget::Budget,
    ids::RequestId,
    network::Realm,
    request::{Authority, Counted, Request, Status, Step},
    terms::Purpose,
};

use super::{
    acquaintances::Facts, books::Books, budgets::BudgetKey, holdings::HoldingKey, writes::MarkChange,
};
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

    pub fn put(&mut self, mut after: Request) -> Result<()> {
        let id = after.id().clone();
        let before = self.requests.remove(&id);
        after.stamp(before.as_ref(), self.now);
        let steps_before = before.as_ref().map_or(&[][..], Request::steps);
        for index in 0..steps_before.len().max(after.steps().len()) {
            let (old, new) = (steps_before.get(index), after.steps().get(index));
            // A mint that is tried again moves the later steps along.
            if old.map(|step| (&step.state, step.value, &step.action, &step.transfer))
                != new.map(|step| (&step.state, step.value, &step.action, &step.transfer))
            {
                self.count_against_lease(before.as_ref(), old, &after, new);
                self.move_money(&after, old, new, index == 0 && old.is_none())?;
                self.writes.steps.insert((id.clone(), index));
                self.claims
                    .extend(new.and_then(Step::expiring).iter().flat_map(|signed| signed.claims.clone()));
            }
        }

        self.follow_route(before.as_ref(), &after)?;
        self.note_waiting(before.as_ref(), &after);
        self.note_news(before.as_ref(), &after)?;
        if before.as_ref().and_then(Request::wake_at) != after.wake_at() {
            self.writes.rescheduled.insert(id.clone());
        }
        self.tills.follow(&self.holder.id, &after, before.is_none())?;
        self.audit(before.as_ref(), &after)?;
        self.writes.requests.insert(id.clone());
        self.requests.insert(id, after);
        Ok(())
    }

    fn follow_route(&mut self, before: Option<&Request>, after: &Request) -> Result<()> {
        let (held, holds) = (before.and_then(Request::held_claim), after.held_claim());
        if held != holds {
            self.claims.retain(|claim| Some(claim) != held.as_ref());
            self.claims.extend(holds.clone());
            self.writes.route_claims.extend(held.into_iter().chain(holds));
        }
        let (was, is) = (before.and_then(Request::in_transit), after.in_transit());
        if was != is
            && let Some(transfer) = was.or(is)
        {
            let (key, units) = (HoldingKey::of(transfer, &transfer.amount.symbol), transfer.amount.units);
            let arriving = &mut self.holdings.entry(key.clone()).or_default().arriving;
            *arriving = if is.is_some() { arriving.checked_add(units) } else { arriving.checked_sub(units) }?;
            self.writes.holdings.insert(key);
        }
        Ok(())
    }

    /// Takes the step's old state off the books and puts its new one on.
    fn move_money(
        &mut self,
        request: &Request,
        old: Option<&Step>,
        new: Option<&Step>,
        is_new_payment: bool,
    ) -> Result<()> {
        let Some(transfer) = new.or(old).map(|step| &step.transfer) else { return Ok(()) };
        self.writes.outlays.recount(request, old, new);
        // A withdrawal counts against no limit.
        if let Some(agent) = &request.ask.agent {
            let (was, is) =
                (old.map(Step::counted).unwrap_or_default(), new.map(Step::counted).unwrap_or_default());
            self.recount((self.holder.id.to_string(), transfer.realm), was, is, false)?;
            self.recount((agent.to_string(), transfer.realm), was, is, is_new_payment)?;
            if let Some(pass) = request.ask.purpose.pass() {
                self.recount((pass.to_string(), transfer.realm), was, is, false)?;
            }
        }
        let steps = old.map(|step| (step, false)).into_iter().chain(new.map(|step| (step, true)));
        for (step, draw, is_new) in
            steps.flat_map(|(step, is_new)| step.draws().map(move |draw| (step, draw, is_new)))
        {
            let key = HoldingKey::of(&step.transfer, draw.symbol);
            let holding = self.holdings.entry(key.clone()).or_default();
            if is_new {
                holding.add(draw)?
            } else {
                holding.remove(draw)?
            }
            self.writes.holdings.insert(key);
        }

        let approved_now = old.is_none() && matches!(request.authority(), Some(Authority::Holder { .. }));
        // Anyone can buy and be refunded, which is no reason for an agent to pay them unasked.
        let is_refund = matches!(
            request.ask.purpose,
            Purpose::Refund { .. } | Purpose::Remedy { .. } | Purpose::Unrecorded
        );
        let is_payment = new.is_some_and(|step| step.action.is_none());
        if is_payment && !is_refund && (approved_now || new.and_then(Step::landing).is_some()) {
            for fact in Facts::of(&request.ask.purpose, transfer).into_all() {
                self.known.insert(fact.clone());
                self.writes.facts.insert(fact);
            }
        }
        Ok(())
    }

    pub(super) fn recount(
        &mut self,
        key: BudgetKey,
        was: Counted,
        is: Counted,
        is_new_payment: bool,
    ) -> Result<()> {
        let budget = self.budgets.get_mut(&key).ok_or_else(|| Error::internal("a budget was not loaded"))?;
        budget.reserved = budget.reserved.checked_sub(was.reserved)?.checked_add(is.reserved)?;
        if is_new_payment {
            budget.pace.record(self.now);
        }
        if let Some((value, at)) = was.settled {
            budget.unsettle(value, at, self.now)?;
            self.writes
                .marks
                .push((key.clone(), MarkChange::Lower { after_minute: at.minutes(), by: value }));
        }
        if let Some((value, _)) = is.settled {
            let mark = budget.settle(value, self.now)?;
            self.writes.marks.extend(mark.map(|mark| (key.clone(), MarkChange::Add(mark))));
        }
        self.writes.budgets.insert(key);
        Ok(())
    }

    /// A lease that has ended is not in the books, and needs no count.
    fn count_against_lease(
        &mut self,
        before: Option<&Request>,
        old: Option<&Step>,
        after: &Request,
        new: Option<&Step>,
    ) {
        let total = |step: Option<&Step>| step.map(Step::counted).unwrap_or_default().total();
        if let Some(lease) =
            after.lease().or(before.and_then(Request::lease)).and_then(|id| self.leases.get_mut(id))
        {
            lease.used = lease.used.left_after(total(old)).saturating_add(total(new));
            self.writes.leases.insert(lease.id.clone());
        }
    }

    fn audit(&mut self, before: Option<&Request>, after: &Request) -> Result<()> {
        let (request, status) = (after.id(), after.status());
        let reasons = after.reasons().iter().map(|reason| reason.code).collect();
        let event = match before.map(|before| (before.status(), before.delivery())) {
            None | Some((Status::PendingApproval | Status::Rejected, _)) => Event::RequestDecided {
                request,
                agent: after.ask.agent.as_ref(),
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
