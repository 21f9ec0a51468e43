//! The part of a holder's ledger that a batch needs, loaded once.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    B256,
    budget::{Budget, Holding},
    ids::{AgentId, LeaseId, PassId, RequestId},
    policy::Lease,
    request::Request,
    time::Timestamp,
};

use super::{budgets::BudgetKey, holdings::HoldingKey, memory::Memory, nonces::AccountKey, writes::Writes};
use crate::{Settings, agents::Agent, gateway::Core, holders::Holder, passes::Pass, sales::Tills};

pub(super) struct Books<'a> {
    pub settings: &'a Settings,
    pub holder: Holder,
    pub now: Timestamp,
    pub agents: BTreeMap<AgentId, Agent>,
    /// How many of each agent's requests wait for the holder.
    pub waiting: BTreeMap<Option<AgentId>, u32>,
    pub keys: BTreeMap<String, (RequestId, B256)>,
    pub requests: BTreeMap<RequestId, Request>,
    pub budgets: BTreeMap<BudgetKey, Budget>,
    pub holdings: BTreeMap<HoldingKey, Holding>,
    pub leases: BTreeMap<LeaseId, Lease>,
    pub nonces: BTreeMap<AccountKey, u64>,
    pub known: BTreeSet<String>,
    pub claims: BTreeSet<String>,
    pub passes: BTreeMap<PassId, Pass>,
    pub tills: Tills,
    pub writes: Writes,
    /// Remembered from earlier batches, and not named by this one.
    pub unanswered: BTreeMap<RequestId, Request>,
    pub has_holdings: bool,
    pub has_waiting: bool,
}

impl<'a> Books<'a> {
    pub fn new(core: &'a Core, holder: Holder, now: Timestamp, memory: Memory) -> Self {
        let Memory { agents, budgets, holdings, waiting, known, requests } = memory;
        Self {
            settings: &core.settings,
            holder,
            now,
            agents,
            budgets,
            known,
            has_holdings: holdings.is_some(),
            holdings: holdings.unwrap_or_default(),
            has_waiting: waiting.is_some(),
            waiting: waiting.unwrap_or_default(),
            unanswered: requests,
            keys: BTreeMap::new(),
            requests: BTreeMap::new(),
            claims: BTreeSet::new(),
            leases: BTreeMap::new(),
            nonces: BTreeMap::new(),
            passes: BTreeMap::new(),
            tills: Tills::default(),
            writes: Writes::default(),
        }
    }
}
