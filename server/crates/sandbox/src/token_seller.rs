//! The demo seller's other scheme: it is a merchant too, and takes payment tokens.

use purser_domain::{
    money::Units,
    sale::{Sale, SaleState},
    time::{MINUTE, Timestamp},
};
use purser_gateway::{Error, Gateway, Result, merchants::OwnedMerchant, sales::NewSale, secrets::hash_token};
use serde_json::{Value, json};

use crate::{selling, token};

pub const SCHEME: &str = "zylopay";
const NAME: &str = "Demo seller";

pub struct TokenSeller(OwnedMerchant);

impl TokenSeller {
    /// The sandbox's first merchant, made at its first start.
    pub async fn open(gateway: &Gateway) -> Result<Self> {
        Ok(Self(match gateway.operator().merchants().await?.first() {
            Some(first) => gateway.operator().merchant(first.id).await?,
            None => selling::open_merchant(gateway, NAME, NAME).await?,
        }))
    }

    /// As an x402 v1 offer.
    pub fn offer(&self, price: u64, resource: &str, description: &str) -> Value {
        let merchant = self.0.merchant();
        json!({
            "scheme": SCHEME,
            "network": crate::SLUG,
            "maxAmountRequired": price.to_string(),
            "resource": resource,
            "description": description,
            "mimeType": "application/json",
            "payTo": merchant.payout,
            "maxTimeoutSeconds": 120,
            "asset": token::contract().to_string(),
            "extra": { "merchantId": merchant.id },
        })
    }

    /// A lost answer can be fetched again for a while. After that, a paid token buys nothing more.
    pub fn is_spent(&self, paid_at: Timestamp) -> bool {
        self.0.now().since(paid_at) > MINUTE * 10
    }

    /// The token names the purchase, so an agent that comes back with it after an approval gets what it paid for.
    pub async fn charge(&self, credential: &str, price: u64, description: &str) -> Result<Sale> {
        let (merchant, purchase) = (&self.0, hash_token(credential));
        let terminal = merchant.terminals().await?.into_iter().next().ok_or(Error::NotFound("terminal"))?.id;
        let new = NewSale {
            units: Units(price.into()),
            terminal,
            description: Some(description.into()),
            metadata: [].into(),
        };
        let sale = merchant.create_sale(new, &format!("intent-{purchase}")).await?;
        match merchant.confirm(&sale.id, credential, &format!("confirm-{purchase}")).await? {
            Sale { state: SaleState::Processing, id, .. } => merchant.await_chain(&id).await,
            sale => Ok(sale),
        }
    }
}
