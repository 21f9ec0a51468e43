//! Books what was spent between a backup and its restore.

use purser_domain::{
    audit::Event,
    ids::AgentId,
    money::Micros,
    network::Realm,
    request::{Counted, Request},
};

use crate::{
    Result,
    ledger::{Outcome, books::Books},
};

impl Books<'_> {
    /// The chain does not say which agent spent it, so it counts against each.
    pub(super) fn reckon(&mut self, found: Vec<Request>, agents: &[AgentId]) -> Result<Outcome> {
        // Another node got there first.
        if self.holder.controls.restored.take().is_none() {
            return Ok(Outcome::Nothing);
        }
        for realm in [Realm::Main, Realm::Test] {
            let steps = found.iter().flat_map(Request::steps).filter(|step| step.transfer.realm == realm);
            let spent = Counted {
                reserved: Micros::ZERO,
                settled: Some((steps.map(|step| step.value).sum(), self.now)),
            };
            for scope in
                agents.iter().map(ToString::to_string).chain([self.holder.id.to_string()]).collect::<Vec<_>>()
            {
                self.recount((scope, realm), Counted::default(), spent, false)?;
            }
        }
        self.record(&Event::Reckoned { requests: found.len() })?;
        self.writes.has_controls = true;
        found.into_iter().try_for_each(|request| self.put(request)).map(|()| Outcome::Nothing)
    }
}
