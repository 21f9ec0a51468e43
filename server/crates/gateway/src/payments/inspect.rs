//! Shows a seller's offers and what the policy would do with each. Nothing is recorded.

use std::collections::BTreeMap;

use purser_domain::{
    policy::{Decision, Verdict},
    terms::Terms,
    x402::{Challenge, Offer, Version},
};

use super::{
    Call, Response, Source,
    quote::{Probed, probe},
};
use crate::{AgentHandle, Result, ledger};

pub struct InspectedOffer {
    pub offer: Offer,
    pub terms: Option<Terms>,
    pub decision: Decision,
}

pub enum Inspection {
    Free(Response),
    Priced {
        version: Option<u8>,
        description: Option<String>,
        offers: Vec<InspectedOffer>,
        /// Whether a second probe gave the same offers, if one was asked for.
        is_stable: Option<bool>,
    },
}

impl AgentHandle {
    pub async fn inspect(&self, call: &Call, source: &Source, probe_twice: bool) -> Result<Inspection> {
        // A wrong walletId is an error before the seller is troubled.
        self.wallet_to_pay_from(source.wallet.as_deref())?;
        let challenge = match probe(&self.core, call).await? {
            Probed::Priced(challenge) => challenge,
            Probed::Free(response) => return Ok(Inspection::Free(response)),
        };
        let mut is_stable = None;
        if probe_twice {
            is_stable = Some(
                matches!(probe(&self.core, call).await?, Probed::Priced(again) if again.has_same_offers(&challenge)),
            );
        }

        let Challenge { version, description, offers, .. } = challenge;
        // Each is judged as the kind of payment that it is for.
        let mut inspected = BTreeMap::new();
        for escrow in [false, true] {
            let is_of_kind = |offer: &Offer| {
                offer.payable.as_ref().is_ok_and(|payable| payable.lock().is_some()) == escrow
            };
            let (places, offers): (Vec<_>, Vec<_>) =
                offers.iter().cloned().enumerate().filter(|(_, offer)| is_of_kind(offer)).unzip();
            if !offers.is_empty() {
                inspected.extend(
                    places
                        .into_iter()
                        .zip(self.judge_offers(&call.clone().in_escrow(escrow), source, offers).await?),
                );
            }
        }
        Ok(Inspection::Priced {
            version: version.map(Version::number),
            description,
            offers: inspected.into_values().collect(),
            is_stable,
        })
    }

    async fn judge_offers(
        &self,
        call: &Call,
        source: &Source,
        offers: Vec<Offer>,
    ) -> Result<Vec<InspectedOffer>> {
        let (buyer, ask) =
            (self.buyer(source, call).await?, self.ask_to_buy(call, source, "inspection", None)?);
        let challenge = Challenge { offers, ..Challenge::default() };
        let quote = buyer.quote(&ask, &challenge, false).await?;
        let (offered, quote) = (quote.candidates.len(), self.with_funding(&ask, quote).await?);
        let decisions = ledger::preview(&self.core, &self.agent.holder.id, &ask, &quote.candidates).await?;
        let mut judged: Vec<_> =
            quote.candidates.into_iter().map(|candidate| candidate.terms).zip(decisions).collect();
        // An offer that the wallet is short of is judged by the best route to it.
        for routed in judged.split_off(offered) {
            let is_bettered = |(terms, decision): &&mut (Terms, Decision)| {
                terms.transfer == routed.0.transfer
                    && (routed.1.verdict, routed.0.total()) < (decision.verdict, terms.total())
            };
            if let Some(plain) = judged.iter_mut().find(is_bettered) {
                *plain = routed;
            }
        }
        let mut judged = judged.into_iter();
        let inspect = |offer: Offer| {
            let (terms, decision) = match buyer.payable(&ask, &offer) {
                Ok(_) => judged.next().map(|(terms, decision)| (Some(terms), decision))?,
                Err(reason) => (None, Decision::new(Verdict::Refuse, vec![reason])),
            };
            Some(InspectedOffer { offer, terms, decision })
        };
        Ok(challenge.offers.into_iter().filter_map(inspect).collect())
    }
}
