//! Puts the state of the books to the policy.

use std::sync::LazyLock;

use purser_domain::{
    budget::{Balance, Usage},
    ids::AgentId,
    policy::{self, Controls, Cover, Decision, Mandate, Policy, Situation, Verdict},
    reason::Code,
    request::{Ask, Authority, Request},
    terms::{Terms, Transfer},
};

use crate::{
    Error, Result,
    agents::Agent,
    ledger::{Candidate, Quote, acquaintances::Facts, books::Books, holdings::HoldingKey},
};

/// A withdrawal has no agent. Its rules read no policy, and if they did, this one allows nothing.
static NO_POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::closed([].into(), [].into()));

impl Books<'_> {
    fn agent(&self, id: Option<&AgentId>) -> Result<Option<&Agent>> {
        id.map(|id| self.agents.get(id).ok_or(Error::NotFound("agent"))).transpose()
    }

    pub(super) fn mandate(&self, ask: &Ask) -> Result<Mandate<'_>> {
        let agent = self.agent(ask.agent.as_ref())?;
        Ok(Mandate {
            now: self.now,
            revoked: agent.is_some_and(|agent| agent.revoked_at.is_some()),
            policy: agent.map_or(&NO_POLICY, |agent| &agent.policy),
            pass: ask
                .purpose
                .pass()
                .map(|id| {
                    self.passes
                        .get(id)
                        .map(|pass| pass.rules)
                        .ok_or_else(|| Error::internal("a pass was not loaded"))
                })
                .transpose()?,
            // Nothing is signed for a holder who has been taken off the allowlist.
            controls: Controls {
                frozen: self.holder.controls.frozen || !self.settings.admits(&self.holder),
                ..self.holder.controls
            },
            ceilings: &self.settings.ceilings,
            networks: &self.settings.networks,
            currency: self.holder.currency,
        })
    }

    /// `stored` is the request itself, when it is being judged again.
    pub(crate) fn judge(
        &self,
        ask: &Ask,
        candidate: &Candidate,
        stored: Option<&Request>,
    ) -> Result<Decision> {
        Ok(policy::evaluate(&ask.purpose, &candidate.terms, &self.situation(ask, candidate, stored)?))
    }

    pub(crate) fn situation(
        &self,
        ask: &Ask,
        candidate: &Candidate,
        stored: Option<&Request>,
    ) -> Result<Situation<'_>> {
        let (terms, transfer) = (&candidate.terms, &candidate.terms.transfer);
        let cover_at = |transfer: &Transfer, symbol: &str, balance: Balance| {
            let holding = self.holdings.get(&HoldingKey::of(transfer, symbol)).copied().unwrap_or_default();
            Cover { free: holding.cover(balance), reserved: holding.reserved }
        };
        let cover = |symbol, balance| cover_at(transfer, symbol, balance);
        let needs = terms.needs();
        if candidate.sight.is_ok() && needs.len() != candidate.route_balances.len() {
            return Err(Error::internal("a route's balances were not read"));
        }
        let route_funds = needs
            .iter()
            .zip(&candidate.route_balances)
            .map(|(need, balance)| cover_at(&need.transfer, &need.transfer.amount.symbol, *balance));
        let funds = candidate.sight.clone().map(|sight| {
            let gas = terms.fee.as_ref().zip(sight.gas).map(|(fee, gas)| cover(&fee.most.symbol, gas));
            [cover(&transfer.amount.symbol, sight.balance), gas.unwrap_or_default()]
        });
        let usage = |scope: &str| self.budget(scope, transfer.realm).map(|budget| budget.usage(self.now));
        let is_waiting = stored.is_some_and(|request| request.expires_at().is_some());
        Ok(Situation {
            mandate: self.mandate(ask)?,
            agent_usage: ask.agent.as_ref().map_or(Ok(Usage::default()), |agent| usage(agent.as_str()))?,
            pass_usage: ask.purpose.pass().map_or(Ok(Usage::default()), |pass| usage(pass.as_str()))?,
            holder_usage: usage(self.holder.id.as_str())?,
            waiting: self.waiting.get(&ask.agent).map_or(0, |count| count.saturating_sub(is_waiting.into())),
            funds,
            route_funds: route_funds.collect(),
            leases: self.leases.values().filter(|lease| Some(&lease.agent) == ask.agent.as_ref()).collect(),
            familiarity: Facts::of(&ask.purpose, transfer).familiarity(&self.known),
            max_value: ask.max_value,
            must_ask: stored
                .and_then(|request| request.reasons().iter().find(|reason| reason.code == Code::TermsChanged))
                .cloned(),
        })
    }

    /// The offer that needs least from the holder, then the cheapest, then the seller's first.
    pub(super) fn choose<'q>(
        &self,
        ask: &Ask,
        quote: &'q Quote,
        stored: Option<&Request>,
    ) -> Result<Option<(&'q Candidate, Decision)>> {
        let judged =
            quote.candidates.iter().map(|candidate| Ok((candidate, self.judge(ask, candidate, stored)?)));
        Ok(judged.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|(candidate, decision)| {
            let broken = if decision.verdict == Verdict::Refuse { decision.reasons.len() } else { 0 };
            let Terms { value, route, .. } = &candidate.terms;
            (
                decision.verdict,
                route.is_some(),
                broken,
                route.as_ref().map_or(*value, |_| candidate.terms.total()),
            )
        }))
    }

    /// What a decision to allow rests on.
    pub(super) fn authority(&self, ask: &Ask, decision: Decision) -> Result<Authority> {
        if ask.purpose.is_remedy() {
            return Ok(Authority::Remedy);
        }
        let agent = self
            .agent(ask.agent.as_ref())?
            .ok_or_else(|| Error::internal("a withdrawal was allowed without asking"))?;
        Ok(decision.lease.map_or(Authority::Policy { revision: agent.policy_revision }, Authority::Lease))
    }
}
