//! The signing gate. Every attempt is recorded here, with the agent's standing checked once more.

use std::time::Duration;

use purser_chains::expiring::Signing;
use purser_domain::{
    money::Units,
    policy::{Decision, Verdict},
    reason::{Code, Reason},
    request::{Attempt, Authorization, Ending, Expiring, Instrument, Request, Status, StepState},
    route::Action,
    time::Timestamp,
};

use crate::{
    Error, Result,
    ledger::{Candidate, Outcome, Quote, books::Books},
};

const REMEDY_LIFE: Duration = Duration::from_secs(600);

impl Books<'_> {
    pub(super) fn signature_life(&self, request: &Request) -> Result<Duration> {
        // An agent that could shorten this could make a dispute or a mint miss every block.
        if request.ask.purpose.is_remedy() || request.current().is_some_and(|(_, step)| step.is_mint()) {
            return Ok(REMEDY_LIFE);
        }

        Ok(Duration::from_secs(
            self.settings.ceilings.signature_seconds(self.mandate(&request.ask)?.policy).into(),
        ))
    }

    pub(crate) fn objections(&self, request: &Request) -> Result<Vec<Reason>> {
        let terms = request.terms().ok_or_else(|| Error::internal("an authorized request has no terms"))?;
        let mut objections = self.mandate(&request.ask)?.objections(&request.ask.purpose, terms);
        let has_swap_left = request
            .steps()
            .iter()
            .any(|step| step.is_open() && matches!(step.action, Some(Action::Swap { .. })));
        objections.retain(|objection| objection.code != Code::SlippageLimit || has_swap_left);
        Ok(objections)
    }

    /// Ends an approved request that is too old, or whose agent no longer stands. Returns whether it did.
    /// A mint is never turned away.
    pub(super) fn turn_away(&self, request: &mut Request) -> Result<bool> {
        if request.lapse(self.now).is_ok() {
            return Ok(true);
        }
        let objections = self.objections(request)?;
        let ending = if self.mandate(&request.ask)?.revoked { Ending::Cancelled } else { Ending::Rejected };
        Ok(!objections.is_empty() && request.stop(ending, objections).is_ok())
    }

    pub(super) fn sign(&self, request: &mut Request, candidate: &Candidate) -> Result<()> {
        let sight = candidate
            .sight
            .as_ref()
            .map_err(|_| Error::internal("an offer was chosen that cannot be signed"))?;
        let Some(signable) = &candidate.signable else {
            let reason =
                Code::InsufficientFunds.because("The wallet no longer holds enough for this payment.");
            return request.postpone(reason, self.now).map_err(Error::internal);
        };
        let (index, step) = request.current().ok_or_else(|| Error::internal("no step is open"))?;
        let most_cost = step.fee.as_ref().map_or(Units::ZERO, |fee| fee.most.units);
        let lifetime = Duration::from_secs(signable.timeout_seconds).min(self.signature_life(request)?);
        let instrument = match signable.draft.as_deref() {
            Some((unsigned, wallet)) => {
                let signing = Signing {
                    keys: &wallet.keys,
                    transfer: &candidate.terms.transfer,
                    most_cost,
                    taken: &self.claims,
                    now: self.now,
                    lifetime,
                };
                match unsigned.sign(&signing)? {
                    Ok(signed) => {
                        Instrument::Expiring(Box::new(Expiring { echo: signable.echo.clone(), ..signed }))
                    }
                    Err(reason) => return request.postpone(reason, self.now).map_err(Error::internal),
                }
            }
            None => Instrument::Authorization(Authorization {
                nonce: signable.claim,
                valid_before: Timestamp::from_seconds((self.now + lifetime).seconds()),
                echo: signable.echo.clone(),
            }),
        };
        request
            .sign(index, &candidate.terms, Attempt { from_block: sight.block, instrument }, self.now)
            .map_err(Error::internal)
    }

    pub(super) fn sign_leg(
        &mut self,
        mut request: Request,
        step: usize,
        candidate: &Candidate,
    ) -> Result<Outcome> {
        if request.current_leg().is_none_or(|(index, leg)| index != step || leg.state != StepState::Reserved)
        {
            return self.current(request.id());
        }
        if self.turn_away(&mut request)? {
            return self.store(request);
        }
        if request
            .current_leg()
            .and_then(|(_, leg)| leg.arrival())
            .is_some_and(|arrival| self.claims.contains(&arrival))
        {
            let reason =
                Code::InputsBusy.because("Another swap into this asset is under way, so this one waits.");
            request.postpone(reason, self.now).map_err(Error::internal)?;
        } else {
            self.sign(&mut request, candidate)?;
        }
        self.store(request)
    }

    /// Signs for an approved purchase if the seller still offers what was approved.
    /// If a route comes first, this only checks the offer before that starts.
    pub(super) fn proceed(&mut self, mut request: Request, quote: &Quote) -> Result<Outcome> {
        let is_payable = request
            .current()
            .is_some_and(|(_, step)| step.action.is_none() && step.state == StepState::Reserved);
        let Some(approved) =
            request.terms().filter(|_| is_payable || request.status() == Status::Approved).cloned()
        else {
            return self.current(request.id());
        };
        if !self.turn_away(&mut request)? {
            let covered = quote
                .candidates
                .iter()
                .filter(|candidate| candidate.terms.transfer.is_within(&approved.transfer));
            match covered.min_by_key(|candidate| candidate.terms.transfer.amount.units) {
                Some(Candidate { sight: Err(reason), .. }) => {
                    request.postpone(reason.clone(), self.now).map_err(Error::internal)?
                }
                Some(_) if !is_payable => {}
                Some(candidate) => self.sign(&mut request, candidate)?,
                None => return self.reconsider(request, quote),
            }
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
        request.stop(Ending::Rejected, vec![changed.clone()]).map_err(Error::internal)?;
        if request.status() != Status::Rejected {
            return self.store(request);
        }
        self.put(request.clone())?;

        let with_cause = |reasons| [vec![changed], reasons].concat();
        let reconsidered = match self.choose(&request.ask, quote, Some(&request))? {
            None => Request::refused(request.ask, None, with_cause(quote.unpayable.clone())),
            Some((candidate, Decision { verdict: Verdict::Ask, reasons, .. })) => {
                Request::waiting(request.ask, candidate.terms.clone(), reasons, self.now)
            }
            Some((candidate, decision)) => {
                Request::refused(request.ask, Some(candidate.terms.clone()), with_cause(decision.reasons))
            }
        };
        self.store(reconsidered)
    }
}
