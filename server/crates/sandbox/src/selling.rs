//! Test controls for passes and merchants.

use axum::{
    Json,
    extract::{Path, State},
};
use purser_domain::{
    ids::{MerchantId, PassId},
    money::{Currency, Units},
    policy::{PassRules, PassState},
};
use purser_gateway::{
    Error, Gateway,
    holders::{NewHolder, Proof},
    merchants::{NewMerchant, OwnedMerchant, Scope},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    controls::WithPolicy,
    edge::{Answer, Body, Shared, over_defaults},
};

/// The pass has the server's ceilings as its limits, so that only the key's policy binds until they are changed.
pub async fn create_pass(State(sandbox): Shared, Body(body): Body<WithPolicy>) -> Answer {
    let holder = sandbox.holder();
    let (policy, ceilings) = (body.policy(&holder).await?, &holder.settings().ceilings);
    let (wallet, network) = policy
        .wallets
        .first()
        .zip(policy.networks.first())
        .ok_or_else(|| Error::invalid("A pass needs a wallet and a network."))?;
    let rules = PassRules {
        state: PassState::Active,
        per_payment: ceilings.per_payment,
        per_day: ceilings.per_day,
        expires_at: None,
    };
    let pass = holder.create_pass("Test pass", wallet, network, rules).await?;
    let (agent, key) = holder.create_key(&pass, body.name(), &policy, Proof::TestControl).await?;
    Ok(Json(json!({ "passId": pass, "agentId": agent, "agentKey": key.expose() })))
}

pub async fn change_pass(
    State(sandbox): Shared,
    Path(id): Path<PassId>,
    Body(fields): Body<Map<String, Value>>,
) -> Answer {
    let holder = sandbox.holder();
    let rules = over_defaults(&holder.pass(&id).await?.rules, fields)?;
    holder.change_pass(&id, |_| rules, Proof::TestControl).await?;
    Ok(Json(json!(rules)))
}

/// Each has an owner of its own, so that its takings never mix with the sandbox holder's balance.
pub async fn open_merchant(gateway: &Gateway, owner_name: &str, name: &str) -> Result<OwnedMerchant, Error> {
    let owner =
        gateway.operator().create_holder(&NewHolder { name: owner_name, currency: Currency::Usd }).await?;
    let wallet = owner.wallets().await?.pop().ok_or(Error::NotFound("wallet"))?;
    let network = owner.settings().networks.iter().next().ok_or(Error::NotFound("network"))?;
    let new = NewMerchant { name, network: &network.id, payout: &wallet.addresses.evm.to_string() };
    owner.merchant(owner.open_merchant(new, Proof::TestControl).await?).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Wanted {
    name: Option<String>,
    webhook_url: Option<String>,
}

pub async fn create_merchant(State(sandbox): Shared, Body(wanted): Body<Wanted>) -> Answer {
    let owned = open_merchant(
        &sandbox.gateway,
        "Merchant's owner",
        wanted.name.as_deref().unwrap_or("Test merchant"),
    )
    .await?;
    let webhook_secret =
        owned.set_webhook(wanted.webhook_url.as_deref().unwrap_or_default(), Proof::TestControl).await?;
    let key = owned.create_key("Test key", &Scope::ALL.into(), Proof::TestControl).await?;
    Ok(Json(json!({
        "merchantId": owned.merchant().id,
        "secretKey": key.expose(),
        "terminal": owned.terminals().await?.pop().map(|terminal| terminal.id),
        "payoutAddress": owned.merchant().payout,
        "webhookSecret": webhook_secret.as_ref().map(|secret| secret.expose()),
    })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TerminalChange {
    daily_cap: Option<Units>,
    active: Option<bool>,
}

pub async fn change_terminal(
    State(sandbox): Shared,
    Path(id): Path<MerchantId>,
    Body(change): Body<TerminalChange>,
) -> Answer {
    let owned = sandbox.gateway.operator().merchant(id).await?;
    let terminal = owned.terminals().await?.into_iter().next().ok_or(Error::NotFound("terminal"))?.id;
    owned.change_terminal(&terminal, change.daily_cap, change.active.unwrap_or(true)).await?;
    Ok(Json(json!({ "terminal": terminal })))
}
