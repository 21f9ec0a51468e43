//! Test controls, which script the holder through the same use cases as the app.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    middleware,
    routing::{get, post},
};
use purser_domain::{
    address::Address,
    decimal,
    ids::{AgentId, RequestId},
    money::Units,
    policy::{Controls, LeaseTerms, Policy},
    request::Request as Payment,
    time::DAY,
};
use purser_gateway::{Error, HolderHandle, holders::Proof};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Sandbox,
    edge::{Answer, Body, Shared, over_defaults, require_control_token, sign_in},
    new_holder, selling, token,
};

/// Long enough to outlast any moving of the clock that a test would want.
const TOKEN_LIFETIME: Duration = DAY.saturating_mul(3650);

pub fn router(sandbox: Arc<Sandbox>) -> Router {
    Router::new()
        .route("/agents", post(create_agent))
        .route("/agents/{id}/revoke", post(revoke_agent))
        .route("/agents/{id}/policy", post(set_policy))
        .route("/connections/{code}/approve", post(approve_connection))
        .route("/requests", get(waiting))
        .route("/requests/{id}/approve", post(approve))
        .route("/requests/{id}/decline", post(decline))
        .route("/controls", post(set_controls))
        .route("/passes", post(selling::create_pass))
        .route("/passes/{id}", post(selling::change_pass))
        .route("/merchants", post(selling::create_merchant))
        .route("/merchants/{id}/terminal", post(selling::change_terminal))
        .route("/faucet", post(faucet))
        .route("/clock", post(advance_clock))
        .route("/reset", post(reset))
        .route_layer(middleware::from_fn_with_state(sandbox.clone(), require_control_token))
        .route("/sign-in/{token}", get(sign_in))
        .with_state(sandbox)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WithPolicy {
    name: Option<String>,
    #[serde(default)]
    policy: Map<String, Value>,
}

impl WithPolicy {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("Test agent")
    }

    /// Omitted fields keep their defaults, with every wallet and network in scope.
    pub async fn policy(&self, holder: &HolderHandle) -> Result<Policy, Error> {
        over_defaults(&holder.default_policy().await?, self.policy.clone())
    }
}

async fn create_agent(State(sandbox): Shared, Body(body): Body<WithPolicy>) -> Answer {
    let holder = sandbox.holder();

    let (id, token) = holder
        .create_agent(body.name(), &body.policy(&holder).await?, TOKEN_LIFETIME, Proof::TestControl)
        .await?;
    Ok(Json(json!({ "agentId": id, "token": token.expose() })))
}

async fn revoke_agent(State(sandbox): Shared, Path(id): Path<AgentId>) -> Answer {
    sandbox.holder().revoke_agent(&id).await?;
    Ok(Json(json!({ "agentId": id })))
}

async fn set_policy(State(sandbox): Shared, Path(id): Path<AgentId>, Body(body): Body<WithPolicy>) -> Answer {
    let holder = sandbox.holder();
    let policy = body.policy(&holder).await?;
    holder.set_policy(&id, holder.agent(&id).await?.policy_revision, &policy, Proof::TestControl).await?;
    Ok(Json(json!({ "agentId": id, "policy": policy })))
}

async fn approve_connection(
    State(sandbox): Shared,
    Path(code): Path<String>,
    Body(body): Body<WithPolicy>,
) -> Answer {
    let holder = sandbox.holder();
    let policy = body.policy(&holder).await?;
    let id = holder.approve_connection(&holder.enter_code(&code).await?, &policy, Proof::TestControl).await?;
    Ok(Json(json!({ "agentId": id })))
}

fn summary(request: &Payment) -> Value {
    let transfer = request.payment().map(|(transfer, _)| transfer);
    json!({
        "requestId": request.id(),
        "agentId": request.ask.agent,
        "status": request.status(),
        "amount": transfer.map(|transfer| transfer.amount.decimal()),
        "asset": transfer.map(|transfer| &transfer.amount.symbol),
        "network": transfer.map(|transfer| &transfer.network),
        "payee": transfer.map(|transfer| transfer.payee),
        "site": request.ask.purpose.site(),
        "paymentIntentId": request.ask.purpose.sale().map(|sale| &sale.id),
        "reason": request.ask.reason,
        "reasons": request.reasons(),
    })
}

