//! A pass and a merchant for each holder, and a payment to the owner's.

use purser_domain::{
    ids::{AgentId, PassId},
    money::{Micros, Units},
    policy::{Mode, PassRules, PassState, Policy},
};
use purser_gateway::{
    HolderHandle,
    holders::Proof,
    merchants::{NewMerchant, OwnedMerchant, Scope},
    sales::NewSale,
    secrets::Token,
};

use super::scene::{Guest, PRIVATE, Scene, bearer, policy};

struct Kit {
    pass: PassId,
    agent: AgentId,
    agent_key: Token,
    merchant: OwnedMerchant,
    secret_key: Token,
}

async fn kit(holder: &HolderHandle, name: &str) -> Kit {
    let (wallet, network) =
        (holder.wallets().await.unwrap().remove(0), &holder.settings().networks.iter().next().unwrap().id);
    let rules = PassRules {
        state: PassState::Active,
        per_payment: Micros::whole(5),
        per_day: Micros::whole(5),
        expires_at: None,
    };
    let pass = holder.create_pass(name, &wallet.id, network, rules).await.unwrap();
    let policy = Policy { mode: Mode::Autonomous, ask_new_payee: false, ..policy(holder, &wallet.id).await };
    let (agent, agent_key) = holder.create_key(&pass, name, &policy, Proof::TestControl).await.unwrap();
    let new = NewMerchant { name, network, payout: &wallet.addresses.evm.to_string() };
    let merchant =
        holder.merchant(holder.open_merchant(new, Proof::TestControl).await.unwrap()).await.unwrap();
    let secret_key = merchant.create_key(name, &Scope::ALL.into(), Proof::TestControl).await.unwrap();
    Kit { pass, agent, agent_key, merchant, secret_key }
}

impl Scene {
    pub async fn add_selling(&mut self) {
        let kits = [kit(&self.owner, PRIVATE).await, kit(&self.other, "Other").await];
        let agent_key = |kit: &Kit| Guest {
            header: Some(("x-agent-key", kit.agent_key.expose().to_owned())),
            origin: None,
        };
        self.keys.insert("key", kits.each_ref().map(agent_key));
        self.keys.insert("seller", kits.each_ref().map(|kit| bearer(kit.secret_key.expose())));

        let [Kit { pass, agent, agent_key, merchant, .. }, other] = kits;
        let (terminal, units) = (merchant.terminals().await.unwrap().remove(0).id, Units(10_000));
        let sale = async |key| {
            let new = NewSale {
                units,
                terminal: terminal.clone(),
                description: Some(PRIVATE.into()),
                metadata: [].into(),
            };
            merchant.create_sale(new, key).await.unwrap().id
        };
        let (sold, unsold) = (sale("sold").await, sale("unsold").await);
        let key = self.sandbox.gateway().visitor().authenticate_key(agent_key.expose(), None).await.unwrap();
        let token = key.mint(merchant.merchant().id, units).await.unwrap().token;
        merchant.confirm(&sold, token.expose(), "confirm").await.unwrap();
        assert!(merchant.await_chain(&sold).await.unwrap().taken_at().is_some());
        self.things.extend([
            ("pass", pass.to_string()),
            ("keyed", agent.to_string()),
            ("merchant", merchant.merchant().id.to_string()),
            ("shop", other.merchant.merchant().id.to_string()),
            ("secret", merchant.keys().await.unwrap()[0].id.to_string()),
            ("event", merchant.deliveries(1, None).await.unwrap()[0].event.to_string()),
            ("sold", sold.to_string()),
            ("unsold", unsold.to_string()),
            ("terminal", terminal.clone()),
        ]);
    }
}
