//! Books what was spent between a backup and its restore.

use purser_domain::{
    audit::Event,
    money::Micros,
    network::Realm,
    request::{Counted, Request},
};

use crate::{
    Result,
    ledger::{Outcome, Reckoning, books::Books},
};

impl Books<'_> {
    /// The chain does not say which agent spent it, so it counts against each.
    pub(super) fn reckon(&mut self, Reckoning { found, agents, passes }: Reckoning) -> Result<Outcome> {
        // Another node got there first.
        if self.holder.controls.restored.take().is_none() {
            return Ok(Outcome::Nothing);
        }
        let spenders = agents.iter().map(ToString::to_string).chain(passes.iter().map(ToString::to_string));
        let scopes: Vec<_> = spenders.chain([self.holder.id.to_string()]).collect();
        for realm in [Realm::Main, Realm::Test] {
            let steps = found.iter().flat_map(Request::steps).filter(|step| step.transfer.realm == realm);
            let spent = Counted {
                reserved: Micros::ZERO,
                settled: Some((steps.map(|step| step.value).sum(), self.now)),
            };
            for scope in scopes.iter().cloned() {
                self.recount((scope, realm), Counted::default(), spent, false)?;
            }
        }
        self.record(&Event::Reckoned { requests: found.len() })?;
        self.writes.has_controls = true;
        found.into_iter().try_for_each(|request| self.put(request)).map(|()| Outcome::Nothing)
    }
}
