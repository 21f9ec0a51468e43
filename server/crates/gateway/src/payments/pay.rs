//! An agent asks to pay for a resource.

use std::time::Duration;

use purser_domain::{
    ids::{RequestId, WalletId},
    money::Micros,
    request::Ask,
    sanitize,
    terms::Purpose,
};
use tokio::time::Instant;

use super::{
    Call, Lookup, Report, Response, Source,
    deliver::deliver,
    quote::{Probed, probe},
    status::MAX_WAIT,
};
use crate::{
    AgentHandle, Error, Result,
    ledger::{Opening, Outcome, Permit},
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

/// `None` unless it is 1 to 255 bytes of printable text.
pub(crate) fn usable_key(key: &str) -> Option<&str> {
    Some(key.trim()).filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()) && !key.contains(char::is_control))
}

pub(super) fn check_key(key: &str) -> Result<&str> {
    usable_key(key).ok_or_else(|| Error::invalid("idempotencyKey must be 1 to 255 bytes of printable text."))
}

impl AgentHandle {
    pub(crate) fn ask(&self, purpose: Purpose, key: &str, reason: Option<&str>) -> Result<Ask> {
        let (now, agent) = (self.now(), Some(self.agent.id.clone()));
        let reason = reason.and_then(|reason| sanitize::name(reason, 300));
        Ok(Ask {
            reason,
            ..Ask::new(RequestId::new(now, self.core.entropy.bytes()), agent, check_key(key)?, purpose, now)
        })
    }

    pub(super) fn ask_to_buy(
        &self,
        call: &Call,
        source: &Source,
        key: &str,
        reason: Option<&str>,
    ) -> Result<Ask> {
        let network = source.network.as_deref().map(|name| self.network_called(name)).transpose()?;
        Ok(Ask {
            wallet: source.wallet.as_deref().map(WalletId::from),
            network: network.map(|network| network.id.clone()),
            ..self.ask(call.purpose(&self.core.vault)?, key, reason)?
        })
    }

    pub async fn pay(&self, purchase: Purchase) -> Result<Paid> {
        let (core, holder) = (&self.core, &self.agent.holder.id);
        let deadline = Instant::now() + purchase.wait.min(MAX_WAIT);
        let wait = || deadline.saturating_duration_since(Instant::now());
        let mut opening = self.opening(&purchase)?;
        if let Some(earlier) = core.precedent(holder, &opening).await? {
            return Ok(Paid::Request(Box::new(self.follow(earlier, wait()).await?)));
        }

        let buyer = self.buyer(&purchase.source, &purchase.call).await?;
        let challenge = match probe(core, &purchase.call).await? {
            Probed::Priced(challenge) => challenge,
            Probed::Free(response) => return Ok(Paid::Free(response)),
        };
        opening.ask.description.clone_from(&challenge.description);
        opening.sealed_call = purchase.call.seal(&core.vault, &opening.ask.id)?;
        let ask = opening.ask.clone();
        // Fresh balances are asked for only when the cached ones fell short.
        let (buyer, asked, challenge) = (&buyer, &ask, &challenge);
        let quote = |is_fresh| async move {
            let quote = buyer.quote(asked, challenge, is_fresh).await?;
            if is_fresh { Box::pin(self.with_funding(asked, quote)).await } else { Ok(quote) }
        };
        let report = match core.open(holder, opening, quote).await? {
            Outcome::Signed(permit) => match self.deliver_inline(permit, &purchase.call).await? {
                Some(report) if report.request.is_answered() => report,
                _ => self.status(Lookup::Id(ask.id), wait()).await?,
            },
            outcome => self.follow(outcome.into_request()?, wait()).await?,
        };
        Ok(Paid::Request(Box::new(report)))
    }

    fn opening(&self, purchase: &Purchase) -> Result<Opening> {
        let ask =
            self.ask_to_buy(&purchase.call, &purchase.source, &purchase.key, purchase.reason.as_deref())?;
        let ask = Ask { max_value: purchase.max_value, ..ask };
        // The reason and the wait are left out: a model that retries seldom repeats them word for word.
        let arguments = serde_json::to_vec(&(
            ask.purpose.fingerprint(),
            ask.purpose.protocol(),
            ask.max_value,
            &ask.wallet,
            &ask.network,
        ))?;
        Ok(Opening::new(ask, self.core.vault.digest("arguments", &arguments), purchase.repeat))
    }

    /// Delivery goes on in a task of its own, so that a caller who hangs up loses nothing that was paid for.
    async fn deliver_inline(&self, permit: Permit, call: &Call) -> Result<Option<Report>> {
        let (core, holder, call) = (self.core.clone(), self.agent.holder.id.clone(), call.clone());
        let delivery = self.core.tasks.spawn(async move { deliver(&core, &holder, &permit, &call).await });
        match tokio::time::timeout(INLINE_WAIT, delivery).await {
            Ok(report) => report.map_err(Error::internal)?.map(Some),
            Err(_) => Ok(None),
        }
    }
}
