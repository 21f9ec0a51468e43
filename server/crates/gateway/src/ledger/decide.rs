//! Folds commands through the domain's rules. Everything here is in memory.

use std::time::Duration;

use purser_chains::Sighting;
use purser_domain::{
    audit::Event,
    ids::{AgentId, RequestId},
    intent::{Approval, Evidence},
    policy::{self, Decision, Funds, Mandate, Situation, Verdict},
    reason::Code,
    request::{Ask, Attempt, Authority, Delivery, Ending, Instrument, Landing, Request, Status, WrongState},
    time::Timestamp,
};

use super::{
    Candidate, Change, Command, Opening, Outcome, Permit, Quote, acquaintances::Facts, books::Books,
    holdings::HoldingKey, requests::key_id,
};
use crate::{Error, Result, agents::Agent};

pub(crate) const ALREADY_ANSWERED: Error =
    Error::Conflict("This request is no longer waiting for an answer.");
pub(crate) const CHANGED_SINCE: Error =
    Error::Conflict("This request has changed since you saw it. Look again before you approve.");

impl Books<'_> {
    pub fn apply(&mut self, command: Command) -> Result<Outcome> {
        match command {
            Command::Open(opening) => self.open(*opening),
            Command::Change(id, change) => self.change(&id, *change),
            Command::RevokeAgent(agent) => self.revoke(&agent),
        }
    }

    fn agent(&self, id: &AgentId) -> Result<&Agent> {
        self.agents.get(id).ok_or(Error::NotFound("agent"))
    }

    fn mandate(&self, agent: &AgentId) -> Result<Mandate<'_>> {
        let agent = self.agent(agent)?;
        Ok(Mandate {
            now: self.now,
            revoked: agent.revoked_at.is_some(),
            policy: &agent.policy,
            ceilings: &self.settings.ceilings,
            networks: &self.settings.networks,
            currency: self.currency,
        })
    }

    /// `stored` is the request itself, when it is being judged again.
    pub fn judge(&self, ask: &Ask, candidate: &Candidate, stored: Option<&Request>) -> Result<Decision> {
        let transfer = &candidate.terms.transfer;
        let holding = self.holdings.get(&HoldingKey::of(transfer)).copied().unwrap_or_default();
        let funds = match &candidate.sight {
            Ok(sight) => Funds::Known { cover: holding.cover(sight.balance), reserved: holding.reserved },
            Err(reason) => Funds::Unknown(reason.clone()),
        };
        let is_waiting = stored.is_some_and(|request| request.expires_at().is_some());
        let situation = Situation {
            mandate: self.mandate(&ask.agent)?,
            agent_usage: self.budget(ask.agent.as_str(), transfer.realm)?.usage(self.now),
            holder_usage: self.budget(self.holder.as_str(), transfer.realm)?.usage(self.now),
            waiting: self.waiting.get(&ask.agent).map_or(0, |count| count.saturating_sub(is_waiting.into())),
            funds,
            familiarity: Facts::of(&ask.purpose, transfer).familiarity(&self.known),
            max_value: ask.max_value,
            must_ask: stored
                .and_then(|request| request.reasons().iter().find(|reason| reason.code == Code::TermsChanged))
                .cloned(),
        };
        Ok(policy::evaluate(&ask.purpose, &candidate.terms, &situation))
    }

    /// The offer that needs least from the holder, then the cheapest, then the seller's first.
    fn choose<'q>(
        &self,
        ask: &Ask,
        quote: &'q Quote,
        stored: Option<&Request>,
    ) -> Result<Option<(&'q Candidate, Decision)>> {
        let judged =
            quote.candidates.iter().map(|candidate| Ok((candidate, self.judge(ask, candidate, stored)?)));
        Ok(judged.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|(candidate, decision)| {
            let broken = if decision.verdict == Verdict::Refuse { decision.reasons.len() } else { 0 };
            (decision.verdict, broken, candidate.terms.value)
        }))
    }

    fn open(&mut self, opening: Opening) -> Result<Outcome> {
        let Opening { ask, arguments, repeat, sealed_call, quote } = opening;
        let key = key_id(&ask.agent, &ask.key);
        if let Some((earlier, bound)) = self.keys.get(&key) {
            return if *bound == arguments { self.current(earlier) } else { Err(Error::KeyReused) };
        }
        if !repeat && let Some(earlier) = self.retried_by(&ask) {
            self.bind_key(key, &earlier, arguments);
            return self.current(&earlier);
        }
        let Some(quote) = quote else { return Ok(Outcome::Nothing) };

        let id = ask.id.clone();
        let request = match self.choose(&ask, &quote, None)? {
            None => Request::refused(ask, None, quote.unpayable.clone()),
            Some((candidate, Decision { verdict, reasons })) => match verdict {
                Verdict::Refuse
                    if !quote.is_fresh
                        && reasons.iter().any(|reason| reason.code == Code::InsufficientFunds) =>
                {
                    return Ok(Outcome::MaybeShort);
                }
                Verdict::Refuse => Request::refused(ask, Some(candidate.terms.clone()), reasons),
                Verdict::Ask => Request::waiting(ask, candidate.terms.clone(), reasons, self.now),
                Verdict::Allow => {
                    let authority = Authority::Policy { revision: self.agent(&ask.agent)?.policy_revision };
                    let mut request = Request::waiting(ask, candidate.terms.clone(), reasons, self.now);
                    request.authorize(authority, self.now).map_err(Error::internal)?;
                    self.sign(&mut request, candidate)?;
                    request
                }
            },
        };
        self.bind_key(key, &id, arguments);
        self.writes.calls.extend(sealed_call.map(|sealed| (id, sealed)));
        self.store(request)
    }

    fn retried_by(&self, ask: &Ask) -> Option<RequestId> {
        let is_twin = |request: &&Request| {
            request.ask.agent == ask.agent
                && request.ask.purpose.fingerprint() == ask.purpose.fingerprint()
                && request.absorbs_retries_until().is_some_and(|until| until > self.now)
        };
        self.requests.values().rfind(is_twin).map(|request| request.id().clone())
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

    /// The signing gate: records the one attempt that may then be signed.
    fn sign(&self, request: &mut Request, candidate: &Candidate) -> Result<()> {
        let (Ok(sight), Some(signable)) = (&candidate.sight, &candidate.signable) else {
            return Err(Error::internal("an offer was chosen that cannot be signed"));
        };
        let longest = self.settings.ceilings.signature_seconds(&self.agent(&request.ask.agent)?.policy);
        let lifetime = Duration::from_secs(signable.timeout_seconds.min(longest.into()));
        let valid_before = Timestamp::from_seconds((self.now + lifetime).seconds());
        let instrument =
            Instrument::Authorization { nonce: signable.claim, valid_before, echo: signable.echo.clone() };
        request
            .sign(0, &candidate.terms, Attempt { from_block: sight.block, instrument }, self.now)
            .map_err(Error::internal)
    }

    fn change(&mut self, id: &RequestId, change: Change) -> Result<Outcome> {
        let mut request = self.requests.get(id).ok_or(Error::NotFound("request"))?.clone();
        let mut response = None;
        let changed = match change {
            Change::Approve { approval, evidence, candidate } => {
                return self.approve(request, approval, evidence, &candidate);
            }
            Change::Proceed(quote) => return self.proceed(request, &quote),
            Change::Decline if request.expires_at().is_none() => return Err(ALREADY_ANSWERED),
            Change::Decline => {
                request.close(Ending::Rejected, vec![Code::Declined.because("The card holder declined.")])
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
            Change::Sighted { step, sighting, is_final } => {
                self.sighted(&mut request, step, sighting, is_final)
            }
            Change::Expired { step, is_consumed: false, .. } => request.release(step),
            Change::Expired { step, is_consumed: true, finalized } => request.land(
                step,
                Landing {
                    at: self.now,
                    block: finalized.number,
                    block_hash: finalized.hash,
                    transaction: None,
                },
            ),
            Change::Reorganised { step, block_hash } => request.reopen(step, block_hash),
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

    fn sighted(
        &self,
        request: &mut Request,
        step: usize,
        sighting: Sighting,
        is_final: bool,
    ) -> Result<(), WrongState> {
        let transfer = &request.steps().get(step).ok_or(WrongState)?.transfer;
        if sighting.payer != transfer.payer || sighting.symbol != transfer.amount.symbol {
            Err(WrongState)
        } else if sighting.paid == Some((transfer.payee, transfer.amount.units)) {
            let Sighting { block, block_hash, transaction, .. } = sighting;
            request.land(step, Landing { at: self.now, block, block_hash, transaction: Some(transaction) })
        } else if is_final {
            // The claim went on something else, so this step can never land.
            request.release(step)
        } else {
            Err(WrongState)
        }
    }

    fn approve(
        &mut self,
        mut request: Request,
        approval: Box<Approval>,
        evidence: Evidence,
        candidate: &Candidate,
    ) -> Result<Outcome> {
        if request.expires_at().is_none_or(|expiry| expiry <= self.now) {
            return Err(ALREADY_ANSWERED);
        }
        if request.approval(self.currency, approval.over_limit).as_ref() != Some(&*approval)
            || candidate.terms != approval.terms
        {
            return Err(CHANGED_SINCE);
        }
        let decision = self.judge(&request.ask, candidate, Some(&request))?;
        let changed = match decision.verdict {
            Verdict::Refuse => request.close(Ending::Rejected, decision.reasons),
            _ if decision.is_over_limit() && !approval.over_limit => return Err(CHANGED_SINCE),
            _ => request.authorize(Authority::Holder { approval, evidence }, self.now),
        };
        changed.map_err(Error::internal)?;
        self.store(request)
    }

    /// Signs an approved request if the seller still offers what was approved and the agent still stands.
    fn proceed(&mut self, mut request: Request, quote: &Quote) -> Result<Outcome> {
        let Some(approved) = request.terms().filter(|_| request.status() == Status::Approved).cloned() else {
            return self.current(request.id());
        };
        if request.lapse(self.now).is_ok() {
            return self.store(request);
        }
        let mandate = self.mandate(&request.ask.agent)?;
        let objections = mandate.objections(&request.ask.purpose, &approved.transfer);
        let covered = quote
            .candidates
            .iter()
            .filter(|candidate| candidate.terms.transfer.is_within(&approved.transfer));
        match covered.min_by_key(|candidate| candidate.terms.transfer.amount.units) {
            _ if !objections.is_empty() => {
                let ending = if mandate.revoked { Ending::Cancelled } else { Ending::Rejected };
                request.close(ending, objections).map_err(Error::internal)?;
            }
            Some(Candidate { sight: Err(reason), .. }) => {
                request.postpone(reason.clone(), self.now).map_err(Error::internal)?
            }
            Some(candidate) => self.sign(&mut request, candidate)?,
            None => return self.reconsider(request, quote),
        }
        self.store(request)
    }

    /// Frees the reservation, and puts the seller's new terms to the policy and then to the holder.
    fn reconsider(&mut self, mut request: Request, quote: &Quote) -> Result<Outcome> {
        let was = request
            .terms()
            .map(|terms| format!("{} to {}", terms.transfer.amount, terms.transfer.payee.short()))
            .unwrap_or_default();
        let changed = Code::TermsChanged.because(format!(
            "The seller changed its terms after approval; they were {was}. Nothing was paid."
        ));
        request.close(Ending::Rejected, vec![changed.clone()]).map_err(Error::internal)?;
        self.put(request.clone())?;

        let with_cause = |reasons| [vec![changed], reasons].concat();
        let reconsidered = match self.choose(&request.ask, quote, Some(&request))? {
            None => Request::refused(request.ask, None, with_cause(quote.unpayable.clone())),
            Some((candidate, Decision { verdict: Verdict::Ask, reasons })) => {
                Request::waiting(request.ask, candidate.terms.clone(), reasons, self.now)
            }
            Some((candidate, decision)) => {
                Request::refused(request.ask, Some(candidate.terms.clone()), with_cause(decision.reasons))
            }
        };
        self.store(reconsidered)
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
        let unsigned =
            self.requests.values().filter(|request| request.ask.agent == *id && request.is_unsigned());
        for mut request in unsigned.cloned().collect::<Vec<_>>() {
            request
                .close(Ending::Cancelled, vec![Code::AgentRevoked.because("The agent was revoked.")])
                .map_err(Error::internal)?;
            self.put(request)?;
        }
        Ok(Outcome::Nothing)
    }
}
