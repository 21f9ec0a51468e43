//! A new request, or the earlier one that it is a retry of.

use purser_domain::{
    policy::{Decision, Verdict},
    reason::Code,
    request::{Ask, Request},
};

use crate::{
    Error, Result,
    ledger::{Candidate, Opening, Outcome, Quote, books::Books, requests::key_id},
    sales::Errand,
};

impl Books<'_> {
    pub(super) fn open(&mut self, opening: Opening) -> Result<Outcome> {
        let Opening { ask, arguments, repeat, sealed_call, quote, errand } = opening;
        let key = key_id(ask.agent.as_ref(), &ask.key);
        if let Some(errand) = &errand
            && !self.admit(errand, &ask, &key, quote.as_ref())?
        {
            return Ok(Outcome::Nothing);
        }
        if let Some((earlier, bound)) = self.keys.get(&key) {
            return if *bound == arguments { self.current(earlier) } else { Err(Error::KeyReused) };
        }
        if !repeat && let Some(earlier) = self.retried_by(&ask)? {
            let earlier = earlier.id().clone();
            self.bind_key(key, &earlier, arguments);
            return self.current(&earlier);
        }
        let Some(quote) = quote else { return Ok(Outcome::Nothing) };

        let id = ask.id.clone();
        let is_short = |candidate: &Candidate| {
            let reasons = self.judge(&ask, candidate, None).into_iter().flat_map(|decision| decision.reasons);
            reasons
                .map(|reason| reason.code)
                .any(|code| matches!(code, Code::InsufficientFunds | Code::InsufficientGas))
        };
        let (request, chosen) = match self.choose(&ask, &quote, None)? {
            None => (Request::refused(ask, None, quote.unpayable.clone()), None),
            Some((_, decision))
                if !quote.is_fresh
                    && decision.verdict == Verdict::Refuse
                    && quote.candidates.iter().any(is_short) =>
            {
                return Ok(Outcome::MaybeShort);
            }
            Some((candidate, decision)) => (self.decided(ask, candidate, decision)?, Some(candidate)),
        };
        match &errand {
            // The merchant is told why, and can ask again under the same key.
            Some(Errand::Refund(_)) if request.expires_at().is_none() => {
                return Ok(Outcome::Request(Box::new(request)));
            }
            Some(errand) => self.tills.remember(errand.replay(), id.as_str()),
            None => {}
        }
        self.bind_key(key, &id, arguments);
        self.writes.calls.extend(sealed_call.map(|sealed| (id, sealed)));
        let paid = chosen.filter(|_| request.authority().is_some());
        let outcome = self.store(request)?;
        if let Some(candidate) = paid {
            self.note_balance(candidate);
        }
        Ok(outcome)
    }

    /// The merchant's side of the checks. A token's hash is its request's key, so a key that is taken is a used token.
    fn admit(&mut self, errand: &Errand, ask: &Ask, key: &str, quote: Option<&Quote>) -> Result<bool> {
        let terms = quote.and_then(|quote| quote.candidates.first()).map(|candidate| &candidate.terms);
        let (sale, terms) =
            ask.purpose.sale().zip(terms).ok_or_else(|| Error::internal("an errand has no sale"))?;
        match errand {
            Errand::Confirm(replay) => {
                self.tills.admit_confirm(&sale.id, replay, !self.keys.contains_key(key))
            }
            Errand::Refund(replay) => self.tills.admit_refund(&sale.id, replay, terms.transfer.amount.units),
        }
    }

    fn decided(&self, ask: Ask, candidate: &Candidate, decision: Decision) -> Result<Request> {
        let terms = candidate.terms.clone();
        match decision.verdict {
            Verdict::Refuse => Ok(Request::refused(ask, Some(terms), decision.reasons)),
            Verdict::Ask => Ok(Request::waiting(ask, terms, decision.reasons, self.now)),
            Verdict::Allow => {
                let authority = self.authority(&ask, decision)?;
                let mut request = Request::waiting(ask, terms, Vec::new(), self.now);
                request.authorize(authority, &candidate.terms, self.now).map_err(Error::internal)?;
                // Nothing more need be read, so it is signed for in the same commit.
                if candidate.signable.is_some() {
                    self.sign(&mut request, candidate)?;
                }
                Ok(request)
            }
        }
    }

    /// If the earlier request breaks this call's own bounds, it is neither this call's answer nor safe to repeat.
    fn retried_by(&self, ask: &Ask) -> Result<Option<&Request>> {
        let is_twin = |request: &&Request| {
            request.ask.agent == ask.agent
                && request.ask.purpose.fingerprint() == ask.purpose.fingerprint()
                && request.absorbs_retries_until().is_some_and(|until| until > self.now)
        };
        let Some(earlier) = self.requests.values().rfind(is_twin) else { return Ok(None) };
        let fits = earlier.payment().is_none_or(|(transfer, value)| {
            ask.max_value.is_none_or(|most| value <= Some(most))
                && ask.wallet.as_ref().is_none_or(|wallet| *wallet == transfer.wallet)
                && ask.network.as_ref().is_none_or(|network| *network == transfer.network)
        });
        fits.then_some(Some(earlier)).ok_or_else(|| Error::Invalid(format!(
            "Request {} is for the same purchase, outside this call's maxAmount, walletId or network. Check it or cancel it, or set repeat to buy again.",
            earlier.id()
        )))
    }
}
