//! Asks a seller for its terms, and turns its offers into candidates for the ledger.

use std::sync::Arc;

use http::{StatusCode, header};
use purser_domain::{
    reason::{Code, Reason},
    request::Ask,
    sanitize,
    terms::{Terms, Transfer},
    x402::{self, Challenge, ChallengeError, Offer, Payable},
};

use super::{Call, Response};
use crate::{
    AgentHandle, Error, Result,
    agents::Agent,
    gateway::Core,
    holders::OpenWallet,
    ledger::{Candidate, Quote, Signable},
    outbound::{Bounds, Incoming, SendError},
    registry,
    transfers::Drafting,
};

/// Each takes several calls to the chain.
const MOST_DRAFTS: usize = 4;

/// Where an agent wants to pay from, as it wrote it. Either may be left out where there is one answer.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub wallet: Option<String>,
    pub network: Option<String>,
}

pub(crate) enum Probed {
    Priced(Challenge),
    Free(Response),
}

pub(crate) async fn probe(core: &Core, call: &Call) -> Result<Probed> {
    let unusable =
        |why: &dyn std::fmt::Display| Error::Seller(format!("The seller at {} {why}.", call.site()));
    let answer =
        core.transport.send(call.outgoing(Bounds::PROBE)?).await.map_err(|error| unusable(&error))?;
    if answer.is_interrupted {
        return Err(unusable(&SendError::Interrupted));
    }
    if answer.status.is_success() {
        return Ok(Probed::Free(answer.into()));
    }
    if answer.status != StatusCode::PAYMENT_REQUIRED {
        return Err(unusable(&describe_failure(&answer)));
    }
    let mpp = is_mpp(&answer).then(Offer::mpp);
    let mut challenge = match read_challenge(core, &answer) {
        Err(ChallengeError::NotX402) if mpp.is_some() => Challenge::default(),
        read => read.map_err(|error| unusable(&format!("cannot be paid: {error}")))?,
    };
    challenge.offers.extend(mpp);
    Ok(Probed::Priced(challenge))
}

pub(super) fn read_challenge(core: &Core, answer: &Incoming) -> Result<Challenge, ChallengeError> {
    let header = answer.headers.get(x402::REQUIRED_HEADER).map(|value| value.as_bytes());
    Challenge::read(header, &answer.body, &core.settings.networks)
}

fn is_mpp(answer: &Incoming) -> bool {
    answer
        .headers
        .get_all(header::WWW_AUTHENTICATE)
        .iter()
        .any(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"payment "))
}

fn describe_failure(answer: &Incoming) -> String {
    let status = answer.status.as_u16();
    match answer.headers.get(header::LOCATION).and_then(|value| value.to_str().ok()) {
        Some(location) if answer.status.is_redirection() => {
            format!(
                "redirects to “{}”, and Purser follows no redirects. Call again with that url if you trust it",
                sanitize::line(location, 300)
            )
        }
        _ => match sanitize::line(&String::from_utf8_lossy(&answer.body), 300) {
            words if words.is_empty() => format!("answered {status}, not a price"),
            words => format!("answered {status}, not a price: “{words}”"),
        },
    }
}

/// Everything about a purchase but the seller's offers.
pub(super) struct Buyer<'a> {
    pub core: &'a Arc<Core>,
    pub agent: &'a Agent,
    pub wallet: Arc<OpenWallet>,
    pub call: &'a Call,
}

impl AgentHandle {
    pub(super) async fn buyer<'a>(&'a self, source: &Source, call: &'a Call) -> Result<Buyer<'a>> {
        let wallet = self
            .core
            .open_wallet(&self.agent.holder.id, &self.wallet_to_pay_from(source.wallet.as_deref())?)
            .await?;
        Ok(Buyer { core: &self.core, agent: &self.agent, wallet, call })
    }
}

impl Buyer<'_> {
    pub async fn quote(&self, ask: &Ask, challenge: &Challenge, is_fresh: bool) -> Result<Quote> {
        let (mut candidates, mut unpayable) = (Vec::new(), Vec::new());
        for offer in &challenge.offers {
            match self.payable(ask, offer) {
                Ok(payable) => candidates.push(self.candidate(ask, payable, &candidates, is_fresh).await?),
                Err(reason) if unpayable.contains(&reason) => {}
                Err(reason) => unpayable.push(reason),
            }
        }
        Ok(Quote { candidates, unpayable, is_fresh })
    }

    pub fn payable<'o>(&self, ask: &Ask, offer: &'o Offer) -> Result<&'o Payable, Reason> {
        let (payable, networks) =
            (offer.payable.as_ref().map_err(Clone::clone)?, &self.core.settings.networks);
        match &ask.network {
            Some(only) if *only != payable.network => Err(Code::UnsupportedNetwork.because(format!(
                "This offer is on {}, and the agent asked to pay on {}.",
                networks.name_of(&payable.network),
                networks.name_of(only)
            ))),
            _ => match (payable.lock(), self.call.escrow) {
                (Some(_), false) => Err(Code::UnsupportedScheme
                    .because("This offer is for a payment into escrow. Set escrow to true to take it.")),
                (None, true) => Err(Code::UnsupportedScheme
                    .because("This offer pays the seller at once, and the agent asked for escrow.")),
                (Some(lock), _) if !self.call.is_job_of(lock) => Err(Code::InvalidOffer
                    .because("The seller's escrow terms are for a request other than this one.")),
                _ => Ok(payable),
            },
        }
    }

    /// An EVM chain is read once for each asset, however many offers are in it.
    async fn candidate(
        &self,
        ask: &Ask,
        payable: &Payable,
        earlier: &[Candidate],
        is_fresh: bool,
    ) -> Result<Candidate> {
        let network = self.core.settings.networks.get(&payable.network).ok_or(Error::NotFound("network"))?;
        let transfer = Transfer {
            escrow: payable.lock().map(|lock| Box::new(lock.terms.clone())),
            ..self.wallet.owner(network).transfer(network, payable.payee, payable.amount.clone())
        };
        if !network.family.is_evm() {
            if earlier.iter().filter(|other| other.terms.transfer.payer.evm().is_none()).count()
                >= MOST_DRAFTS
            {
                let passed_over = Code::InvalidOffer.because(
                    "Only the first four offers on Solana and Cardano that suit the call are considered.",
                );
                let unsigned = Candidate::read(self.core, &self.agent.holder, transfer, None, false).await?;
                return Ok(Candidate { sight: Err(passed_over), ..unsigned });
            }
            let drafting = Drafting {
                core: self.core,
                holder: &self.agent.holder,
                ask,
                transfer: &transfer,
                offer: Some(payable),
                is_fresh,
            };
            let mut candidate = drafting.candidate().await?;
            if candidate.sight.is_ok()
                && let Some(reason) = registry::objection(self.core, &transfer, self.call.url()).await
            {
                candidate.sight = Err(reason);
            }
            return Ok(candidate);
        }
        let terms = Terms::new(transfer, None, None);
        let candidate = match earlier.iter().find_map(|other| other.for_sibling(&terms)) {
            Some(candidate) => candidate,
            None => Candidate::read(self.core, &self.agent.holder, terms.transfer, None, is_fresh).await?,
        };
        let claim = self.wallet.keys.claim(Some(&self.agent.id), &ask.key, 0);
        Ok(Candidate {
            signable: Some(Signable {
                claim,
                timeout_seconds: payable.timeout_seconds,
                echo: Some(payable.echo.clone()),
                draft: None,
            }),
            ..candidate
        })
    }
}
