//! The holder's approval, and the lease that it may grant.

use purser_domain::{
    ids::LeaseId,
    policy::{Lease, Verdict},
    request::{Authority, Ending, Request},
    terms::Purpose,
};

use crate::{
    Error, Result,
    ledger::{Approving, Candidate, Outcome, books::Books},
    records::Approved,
};

pub(crate) const ALREADY_ANSWERED: Error =
    Error::Conflict("This request is no longer waiting for an answer.");
pub(crate) const CHANGED_SINCE: Error =
    Error::Conflict("This request has changed since you saw it. Look again before you approve.");

impl Books<'_> {
    pub(super) fn approve(&mut self, mut request: Request, approving: Approving) -> Result<Outcome> {
        let Approving { approval, evidence, lease_id, candidate } = approving;
        if request.expires_at().is_none_or(|expiry| expiry <= self.now) {
            return Err(ALREADY_ANSWERED);
        }
        if request.approval(self.holder.currency, approval.over_limit, approval.lease).as_ref()
            != Some(&approval)
        {
            return Err(CHANGED_SINCE);
        }
        if let Purpose::Refund { sale } = &request.ask.purpose
            && self.tills.sale(&sale.id)?.taken_at().is_none()
        {
            return Err(Error::Conflict(
                "The chain no longer shows the payment that this refunds. Wait for it, or decline.",
            ));
        }
        let decision = self.judge(&request.ask, &candidate, Some(&request))?;
        if decision.verdict == Verdict::Refuse {
            request.close(Ending::Rejected, decision.reasons).map_err(Error::internal)?;
            return self.store(request);
        }
        if decision.is_over_limit() && !approval.over_limit {
            return Err(CHANGED_SINCE);
        }
        let lease = Lease::granted_by(lease_id, &approval, self.now);
        let granted_by =
            serde_json::to_string(&Approved { approval: approval.clone(), proof: evidence.clone() })?;
        let authority = Authority::Holder {
            approval: Box::new(approval),
            evidence,
            lease: lease.as_ref().map(|lease| lease.id.clone()),
        };
        request.authorize(authority, &candidate.terms, self.now).map_err(|_| CHANGED_SINCE)?;
        let Some(lease) = lease else {
            let is_agents = request.ask.agent.is_some();
            let outcome = self.store(request)?;
            if is_agents {
                self.note_balance(&candidate);
            }
            return Ok(outcome);
        };

        let (agent, lease_id) = (Some(lease.agent.clone()), lease.id.clone());
        self.writes.lease_grants.insert(lease.id.clone(), granted_by);
        self.leases.insert(lease.id.clone(), lease);
        let outcome = self.store(request)?;
        let waiting = self.requests.values().filter(|other| {
            other.ask.agent == agent && other.expires_at().is_some_and(|expiry| expiry > self.now)
        });
        for other in waiting.cloned().collect::<Vec<_>>() {
            self.cover_by_lease(&lease_id, other, &candidate)?;
        }
        self.note_balance(&candidate);
        Ok(outcome)
    }

    /// Lets a waiting request through if the new lease covers it, using what was read for the one just approved.
    fn cover_by_lease(&mut self, lease: &LeaseId, mut request: Request, approved: &Candidate) -> Result<()> {
        let Some(candidate) = request.terms().and_then(|terms| approved.for_sibling(terms)) else {
            return Ok(());
        };
        let decision = self.judge(&request.ask, &candidate, Some(&request))?;
        let is_covered = self
            .leases
            .get(lease)
            .is_some_and(|lease| lease.covers(&request.ask.purpose, &candidate.terms, self.now));
        if is_covered && decision.verdict == Verdict::Allow {
            request
                .authorize(Authority::Lease(lease.clone()), &candidate.terms, self.now)
                .map_err(Error::internal)?;
            self.put(request)?;
        }
        Ok(())
    }
}
