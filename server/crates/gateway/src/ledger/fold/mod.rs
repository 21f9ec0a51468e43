//! Folds commands through the domain's rules. Everything here is in memory.

mod approving;
mod judging;
mod observing;
mod opening;
mod reckoning;
mod signing;
mod transacting;

pub(crate) use approving::{ALREADY_ANSWERED, CHANGED_SINCE};
use purser_domain::{
    audit::Event,
    escrow::Escrow,
    ids::{AgentId, RequestId},
    news::Topic,
    reason::{Code, Reason},
    request::{Delivery, Ending, Request, WrongState},
};

use super::{Change, Command, Outcome, Permit, books::Books};
use crate::{Error, Result, push::News};

impl Books<'_> {
    pub fn apply(&mut self, command: Command) -> Result<Outcome> {
        match command {
            Command::Open(opening) => self.open(*opening),
            Command::Change(id, change) => self.change(&id, *change),
            Command::RevokeAgent(agent) => self.revoke(&agent),
            Command::Reckon(reckoning) => self.reckon(reckoning),
        }
    }

    fn current(&self, id: &RequestId) -> Result<Outcome> {
        self.requests
            .get(id)
            .map(|request| Outcome::Request(Box::new(request.clone())))
            .ok_or(Error::NotFound("request"))
    }

    /// Books the request, and gives a permit if this change is the one that signed it.
    fn store(&mut self, request: Request) -> Result<Outcome> {
        let attempts =
            |request: &Request| request.steps().iter().map(|step| step.attempts.len()).sum::<usize>();
        let is_newly_signed = attempts(&request) > self.requests.get(request.id()).map_or(0, attempts);
        self.put(request.clone())?;
        Ok(if is_newly_signed {
            Outcome::Signed(Permit::for_committed(request))
        } else {
            Outcome::Request(Box::new(request))
        })
    }

    fn change(&mut self, id: &RequestId, change: Change) -> Result<Outcome> {
        let mut request = self.requests.get(id).ok_or(Error::NotFound("request"))?.clone();
        let mut response = None;
        let changed = match change {
            Change::Approve(approving) => return self.approve(request, *approving),
            Change::Proceed(quote) => return self.proceed(request, &quote),
            Change::Transact(outlook) => return self.transact(request, &outlook),
            Change::SignLeg(step, candidate) => return self.sign_leg(request, step, &candidate),
            Change::Falter(step, reason) => request.falter(step, reason, self.now),
            Change::Decline(_) if request.expires_at().is_none() => return Err(ALREADY_ANSWERED),
            Change::Decline(note) => {
                let note = note.map(|note| format!(" Their note: “{note}”")).unwrap_or_default();
                request.close(
                    Ending::Rejected,
                    vec![Code::Declined.because(format!("The card holder declined.{note}"))],
                )
            }
            Change::Cancel
                if !request.is_unsigned() && request.steps().iter().any(|step| !step.attempts.is_empty()) =>
            {
                return Err(Error::Conflict("This request has been signed, so it cannot be cancelled."));
            }
            Change::Cancel => request.close(
                Ending::Cancelled,
                self.cancelled(Code::Cancelled, "The agent withdrew this request."),
            ),
            Change::CancelSale(reason) => {
                let sale = request.ask.purpose.merchant().ok_or(Error::NotFound("payment intent"))?;
                self.tills.cancel(&sale.id, reason, Some(&request))?;
                request.close(
                    Ending::Cancelled,
                    vec![Code::Cancelled.because("The merchant cancelled this payment.")],
                )
            }
            Change::Lapse => request.lapse(self.now),
            Change::Postpone(reason) => request.postpone(reason, self.now),
            Change::GotFree(free) => {
                response = Some(free);
                request.abandon(
                    Delivery::Delivered,
                    Code::ResourceFree.because("The seller no longer asks for payment, so nothing was paid."),
                )
            }
            Change::Answered(answer, received) => {
                response = received;
                request.answer(answer, self.now)
            }
            Change::Broadcast(problem) => {
                request.note_broadcast(request.current().map_or(0, |(index, _)| index), problem, self.now)
            }
            Change::Escrow(escrow) => Ok(self.note_escrow(&mut request, escrow)?),
            Change::Observed(step, observation) => self.observe(&mut request, step, observation),
        };
        match changed {
            // Another worker or node got there first.
            Err(WrongState) => self.current(id),
            Ok(()) => {
                self.writes.responses.extend(response.map(|response| (id.clone(), response)));
                self.store(request)
            }
        }
    }

    fn cancelled(&self, code: Code, usual_cause: &str) -> Vec<Reason> {
        const RESTORED: &str = "This server was restored from a backup. The lost server may have paid this, so look in Activity before asking again.";
        vec![code.because(if self.holder.controls.restored.is_some() { RESTORED } else { usual_cause })]
    }

    fn note_escrow(&mut self, request: &mut Request, escrow: Escrow) -> Result<()> {
        let before = request.escrow.replace(escrow.clone());
        if let Some(problem) =
            escrow.problem.clone().filter(|_| before.as_ref().is_none_or(|before| before.problem.is_none()))
        {
            self.writes.news.push(News::new(
                Topic::Balance,
                request.id(),
                "A refund cannot be claimed yet",
                problem,
                format!("/requests/{}", request.id()),
            ));
        }
        if escrow.can_be_disputed(self.now)
            && before.as_ref().is_none_or(|before| before.stage != escrow.stage)
        {
            let payee = request.ask.purpose.payee_name().unwrap_or("A seller");
            let minutes = escrow.dispute_by.since(self.now).as_secs() / 60;
            let body =
                format!("{payee} says that its job is done. You can dispute that for {minutes} minutes.");
            let page = format!("/requests/{}", request.id());
            self.writes.news.push(News::new(Topic::Undelivered, request.id(), "A result is in", body, page));
        }
        if before.is_none_or(|before| (before.stage, &before.output) != (escrow.stage, &escrow.output)) {
            self.record(&Event::EscrowMoved {
                request: request.id(),
                stage: escrow.stage,
                output: &escrow.output,
            })?;
        }
        Ok(())
    }

    /// Waiting requests end here. One that is approved but unsigned ends at the signing gate.
    fn revoke(&mut self, id: &AgentId) -> Result<Outcome> {
        let agent = self.agents.get_mut(id).ok_or(Error::NotFound("agent"))?;
        if agent.revoked_at.is_some() {
            return Ok(Outcome::Nothing);
        }
        agent.revoked_at = Some(self.now);
        self.writes.revoked.push(id.clone());
        self.record(&Event::AgentRevoked { agent: id })?;
        let unsigned = self
            .requests
            .values()
            .filter(|request| request.ask.agent.as_ref() == Some(id) && request.is_unsigned());
        for mut request in unsigned.cloned().collect::<Vec<_>>() {
            request
                .close(Ending::Cancelled, self.cancelled(Code::AgentRevoked, "The agent was revoked."))
                .map_err(Error::internal)?;
            self.put(request)?;
        }
        Ok(Outcome::Nothing)
    }
}
