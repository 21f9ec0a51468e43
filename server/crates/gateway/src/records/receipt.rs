//! Issues a receipt: what was paid, who allowed it and what came of it, signed by the wallet that paid.

use purser_chains::statement;
use purser_domain::{
    B256, Bytes,
    ids::{AgentId, RequestId},
    intent::{Approval, Evidence},
    money::{Amount, Currency},
    policy::Policy,
    request::{Authority, Delivery, Request},
    sha256,
    terms::{Purpose, Terms},
    time::Timestamp,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentHandle, Error, HolderHandle, Result,
    db::{Json, sql},
    gateway::Core,
    holders::Holder,
    ledger::requests,
    payments::Lookup,
};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signed {
    pub receipt: Value,
    pub signature: Bytes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Receipt {
    pub version: u32,
    pub issuer: String,
    pub request_id: RequestId,
    pub agent_id: Option<AgentId>,
    pub purpose: Purpose,
    /// What was signed, which may be cheaper than what was approved.
    pub terms: Terms,
    pub currency: Currency,
    pub allowed_by: AllowedBy,
    pub transaction: Option<String>,
    pub block: u64,
    pub fee_paid: Option<Amount>,
    pub settled_at: Timestamp,
    pub delivery: Option<Delivery>,
    pub content_sha256: Option<B256>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum AllowedBy {
    Policy(Box<Policy>),
    Approval(Box<Approved>),
    /// The earlier approval that granted the lease.
    Lease(Box<Approved>),
    /// It only gets back what an escrow holds, which needs nobody's leave.
    Remedy,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Approved {
    pub approval: Approval,
    pub proof: Evidence,
}

/// SHA-256 of compact JSON with sorted keys, so that reformatting a receipt does not spoil it.
pub(super) fn digest(receipt: &Value) -> B256 {
    let mut sorted = receipt.clone();
    sorted.sort_all_objects();
    sha256(sorted.to_string())
}

async fn allowed_by(core: &Core, holder: &Holder, request: &Request) -> Result<AllowedBy> {
    Ok(match request.authority().ok_or(Error::NotFound("receipt"))?.clone() {
        Authority::Holder { approval, evidence, .. } => {
            AllowedBy::Approval(Box::new(Approved { approval: *approval, proof: evidence }))
        }
        Authority::Remedy => AllowedBy::Remedy,
        Authority::Found => return Err(Error::NotFound("receipt")),
        Authority::Policy { revision } => {
            let query = sql!(
                "SELECT policy FROM policy_revisions WHERE agent_id = $1 AND revision = $2",
                request.ask.agent.as_ref(),
                revision
            );
            AllowedBy::Policy(query.one::<Json<_>>(&core.db).await?.0)
        }
        Authority::Lease(id) => AllowedBy::Lease(
            sql!("SELECT granted_by FROM lease_grants WHERE id = $1 AND holder_id = $2", &id, &holder.id)
                .one::<Json<_>>(&core.db)
                .await?
                .0,
        ),
    })
}

/// `None` until the request has settled.
async fn issue(core: &Core, holder: &Holder, request: &Request) -> Result<Option<Value>> {
    let (Some(landing), Some(step), Some((transfer, value))) =
        (request.landing(), request.steps().last(), request.payment())
    else {
        return Ok(None);
    };
    let receipt = serde_json::to_value(Receipt {
        version: 1,
        issuer: core.settings.public_url.to_string(),
        request_id: request.id().clone(),
        agent_id: request.ask.agent.clone(),
        purpose: request.ask.purpose.clone(),
        terms: Terms {
            transfer: transfer.clone(),
            value,
            fee: request.fee().map(|(fee, _)| fee.clone()),
            route: request.route().cloned(),
        },
        currency: holder.currency,
        allowed_by: allowed_by(core, holder, request).await?,
        transaction: landing.transaction.clone(),
        block: landing.block,
        fee_paid: step.fee.as_ref().map(|fee| fee.most.with_units(landing.fee_paid)),
        settled_at: landing.at,
        delivery: request.ask.purpose.site().map(|_| request.delivery()),
        content_sha256: request.content_hash(),
    })?;
    let wallet = core.open_wallet(&holder.id, &step.transfer.wallet).await?;
    Ok(Some(serde_json::to_value(Signed {
        signature: statement::sign(&wallet.keys, step.transfer.payer, digest(&receipt))?,
        receipt,
    })?))
}

impl AgentHandle {
    pub async fn receipt(&self, id: &RequestId) -> Result<Option<Value>> {
        issue(&self.core, &self.agent.holder, &self.find(&Lookup::Id(id.clone())).await?).await
    }
}

impl HolderHandle {
    pub async fn receipt(&self, id: &RequestId) -> Result<Value> {
        issue(&self.core, &self.holder, &requests::get(&self.core.db, &self.holder.id, id).await?)
            .await?
            .ok_or(Error::NotFound("receipt"))
    }
}
