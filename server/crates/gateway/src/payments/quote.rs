//! Asks a seller for its terms, and turns its offers into candidates for the ledger.

use std::sync::Arc;

use http::{StatusCode, header};
use purser_domain::{
    network::NetworkId,
    price::Price,
    reason::{Code, Reason},
    request::Ask,
    sanitize,
    terms::{Terms, Transfer},
    x402::{self, Challenge, ChallengeError, Offer, Payable},
};

use super::{Call, Response};
use crate::{
    AgentHandle, Error, Result,
    gateway::Core,
    holders::{Holder, OpenWallet},
    ledger::{Candidate, Quote, Signable},
    outbound::{Bounds, Incoming},
};

/// Where an agent wants to pay from, as it wrote it. Either may be left out where there is one answer.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub wallet: Option<String>,
    pub network: Option<String>,
}

pub(super) enum Probed {
    Priced(Challenge),
    Free(Response),
}

pub(super) async fn probe(core: &Core, call: &Call) -> Result<Probed> {
    let unusable =
        |why: &dyn std::fmt::Display| Error::Seller(format!("The seller at {} {why}.", call.site()));
    let answer =
        core.transport.send(call.outgoing(Bounds::PROBE)?).await.map_err(|error| unusable(&error))?;
    if answer.status.is_success() {
        return Ok(Probed::Free(answer.into()));
    }
    if answer.status != StatusCode::PAYMENT_REQUIRED {
        return Err(unusable(&describe_failure(&answer)));
    }
    match read_challenge(core, &answer) {
        Ok(challenge) => Ok(Probed::Priced(challenge)),
        Err(ChallengeError::NotX402) if is_mpp(&answer) => {
            Err(unusable(&"asks for payment by MPP, and Purser pays only by x402"))
        }
        Err(error) => Err(unusable(&format!("cannot be paid: {error}"))),
    }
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
    pub holder: &'a Holder,
    pub wallet: Arc<OpenWallet>,
    pub only_network: Option<NetworkId>,
}

impl AgentHandle {
    pub(super) async fn buyer(&self, source: &Source) -> Result<Buyer<'_>> {
        let wallet = self.wallet_to_pay_from(source.wallet.as_deref())?;
        let only_network = source.network.as_deref().map(|name| self.network_called(name)).transpose()?;
        Ok(Buyer {
            core: &self.core,
            holder: &self.agent.holder,
            wallet: self.core.open_wallet(&self.agent.holder.id, &wallet).await?,
            only_network: only_network.map(|network| network.id.clone()),
        })
    }
}

impl Buyer<'_> {
    pub async fn quote(&self, ask: &Ask, challenge: &Challenge, is_fresh: bool) -> Result<Quote> {
        let (mut candidates, mut unpayable) = (Vec::new(), Vec::new());
        for offer in &challenge.offers {
            match self.payable(offer) {
                Ok(payable) => candidates.push(self.candidate(ask, payable, is_fresh).await?),
                Err(reason) if unpayable.contains(&reason) => {}
                Err(reason) => unpayable.push(reason),
            }
        }
        Ok(Quote { candidates, unpayable, is_fresh })
    }

    pub fn payable<'o>(&self, offer: &'o Offer) -> Result<&'o Payable, Reason> {
        let payable = offer.payable.as_ref().map_err(Clone::clone)?;
        let networks = &self.core.settings.networks;
        match &self.only_network {
            Some(only) if *only != payable.network => Err(Code::UnsupportedNetwork.because(format!(
                "This offer is on {}, and the agent asked to pay on {}.",
                networks.name_of(&payable.network),
                networks.name_of(only)
            ))),
            _ => Ok(payable),
        }
    }

    async fn candidate(&self, ask: &Ask, payable: &Payable, is_fresh: bool) -> Result<Candidate> {
        let network = self.core.settings.networks.get(&payable.network).ok_or(Error::NotFound("network"))?;
        let price = network
            .asset(&payable.amount.symbol)
            .and_then(|asset| Price::fixed(asset, network.realm, self.holder.currency));
        let owner = &self.wallet.owner;
        let transfer = Transfer {
            wallet: owner.wallet.clone(),
            network: network.id.clone(),
            realm: network.realm,
            payer: owner.address,
            payee: payable.payee,
            amount: payable.amount.clone(),
        };
        let claim = self.wallet.keys.claim(&ask.agent, &ask.key, 0);
        Ok(Candidate {
            sight: self
                .core
                .monitors
                .sight(self.core, owner, &network.id, &payable.amount.symbol, is_fresh)
                .await?,
            terms: Terms { transfer, value: price.map(|price| price.value(&payable.amount)) },
            signable: Some(Signable {
                claim,
                timeout_seconds: payable.timeout_seconds,
                echo: payable.echo.clone(),
            }),
        })
    }
}
