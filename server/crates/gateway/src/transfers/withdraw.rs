//! The holder takes money out. It becomes a request like any other, which they then approve with a passkey.

use purser_domain::{
    ids::{RequestId, WalletId},
    money::Units,
    network::NetworkId,
    request::{Ask, Request},
    terms::{Purpose, Transfer},
};

use super::{Drafting, Order, order::quote};
use crate::{
    Error, HolderHandle, Result,
    ledger::{
        Candidate, Opening, Quote,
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
        let transfer =
            order.transfer(&core.open_wallet(&holder.id, wallet).await?.owner(network), network)?;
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
        if is_everything && transfer.payer.evm().is_none() {
            return quote(&self.core, &self.holder, ask, &self.everything(ask, transfer).await?, true).await;
        }
        let mut quote = quote(&self.core, &self.holder, ask, transfer, true).await?;
        let Some(candidate) = quote.candidates.first_mut().filter(|_| is_everything) else {
            return Ok(quote);
        };
        candidate.terms.transfer.amount.units = self.spare(candidate, Units::ZERO).await?;
        candidate.terms = candidate.priced(candidate.terms.clone());
        Ok(quote)
    }

    /// Where a transaction is drafted for its amount, the amount must be known first.
    async fn everything(&self, ask: &Ask, transfer: &Transfer) -> Result<Transfer> {
        let draft =
            Drafting { core: &self.core, holder: &self.holder, ask, transfer, offer: None, is_fresh: true }
                .draft()
                .await?;
        let draft = draft
            .map_err(|error| Error::Unavailable(format!("The network cannot be used just now: {error}.")))?;
        let candidate = Candidate::read(&self.core, &self.holder, transfer.clone(), draft.fee, true).await?;
        Ok(Transfer {
            amount: transfer.amount.with_units(self.spare(&candidate, draft.kept).await?),
            ..transfer.clone()
        })
    }

    /// All of the candidate's asset but what is promised, and of a network's coin also its fee and `kept`.
    async fn spare(&self, Candidate { terms, sight, .. }: &Candidate, kept: Units) -> Result<Units> {
        let symbol = &terms.transfer.amount.symbol;
        let holding =
            holdings::get(&self.core.db, &self.holder.id, &HoldingKey::of(&terms.transfer, symbol)).await?;
        let free = holding
            .cover(sight.as_ref().map_err(|reason| Error::Unavailable(reason.message.clone()))?.balance);
        let fee = terms.fee.iter().filter(|fee| fee.most.symbol == *symbol);
        let spare = fee.fold(free, |free, fee| free.saturating_sub(fee.most.units).saturating_sub(kept));
        (spare > Units::ZERO).then_some(spare).ok_or_else(|| {
            Error::Invalid(format!(
                "This wallet has no {symbol} to withdraw, once fees and unsettled payments are set aside."
            ))
        })
    }
}
