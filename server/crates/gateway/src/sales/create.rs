//! A merchant makes a payment intent, or cancels one that has not been paid.

use std::collections::BTreeMap;

use http::StatusCode;
use purser_domain::{
    ids::SaleId,
    money::{Amount, Units},
    sale::{Cancellation, Sale, SaleState},
    sanitize,
};
use serde::Serialize;

use super::{
    Replay,
    tills::{Till, terminal_inactive},
};
use crate::{Error, MerchantHandle, Result, ledger::Change};

/// A million tokens.
const MAX_UNITS: u64 = 1_000_000_000_000;
const MAX_DESCRIPTION_CHARS: usize = 500;

#[derive(Serialize)]
pub struct NewSale {
    pub units: Units,
    pub terminal: String,
    pub description: Option<String>,
    pub metadata: BTreeMap<String, String>,
}

impl NewSale {
    fn check_text(&self) -> Result<()> {
        let is_over = |text: &String, most| text.chars().count() > most;
        if self.description.iter().any(|text| is_over(text, MAX_DESCRIPTION_CHARS)) {
            return Err(Error::parameter("description", "description can be at most 500 characters."));
        }
        if self.metadata.len() > 20
            || self.metadata.iter().any(|(key, value)| is_over(key, 40) || is_over(value, 500))
        {
            return Err(Error::parameter(
                "metadata",
                "metadata can have 20 keys of 40 characters, with values of 500.",
            ));
        }
        Ok(())
    }
}

impl MerchantHandle {
    /// A sale that is not yet stored.
    pub(super) fn blank_sale(&self, amount: Amount) -> Result<Sale> {
        let (limits, merchant) = (self.settings().relayer, &self.merchant);
        if limits.is_too_small(&amount) || amount.units == Units::ZERO {
            let message =
                format!("The least that this server settles is {} {}.", limits.minimum_amount, amount.symbol);
            return Err(Error::coded(StatusCode::BAD_REQUEST, "amount_too_small", message).about("amount"));
        }
        if amount.units.0 > MAX_UNITS.into() {
            return Err(Error::coded(
                StatusCode::BAD_REQUEST,
                "amount_too_large",
                "A payment can be at most a million tokens.",
            )
            .about("amount"));
        }
        Ok(Sale {
            id: SaleId::new(self.now(), self.core.entropy.bytes()),
            merchant: merchant.id,
            network: merchant.network.clone(),
            realm: merchant.realm,
            amount,
            terminal: None,
            description: None,
            metadata: BTreeMap::new(),
            created_at: self.now(),
            state: SaleState::Open,
            payment: None,
            last_decline: None,
            declines: 0,
            refunds: Vec::new(),
        })
    }

    pub async fn create_sale(&self, new: NewSale, key: &str) -> Result<Sale> {
        let (core, replay) = (&self.core, Replay::new(self.merchant.id, key, &("create", &new))?);
        if let Some(earlier) = replay.earlier(&core.db).await? {
            return self.sale(&earlier.as_str().into()).await;
        }
        self.merchant.check_may_trade()?;
        new.check_text()?;
        let blank = self.blank_sale(self.merchant.usdc(self.settings())?.amount(new.units))?;
        let terminal = self
            .terminals()
            .await?
            .into_iter()
            .find(|terminal| terminal.id.eq_ignore_ascii_case(new.terminal.trim()));
        let terminal = terminal.ok_or_else(|| {
            Error::coded(StatusCode::NOT_FOUND, "resource_missing", "This merchant has no such terminal.")
                .about("terminal")
        })?;
        if !terminal.is_active {
            return Err(terminal_inactive());
        }
        let description = new.description.and_then(|text| sanitize::name(&text, MAX_DESCRIPTION_CHARS));
        let sale = Sale { terminal: Some(terminal.id), description, metadata: new.metadata, ..blank };

        let mut till = Till::lock(core, sale.merchant, &sale.id, Some(&replay)).await?;
        if let Some(earlier) = till.tills.earlier(&replay)? {
            drop(till);
            return self.sale(&earlier.as_str().into()).await;
        }
        till.tills.remember(&replay, sale.id.as_str());
        till.tills.put(sale.clone());
        till.commit(core).await.map(|()| sale)
    }

    /// Cancelling again changes nothing, so it needs no key. One that awaits its payer leaves their inbox.
    pub async fn cancel_sale(&self, id: &SaleId, reason: Option<Cancellation>) -> Result<Sale> {
        let sale = self.sale(id).await?;
        match (&sale.state, sale.request()) {
            (SaleState::Canceled { .. }, _) => return Ok(sale),
            (SaleState::AwaitingPayer { .. }, Some((holder, request))) => {
                self.core.change(holder, request, Change::CancelSale(reason)).await?;
            }
            _ => {
                let mut till = Till::lock(&self.core, sale.merchant, id, None).await?;
                till.tills.cancel(id, reason, None)?;
                till.commit(&self.core).await?;
            }
        }
        self.sale(id).await
    }
}
