//! A lease: "this site, up to 2.00, for an hour", granted with an approval.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Protocol, Site};
use crate::{
    address::Address,
    ids::{AgentId, LeaseId, MerchantId},
    intent::Approval,
    money::Micros,
    network::NetworkId,
    terms::{Purpose, Terms},
    time::{DAY, Timestamp},
};

/// What the holder chooses. The total includes the request being approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeaseTerms {
    pub total: Micros,
    pub seconds: u32,
}

impl LeaseTerms {
    pub fn check(self, purpose: &Purpose, terms: &Terms) -> Result<(), &'static str> {
        if !matches!(purpose.protocol(), Protocol::X402 | Protocol::Send)
            || purpose.is_withdrawal()
            || terms.route.is_some()
        {
            Err("This kind of request cannot be leased.")
        } else if terms.total().is_none_or(|value| value > self.total) {
            Err("A lease's total includes this payment, so it cannot be less than that.")
        } else if !(1..=(DAY * 30).as_secs()).contains(&self.seconds.into()) {
            Err("A lease lasts at most 30 days.")
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub id: LeaseId,
    pub agent: AgentId,
    pub protocol: Protocol,
    pub site: Option<Site>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub merchant: Option<MerchantId>,
    pub payee: Address,
    pub asset: String,
    pub network: NetworkId,
    pub total: Micros,
    /// Reserved or paid under it.
    pub used: Micros,
    pub expires_at: Timestamp,
}

impl Lease {
    pub fn granted_by(id: LeaseId, approval: &Approval, now: Timestamp) -> Option<Self> {
        let Approval { agent, purpose, terms, lease, .. } = approval;
        let LeaseTerms { total, seconds } = lease.filter(|lease| lease.check(purpose, terms).is_ok())?;
        Some(Self {
            id,
            agent: agent.clone()?,
            protocol: purpose.protocol(),
            site: purpose.site().cloned(),
            merchant: purpose.merchant().map(|sale| sale.merchant),
            payee: terms.transfer.payee,
            asset: terms.transfer.amount.symbol.clone(),
            network: terms.transfer.network.clone(),
            total,
            used: Micros::ZERO,
            expires_at: now + Duration::from_secs(seconds.into()),
        })
    }

    pub fn left(&self) -> Micros {
        self.total.left_after(self.used)
    }

    /// The caller has checked that the request is this lease's agent's, and within every limit.
    pub fn covers(&self, purpose: &Purpose, terms: &Terms, now: Timestamp) -> bool {
        let transfer = &terms.transfer;
        now < self.expires_at
            && terms.route.is_none()
            && (self.protocol, self.site.as_ref()) == (purpose.protocol(), purpose.site())
            && self.merchant == purpose.merchant().map(|sale| sale.merchant)
            && (self.payee, &self.asset, &self.network)
                == (transfer.payee, &transfer.amount.symbol, &transfer.network)
            && terms.total().is_some_and(|value| value <= self.left())
    }
}
