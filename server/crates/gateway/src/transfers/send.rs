//! An agent asks to send money to an address.

use std::time::Duration;

use purser_domain::{request::Status, terms::Purpose};

use super::{Order, drive, order::quote};
use crate::{
    AgentHandle, Error, Result,
    ledger::{Opening, Outcome},
    payments::{Lookup, Report, Source},
};

/// What goes with a send, a swap or a bridge.
pub struct Instruction {
    pub source: Source,
    pub key: String,
    pub reason: Option<String>,
    /// Do it again even if an identical one is under way.
    pub repeat: bool,
    pub wait: Duration,
}

impl AgentHandle {
    pub async fn send(&self, order: Order, how: Instruction) -> Result<Report> {
        let (core, holder) = (&self.core, &self.agent.holder);
        let wallet =
            core.open_wallet(&holder.id, &self.wallet_to_pay_from(how.source.wallet.as_deref())?).await?;
        let network = self.network_to_send_on(how.source.network.as_deref())?;
        let transfer = order.transfer(&wallet.owner(network), network)?;
        let digest = core.vault.digest("transfer", &serde_json::to_vec(&transfer)?);
        let ask = self.ask(Purpose::Send { digest }, &how.key, how.reason.as_deref())?;
        let opening = Opening::new(ask.clone(), digest, how.repeat);

        let outcome = match core.precedent(&holder.id, &opening).await? {
            Some(earlier) => Outcome::Request(Box::new(earlier)),
            None => {
                core.open(&holder.id, opening, |is_fresh| quote(core, holder, &ask, &transfer, is_fresh))
                    .await?
            }
        };
        let (is_unsent, request) = (matches!(outcome, Outcome::Signed(_)), outcome.into_request()?);
        if is_unsent || request.status() == Status::Approved {
            // Its job would do the same, but then the answer could not yet say that it was sent.
            let (core, holder, request) = (core.clone(), holder.id.clone(), request.clone());
            self.core
                .tasks
                .spawn(async move { drive(&core, &holder, &request).await })
                .await
                .map_err(Error::internal)??;
        }
        self.status(Lookup::Id(request.id().clone()), how.wait).await
    }
}
