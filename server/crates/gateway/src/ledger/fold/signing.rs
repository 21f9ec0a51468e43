//! The signing gate. Every attempt is recorded here, with the agent's standing checked once more.

use std::time::Duration;

use purser_chains::{
    evm::transaction::{self, Unsigned},
    expiring::Signing,
};
use purser_domain::{
    audit::Event,
    gas::Bid,
    money::Units,
    policy::{Decision, Verdict},
    reason::{Code, Reason},
    request::{
        Attempt, Authorization, Ending, Expiring, Instrument, Request, Status, StepState, Transaction,
    },
    time::Timestamp,
};

use crate::{
    Error, Result,
    ledger::{Candidate, Outcome, Outlook, Quote, books::Books},
};

/// A transaction that has waited this long for a block is offered again at a higher price.
const SLOW_AFTER: Duration = Duration::from_secs(30);
const REMEDY_LIFE: Duration = Duration::from_secs(600);

impl Books<'_> {
    fn signature_life(&self, request: &Request) -> Result<Duration> {
        // An agent that could shorten this could make its holder's dispute miss every block.
        if request.ask.purpose.is_remedy() {
            return Ok(REMEDY_LIFE);
        }

        Ok(Duration::from_secs(
            self.settings.ceilings.signature_seconds(self.mandate(&request.ask)?.policy).into(),
        ))
    }

    pub(crate) fn objections(&self, request: &Request) -> Result<Vec<Reason>> {
        let terms = request.terms().ok_or_else(|| Error::internal("an authorized request has no terms"))?;
        Ok(self.mandate(&request.ask)?.objections(&request.ask.purpose, &terms.transfer))
    }

    /// Ends an approved request that is too old, or whose agent no longer stands. Returns whether it did.
    fn turn_away(&self, request: &mut Request) -> Result<bool> {
        if request.lapse(self.now).is_ok() {
            return Ok(true);
        }
        let objections = self.objections(request)?;
        let ending = if self.mandate(&request.ask)?.revoked { Ending::Cancelled } else { Ending::Rejected };
        Ok(!objections.is_empty() && request.close(ending, objections).is_ok())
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
        let lifetime = Duration::from_secs(signable.timeout_seconds).min(self.signature_life(request)?);
        let instrument = match signable.draft.as_deref() {
            Some((unsigned, wallet)) => {
                let most_cost = request.fee().map_or(Units::ZERO, |(fee, _)| fee.most.units);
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
            .sign(0, &candidate.terms, Attempt { from_block: sight.block, instrument }, self.now)
            .map_err(Error::internal)
    }

    /// Signs for an approved purchase if the seller still offers what was approved.
    pub(super) fn proceed(&mut self, mut request: Request, quote: &Quote) -> Result<Outcome> {
        let Some(approved) = request.terms().filter(|_| request.status() == Status::Approved).cloned() else {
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
        request.close(Ending::Rejected, vec![changed.clone()]).map_err(Error::internal)?;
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

    /// Signs a transfer's first transaction, or replaces one that is slow, late or no longer allowed.
    pub(super) fn transact(&mut self, mut request: Request, outlook: &Outlook) -> Result<Outcome> {
        let Some((step, fee)) =
            request.steps().first().and_then(|step| Some((step.clone(), step.fee.clone()?)))
        else {
            return self.current(request.id());
        };
        let last = step.transactions().next_back();
        let (nonce, bid, deadline, why) = match (&step.state, last) {
            (StepState::Reserved, _) if self.turn_away(&mut request)? => return self.store(request),
            (StepState::Reserved, _) if !fee.can_meet(outlook.market) => {
                let reason = Code::FeesRose.because("Network fees have risen past the most that was reserved, so nothing is signed unless they fall.");
                request.postpone(reason, self.now).map_err(Error::internal)?;
                return self.store(request);
            }
            (StepState::Reserved, _) => {
                let deadline = self.now + self.signature_life(&request)?;
                (
                    self.allocate_nonce(&step.transfer, outlook.sent_count),
                    fee.first_bid(outlook.market),
                    deadline,
                    None,
                )
            }
            (StepState::Signed, Some(last)) => {
                match self.replacement(&request, last, outlook, |is_empty| {
                    fee.outbid(last.bid, outlook.market, is_empty)
                })? {
                    Some((bid, why)) => (last.nonce, bid, last.deadline, why),
                    None => {
                        request.check_later(0, self.now).map_err(Error::internal)?;
                        return self.store(request);
                    }
                }
            }
            _ => return self.current(request.id()),
        };
        let is_empty = why.is_some() || last.is_some_and(|last| last.is_empty);
        let network = self
            .settings
            .networks
            .get(&step.transfer.network)
            .ok_or_else(|| Error::internal("a transfer has no network"))?;
        let (hash, raw) = transaction::sign(
            &outlook.wallet.keys,
            &Unsigned { network, transfer: &step.transfer, fee: &fee, nonce, bid, is_empty },
        )?;
        let signed = Transaction { nonce, bid, is_empty, signed_at: self.now, deadline, hash, raw };
        request.transact(0, outlook.block, signed, why, self.now).map_err(Error::internal)?;
        self.record(&Event::TransactionSigned { request: request.id(), nonce, hash, is_empty })?;
        self.store(request)
    }

    /// The next bid, if one is due and fits. It comes with a reason when the transfer is being recalled.
    fn replacement(
        &self,
        request: &Request,
        last: &Transaction,
        outlook: &Outlook,
        outbid: impl Fn(bool) -> Option<Bid>,
    ) -> Result<Option<(Bid, Option<Reason>)>> {
        if outlook.sent_count > last.nonce {
            return Ok(None);
        }
        let cause = match self.objections(request)?.into_iter().next() {
            _ if last.is_empty => None,
            Some(objection) => Some(objection.message),
            None => (self.now >= last.deadline)
                .then(|| "The network did not take the transfer before its deadline.".to_owned()),
        };
        let why = cause.map(|cause| {
            Code::Recalled
                .because(format!("An empty transaction was sent to take this transfer's place. {cause}"))
        });
        let is_due = why.is_some() || self.now.since(last.signed_at) >= SLOW_AFTER;
        Ok(outbid(last.is_empty || why.is_some()).filter(|_| is_due).map(|bid| (bid, why)))
    }
}
