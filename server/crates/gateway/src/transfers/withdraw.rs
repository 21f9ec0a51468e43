//! The holder takes money out. It becomes a request like any other, which they then approve with a passkey.

use purser_domain::{
    ids::{RequestId, WalletId},
    money::Units,
    network::NetworkId,
    request::{Ask, Request},
    terms::{Purpose, Transfer},
};

use super::{Order, order::quote};
use crate::{
    Error, HolderHandle, Result,
    ledger::{
        Opening, Quote,
        holdings::{self, HoldingKey},
    },
};

impl HolderHandle {
    /// The amount may be `all`. Asking twice for the same while the first is open gives the first.
    pub async fn withdraw(
        &self,
        wallet: &WalletId,
        network: &NetworkId,
        mut order: Order,
    ) -> Result<Request> {
        let (core, holder, now) = (&self.core, &*self.holder, self.now());
        let network = self.settings().networks.get(network).ok_or(Error::NotFound("network"))?;
        let is_everything = ["all", "max"].contains(&order.amount.trim().to_lowercase().as_str());
        if is_everything {
            // Only for the fee, which does not depend on it. It must not be too small for the relayer.
            order.amount = self.settings().relayer.minimum_amount.to_string();
        }
        let transfer = order.transfer(&core.open_wallet(&holder.id, wallet).await?.owner, network)?;
        let id = RequestId::new(now, core.entropy.bytes());
        let ask = Ask::new(
            id.clone(),
            None,
            id.as_str(),
            Purpose::Withdrawal {
                digest: core.vault.digest("withdrawal", &serde_json::to_vec(&(&transfer, is_everything))?),
            },
            now,
        );
        let opening = Opening::new(ask.clone(), ask.purpose.fingerprint(), false);
        core.catch_up(&network.id).await;
        let quoted = |_| self.quote_withdrawal(&ask, &transfer, is_everything);
        core.open(&holder.id, opening, quoted).await?.into_request()
    }

    async fn quote_withdrawal(&self, ask: &Ask, transfer: &Transfer, is_everything: bool) -> Result<Quote> {
        let mut quote = quote(&self.core, &self.holder, ask, transfer, true).await?;
        let Some(candidate) = quote.candidates.first_mut().filter(|_| is_everything) else {
            return Ok(quote);
        };
        let symbol = &transfer.amount.symbol;
        let holding = holdings::load(&self.core.db, &self.holder.id)
            .await?
            .remove(&HoldingKey::of(transfer, symbol))
            .unwrap_or_default();
        let free = holding.cover(
            candidate.sight.as_ref().map_err(|reason| Error::Unavailable(reason.message.clone()))?.balance,
        );
        let fee = candidate
            .terms
            .fee
            .as_ref()
            .filter(|fee| fee.most.symbol == *symbol)
            .map_or(Units::ZERO, |fee| fee.most.units);
        if free <= fee {
            return Err(Error::Invalid(format!(
                "This wallet has no {symbol} to withdraw, once fees and unsettled payments are set aside."
            )));
        }
        candidate.terms.transfer.amount.units = free.saturating_sub(fee);
        candidate.terms = candidate.priced(candidate.terms.clone());
        Ok(quote)
    }
}
