//! What the chain shows of an entry, and whether that fits what is about to be paid.

use purser_chains::{
    ChainError,
    cardano::{Entry, Pricing, Source},
};
use purser_domain::{
    address::Address,
    escrow::REGISTRY_POLICY,
    money::Amount,
    network::{Family, Network, Realm},
    reason::{Code, Reason},
    sanitize,
    terms::Transfer,
};
use url::Url;

use crate::{
    AgentHandle, Error, Result,
    gateway::Core,
    networks::unavailable,
    payments::{Call, Probed, probe},
};

#[derive(Clone, Debug)]
pub struct Finding {
    /// `entry`, `endpoint`, `seller` or `price`.
    pub check: &'static str,
    /// `None` if there was nothing to compare.
    pub holds: Option<bool>,
    pub words: String,
}

#[derive(Clone, Debug, Default)]
pub struct Verification {
    /// The entry's own word.
    pub name: Option<String>,
    pub holder: Option<Address>,
    pub findings: Vec<Finding>,
}

impl Verification {
    pub const LIMITS: &str = "Anyone can mint an entry and write anything in it. This shows who holds it and what it says, and not that the agent is honest or is who it says.";

    pub fn failure(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.holds == Some(false))
    }
}

/// What a seller, or whoever is asking, says about an entry.
struct Claim<'a> {
    id: &'a str,
    url: Option<&'a Url>,
    seller: Option<Address>,
    price: Option<&'a Amount>,
}

fn finding(check: &'static str, holds: Option<bool>, [yes, no, unknown]: [&str; 3]) -> Finding {
    Finding { check, holds, words: holds.map_or(unknown, |holds| if holds { yes } else { no }).to_owned() }
}

fn is_under(url: &Url, base: &str) -> bool {
    let rest = Url::parse(base)
        .ok()
        .filter(|base| base.origin() == url.origin())
        .and_then(|base| url.path().strip_prefix(base.path().trim_end_matches('/')));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn price_finding(network: &Network, entry: &Entry, price: Option<&Amount>) -> Finding {
    let is_ours = |source: &&Source| {
        let name = if network.realm == Realm::Main { "Mainnet" } else { "Preprod" };
        source.network == name
            && matches!(network.family, Family::Cardano { escrow, .. } if source.contract.parse() == Ok(escrow))
    };
    let pricings: Vec<_> = entry.sources.iter().filter(is_ours).map(|source| &source.pricing).collect();
    let is_listed = |price: &Amount| {
        let asset =
            network.asset(&price.symbol).and_then(|asset| asset.mint).unwrap_or("lovelace").replace('.', "");
        pricings.iter().any(|pricing| matches!(pricing, Pricing::Fixed(rows) if *rows == [(asset.clone(), price.units.to_string())]))
    };
    let (holds, unknown) = match price.map(is_listed) {
        _ if pricings.is_empty() => {
            return finding(
                "price",
                Some(false),
                ["", "The entry names no payment through Masumi's escrow on this network.", ""],
            );
        }
        Some(false) if pricings.iter().any(|pricing| matches!(pricing, Pricing::Dynamic)) => {
            (None, "The entry leaves the price to the seller, so it was not checked.")
        }
        holds => (holds, "No offer was seen, so the price was not checked."),
    };
    finding(
        "price",
        holds,
        ["The price is the one in the entry.", "The price is not the one in the entry.", unknown],
    )
}

async fn verify(
    core: &Core,
    network: &Network,
    Claim { id, url, seller, price }: Claim<'_>,
) -> Result<Verification, ChainError> {
    let lacking = |why| Verification {
        findings: vec![finding("entry", Some(false), ["", why, ""])],
        ..Verification::default()
    };
    let Some(monitor) = core.monitors.get(&network.id).filter(|_| id.starts_with(REGISTRY_POLICY)) else {
        return Ok(lacking("That identifier is not under the policy of Masumi's V2 registry."));
    };
    monitor.verify(core.now()).await?;
    let Some(entry) = monitor.chain.cardano()?.entry(id).await? else {
        return Ok(lacking("The chain has no such entry. An entry that is updated gets a new identifier."));
    };
    let key = |address: Address| address.cardano().map(|address| address.payment());
    let findings = vec![
        finding("entry", Some(true), ["The entry exists under the registry's policy.", "", ""]),
        finding(
            "endpoint",
            url.map(|url| is_under(url, &entry.base_url)),
            [
                "The URL is under the entry's endpoint.",
                "The URL is not under the entry's endpoint.",
                "No URL was given to check.",
            ],
        ),
        finding(
            "seller",
            seller.map(|seller| entry.holder.is_some_and(|holder| key(holder) == key(seller))),
            [
                "The seller's key holds the entry.",
                "The seller's key does not hold the entry.",
                "No seller's address was given to check.",
            ],
        ),
        price_finding(network, &entry, price),
    ];
    Ok(Verification { name: sanitize::name(&entry.name, 100), holder: entry.holder, findings })
}

/// `None` unless the payment is into escrow, for a seller that claims an entry.
pub(crate) async fn check_sale(
    core: &Core,
    transfer: &Transfer,
    url: &Url,
) -> Option<Result<Verification, Reason>> {
    let (id, network) =
        (transfer.escrow.as_ref()?.agent.as_deref()?, core.settings.networks.get(&transfer.network)?);
    let claim = Claim { id, url: Some(url), seller: Some(transfer.payee), price: Some(&transfer.amount) };
    Some(verify(core, network, claim).await.map_err(|error| unavailable(network, &error)))
}

/// A seller that claims an entry which is not its own is not paid.
pub(crate) async fn objection(core: &Core, transfer: &Transfer, url: &Url) -> Option<Reason> {
    match check_sale(core, transfer, url).await? {
        Ok(verification) => Some(Code::RegistryMismatch.because(format!(
            "The seller claims a registry entry that does not fit. {}",
            verification.failure()?.words
        ))),
        Err(reason) => Some(reason),
    }
}

impl AgentHandle {
    /// With a `url`, its escrow offer gives the price, and the seller unless one is named.
    pub async fn verify_agent(
        &self,
        id: &str,
        url: Option<&str>,
        seller: Option<&str>,
        network: Option<&str>,
    ) -> Result<Verification> {
        let (network, id) = (self.cardano_network(network)?, id.trim().to_lowercase().replace('.', ""));
        if !(56..=120).contains(&id.len()) || hex::decode(&id).is_err() {
            return Err(Error::invalid(
                "agentIdentifier must be a policy id and an asset name, in hexadecimal.",
            ));
        }
        let named = seller.map(|seller| {
            seller.parse().ok().filter(|seller| network.has(*seller)).ok_or_else(|| {
                Error::Invalid(format!("sellerAddress is not an address on {}.", network.name))
            })
        });
        let (named, call) =
            (named.transpose()?, url.map(|url| Call::new(url, None, [].into(), None)).transpose()?);
        let offers = match &call {
            Some(call) if let Ok(Probed::Priced(challenge)) = probe(&self.core, call).await => {
                challenge.offers
            }
            _ => Vec::new(),
        };
        let offer = offers
            .into_iter()
            .flat_map(|offer| offer.payable)
            .find(|offer| offer.network == network.id && offer.lock().is_some());
        let claim = Claim {
            id: &id,
            url: call.as_ref().map(Call::url),
            seller: named.or(offer.as_ref().map(|offer| offer.payee)),
            price: offer.as_ref().map(|offer| &offer.amount),
        };
        verify(&self.core, network, claim)
            .await
            .map_err(|error| Error::Unavailable(unavailable(network, &error).message))
    }
}
