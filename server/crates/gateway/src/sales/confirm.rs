//! A merchant confirms a payment intent with an agent's token, which opens a request in the payer's ledger.

use http::StatusCode;
use purser_domain::{
    ids::SaleId,
    reason::{Code, Reason},
    request::Ask,
    sale::{Sale, SaleState},
    sha256,
};

use super::{Errand, Replay, tills::Till};
use crate::{
    Error, MerchantHandle, Result,
    ledger::{Opening, Quote},
    passes::PaymentToken,
    relayer::Sponsor,
    secrets::hash_token,
    transfers::relayed,
};

/// Nothing has been recorded, so the same key and token can be sent again.
fn not_now(Reason { code, message }: Reason) -> Error {
    match code {
        Code::GasBudgetExceeded => {
            Error::coded(StatusCode::TOO_MANY_REQUESTS, "gas_budget_exceeded", message)
        }
        _ => Error::Unavailable(message),
    }
}

/// An endpoint's hiccup is no reason to decline a payer.
fn usable(quote: Quote) -> Result<Quote> {
    match quote.candidates.first().map(|candidate| (&candidate.sight, candidate.terms.value)) {
        Some((Err(reason), _)) => Err(not_now(reason.clone())),
        Some((_, None)) => {
            Err(Error::Unavailable("There is no current price for this payment. Try again shortly.".into()))
        }
        _ => Ok(quote),
    }
}

impl MerchantHandle {
    /// Returns once the outcome is on disk. A decline is on the sale, and is no error.
    pub async fn confirm(&self, id: &SaleId, token: &str, key: &str) -> Result<Sale> {
        let (core, merchant) = (&self.core, &*self.merchant);
        let replay = Replay::new(merchant.id, key, &("confirm", id, hash_token(token)))?;
        if !token.trim().starts_with("zpt_") {
            return Err(Error::parameter(
                "agent_token",
                "agent_token must be an agent's payment token, which starts with zpt_.",
            ));
        }
        // The key is read first: if it is there, the sale that is read next has its outcome.
        let (earlier, sale) = (replay.earlier(&core.db).await?, self.sale(id).await?);
        if earlier.is_some() {
            return Ok(sale);
        }
        match PaymentToken::find(core, token, merchant, id, sale.amount.units).await? {
            Some(token) if sale.state == SaleState::Open => self.charge(&sale, token, replay).await?,
            _ => {
                let mut till = Till::lock(core, merchant.id, id, Some(&replay)).await?;
                till.tills.admit_confirm(id, &replay, false)?;
                till.commit(core).await?;
            }
        }
        self.sale(id).await
    }

    async fn charge(
        &self,
        sale: &Sale,
        PaymentToken { agent, ask, transfer }: PaymentToken,
        replay: Replay,
    ) -> Result<()> {
        let core = &self.core;
        if let Some(reason) = core
            .relay_obstacle(self.merchant.network(self.settings())?, &Sponsor::Merchant(sale.merchant))
            .await?
        {
            return Err(not_now(reason));
        }
        let ask = Ask { description: sale.description.clone(), ..ask };
        let errand = Some(Errand::Confirm(replay));
        let opening = Opening { errand, ..Opening::new(ask.clone(), sha256(sale.id.as_str()), true) };
        let (holder, ask, transfer) = (&agent.holder, &ask, &transfer);
        let quote =
            |is_fresh| async move { usable(relayed::quote(core, holder, ask, transfer, is_fresh).await?) };
        core.open(&holder.id, opening, quote).await.map(drop)
    }
}
