//! A merchant of another holder's, and keys that can pay it.

use purser_domain::{
    ids::PassId,
    money::{Currency, Micros, Units},
    policy::{PassRules, PassState},
    sale::Sale,
};
use purser_gateway::{
    Gateway, MerchantHandle, Result,
    holders::{NewHolder, Proof},
    merchants::{NewMerchant, OwnedMerchant, Scope},
    sales::NewSale,
};
use serde_json::Value;

use super::{USDC, World, network};

pub struct Shop {
    pub owned: OwnedMerchant,
    secret_key: String,
}

impl Shop {
    pub async fn on(&self, node: &Gateway) -> MerchantHandle {
        node.visitor().authenticate_merchant(&self.secret_key, Scope::Write).await.unwrap()
    }

    pub async fn sale(&self, usdc: u128, key: &str) -> Sale {
        let terminal = self.owned.terminals().await.unwrap().remove(0).id;
        let new = NewSale { units: Units(usdc * USDC), terminal, description: None, metadata: [].into() };
        self.owned.create_sale(new, key).await.unwrap()
    }

    pub async fn read(&self, sale: &Sale) -> Sale {
        self.owned.sale(&sale.id).await.unwrap()
    }
}

impl World {
    pub async fn shop(&self) -> Shop {
        let owner = self
            .gateway
            .operator()
            .create_holder(&NewHolder { name: "Owner", currency: Currency::Usd })
            .await
            .unwrap();
        let payout = owner.wallets().await.unwrap()[0].addresses.evm;
        self.chain.set_balance(payout, Units(1000 * USDC));
        let new = NewMerchant { name: "Shop", network: &network().id, payout: &payout.to_string() };
        let owned =
            owner.merchant(owner.open_merchant(new, Proof::TestControl).await.unwrap()).await.unwrap();
        let secret_key =
            owned.create_key("Key", &Scope::ALL.into(), Proof::TestControl).await.unwrap().expose().into();
        Shop { owned, secret_key }
    }

    pub async fn new_pass(&self, per_day: u32) -> PassId {
        let rules = PassRules {
            state: PassState::Active,
            per_payment: Micros::whole(50),
            per_day: Micros::whole(per_day),
            expires_at: None,
        };
        self.holder
            .create_pass("Pass", &self.holder.wallets().await.unwrap()[0].id, &network().id, rules)
            .await
            .unwrap()
    }

    pub async fn key(&self, pass: &PassId, changes: Value) -> String {
        self.holder
            .create_key(pass, "Key", &self.policy(changes).await, Proof::TestControl)
            .await
            .unwrap()
            .1
            .expose()
            .into()
    }

    pub async fn mint(&self, key: &str, shop: &Shop, usdc: u128) -> Result<String> {
        let key = self.gateway.visitor().authenticate_key(key, None).await?;
        Ok(key.mint(shop.owned.merchant().id, Units(usdc * USDC)).await?.token.expose().into())
    }

    /// Mints a token for a new sale, and confirms it.
    pub async fn buy(&self, key: &str, shop: &Shop, usdc: u128) -> Sale {
        let token = self.mint(key, shop, usdc).await.unwrap();
        shop.owned
            .confirm(&shop.sale(usdc, &token).await.id, &token, &format!("confirm {token}"))
            .await
            .unwrap()
    }
}
