//! An agent asks to pay for a resource.

use std::{collections::BTreeSet, time::Duration};

use purser_domain::{
    ids::{RequestId, WalletId},
    money::Micros,
    request::Ask,
    sanitize,
    x402::Challenge,
};

use super::{
    Call, Lookup, Report, Response, Source,
    deliver::deliver,
    quote::{Buyer, Probed, probe},
};
use crate::{
    AgentHandle, Error, Result,
    ledger::{Command, Opening, Outcome, Permit, requests},
    networks,
};

const MAX_KEY_BYTES: usize = 255;
/// Clients give up on a call after about a minute. A slower seller's answer is kept for a later poll.
const INLINE_WAIT: Duration = Duration::from_secs(35);

pub struct Purchase {
    pub call: Call,
    pub source: Source,
    pub key: String,
    pub max_value: Option<Micros>,
    pub reason: Option<String>,
    /// Buy again even if an identical purchase is recent.
    pub repeat: bool,
    /// How long to wait for the holder.
    pub wait: Duration,
}

pub enum Paid {
    Request(Box<Report>),
    /// The seller asked for no payment, so no request was made and the key is unused.
    Free(Response),
}

pub(super) fn check_key(key: &str) -> Result<&str> {
    let key = key.trim();
    if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
        return Err(Error::invalid("idempotencyKey must be 1 to 255 bytes of printable text."));
    }
    Ok(key)
}

impl AgentHandle {
    pub(super) fn ask_for(&self, call: &Call, key: &str) -> Result<Ask> {
        let now = self.now();
        Ok(Ask {
            id: RequestId::new(now, self.core.entropy.bytes()),
            agent: self.agent.id.clone(),
            key: key.to_owned(),
            created_at: now,
            purpose: call.purpose(&self.core.vault)?,
            reason: None,
            description: None,
            max_value: None,
        })
    }

    pub async fn pay(&self, purchase: Purchase) -> Result<Paid> {
        let (core, holder) = (&self.core, &self.agent.holder.id);
        let started = tokio::time::Instant::now();
        let mut opening = self.opening(&purchase)?;

        // A retry is answered without troubling the seller, which may be down or may act on every call.
        let mut outcome = Outcome::Nothing;
        if requests::has_precedent(&core.db, &opening.ask, opening.repeat, self.now()).await? {
            outcome = core.submit(holder, Command::Open(Box::new(opening.clone()))).await?;
        }
        if matches!(outcome, Outcome::Nothing) {
            let buyer = self.buyer(&purchase.source).await?;
            let challenge = match probe(core, &purchase.call).await? {
                Probed::Priced(challenge) => challenge,
                Probed::Free(response) => return Ok(Paid::Free(response)),
            };
            opening.ask.description.clone_from(&challenge.description);
            opening.sealed_call = purchase.call.seal(&core.vault, &opening.ask.id)?;
            outcome = self.open(&buyer, opening, &challenge).await?;
        }

        let wait = || purchase.wait.saturating_sub(started.elapsed());
        let report = match outcome {
            Outcome::Signed(permit) => {
                let id = permit.request().id().clone();
                match self.deliver_inline(permit, purchase.call).await? {
                    Some(report) if report.request.is_answered() => report,
                    _ => self.status(Lookup::Id(id), wait()).await?,
                }
            }
            Outcome::Request(request) => self.follow(*request, wait()).await?,
            Outcome::MaybeShort | Outcome::Nothing => {
                return Err(Error::internal("a quoted request was not recorded"));
            }
        };
        Ok(Paid::Request(Box::new(report)))
    }

    fn opening(&self, purchase: &Purchase) -> Result<Opening> {
        let ask = Ask {
            reason: purchase
                .reason
                .as_deref()
                .map(|reason| sanitize::line(reason, 300))
                .filter(|reason| !reason.is_empty()),
            max_value: purchase.max_value,
            ..self.ask_for(&purchase.call, check_key(&purchase.key)?)?
        };
        // The reason and the wait are left out: a model that retries seldom repeats them word for word.
        let wallet = purchase.source.wallet.as_deref().map(WalletId::from);
        let network = purchase.source.network.as_deref().map(|name| self.network_called(name)).transpose()?;
        let arguments = serde_json::to_vec(&(
            ask.purpose.fingerprint(),
            ask.max_value,
            wallet,
            network.map(|network| &network.id),
        ))?;
        let arguments = self.core.vault.digest("arguments", &arguments);
        Ok(Opening { ask, arguments, repeat: purchase.repeat, sealed_call: None, quote: None })
    }

    /// Decides on cached balances, and reads the chain only if they fall short.
    async fn open(&self, buyer: &Buyer<'_>, opening: Opening, challenge: &Challenge) -> Result<Outcome> {
        let submit = async |is_fresh| {
            let quote = Some(buyer.quote(&opening.ask, challenge, is_fresh).await?);
            self.core
                .submit(&self.agent.holder.id, Command::Open(Box::new(Opening { quote, ..opening.clone() })))
                .await
        };
        match submit(false).await? {
            Outcome::MaybeShort => {
                // A payment that has landed unseen is both gone from the balance and still reserved.
                let offered: BTreeSet<_> = challenge
                    .offers
                    .iter()
                    .flat_map(|offer| &offer.payable)
                    .map(|payable| &payable.network)
                    .collect();
                for network in offered {
                    if let Some(monitor) = self.core.monitors.get(network) {
                        // If this fails, so will the balance, and the refusal will say why.
                        drop(networks::watch(&self.core, monitor).await);
                    }
                }
                submit(true).await
            }
            outcome => Ok(outcome),
        }
    }

    /// Delivery goes on in a task of its own, so that a caller who hangs up loses nothing that was paid for.
    async fn deliver_inline(&self, permit: Permit, call: Call) -> Result<Option<Report>> {
        let (core, holder) = (self.core.clone(), self.agent.holder.id.clone());
        let delivery = self.core.tasks.spawn(async move { deliver(&core, &holder, &permit, &call).await });
        match tokio::time::timeout(INLINE_WAIT, delivery).await {
            Ok(report) => report.map_err(Error::internal)?.map(Some),
            Err(_) => Ok(None),
        }
    }
}