async fn waiting(State(sandbox): Shared) -> Answer {
    let (operator, mut requests) = (sandbox.gateway.operator(), Vec::new());
    // A refund waits for its merchant's owner, who is another holder.
    for holder in operator.holders().await? {
        requests.extend(
            operator.holder(&holder.id).await?.inbox().await?.iter().map(|listed| summary(&listed.request)),
        );
    }
    Ok(Json(json!({ "requests": requests })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WithLease {
    lease: Option<LeaseTerms>,
}

/// The id is a request's, a refund's, or that of a payment intent which waits for the sandbox's holder.
async fn find(sandbox: &Sandbox, id: RequestId) -> Result<(HolderHandle, RequestId), Error> {
    let is_for_sale = |request: &Payment| {
        request.ask.purpose.merchant().is_some_and(|sale| sale.id.as_str() == id.as_str())
    };
    let waiting = sandbox.holder().inbox().await?.into_iter().find(|listed| is_for_sale(&listed.request));
    let id = waiting.map_or_else(
        || id.as_str().replacen("re_", "req_", 1).as_str().into(),
        |listed| listed.request.ask.id,
    );
    Ok((sandbox.gateway.operator().holder_of(&id).await?, id))
}

async fn approve(State(sandbox): Shared, Path(id): Path<RequestId>, Body(body): Body<WithLease>) -> Answer {
    let (holder, id) = find(&sandbox, id).await?;
    let digest = holder.review(&id).await?.question.map(|question| question.digest).unwrap_or_default();
    Ok(Json(summary(&holder.approve(&id, digest, body.lease, Proof::TestControl).await?)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declining {
    #[serde(default)]
    note: String,
}

async fn decline(State(sandbox): Shared, Path(id): Path<RequestId>, Body(body): Body<Declining>) -> Answer {
    let (holder, id) = find(&sandbox, id).await?;
    Ok(Json(summary(&holder.decline(&id, &body.note).await?)))
}

async fn set_controls(State(sandbox): Shared, Body(fields): Body<Map<String, Value>>) -> Answer {
    let holder = sandbox.gateway.operator().holder(&sandbox.holder().holder().id).await?;
    let controls: Controls = over_defaults(&holder.holder().controls, fields)?;
    holder.change_controls(|_| controls, Proof::TestControl).await?;
    Ok(Json(json!(controls)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Faucet {
    address: Address,
    amount: String,
}

async fn faucet(State(sandbox): Shared, Body(Faucet { address, amount }): Body<Faucet>) -> Answer {
    let units = decimal::parse(&amount, token::asset().decimals)
        .map_err(|error| Error::Invalid(format!("amount: {error}")))?;
    let transaction = token::faucet(&sandbox.chain, address, Units(units)).map_err(Error::invalid)?;
    sandbox.gateway.operator().forget_balances();
    Ok(Json(json!({ "transaction": transaction })))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Advance {
    advance_seconds: u32,
}

async fn advance_clock(State(sandbox): Shared, Body(advance): Body<Advance>) -> Answer {
    sandbox.clock.advance(advance.advance_seconds).map_err(Error::internal)?;
    // What fell due is done before answering, unless a slow seller holds it up.
    let workers = sandbox.gateway.workers();
    let catch_up = tokio::spawn(async move {
        for network in workers.settings().networks.iter() {
            drop(workers.watch_once(&network.id).await);
        }
        drop(workers.run_jobs_once().await);
    });
    drop(tokio::time::timeout(Duration::from_secs(5), catch_up).await);
    Ok(Json(json!({ "now": sandbox.holder().now() })))
}

async fn reset(State(sandbox): Shared) -> Answer {
    let fresh = new_holder(&sandbox.gateway, &sandbox.chain).await.map_err(Error::internal)?;
    let old = std::mem::replace(&mut *sandbox.holder.write(), fresh.clone());
    sandbox.seller.reset();
    old.sign_out_everywhere(Proof::TestControl).await?;
    for agent in old.agents(None, usize::MAX).await? {
        old.revoke_agent(&agent.id).await?;
    }
    Ok(Json(json!({ "address": fresh.wallets().await?.first().map(|wallet| wallet.addresses.evm) })))
}
