//! Which changes to a request the holder should hear of.

use purser_domain::{
    money::{Micros, Units},
    news::Topic,
    reason::Code,
    request::{Request, Status},
    terms::Purpose,
};

use super::{Candidate, books::Books, holdings::HoldingKey};
use crate::{Result, agents::Agent, passes::Pass, push::News};

const NEARLY_USED_PERCENT: i64 = 80;
/// A balance is low once it would not pay for this many more of the same.
const LOW_PAYMENTS: u128 = 3;

/// Whose limit it is.
enum Spender<'a> {
    Agent(&'a Agent),
    Pass(&'a Pass),
    Account,
}

impl Books<'_> {
    fn agent_name(&self, request: &Request) -> Option<&str> {
        Some(&self.agents.get(request.ask.agent.as_ref()?)?.name)
    }

    pub(super) fn note_waiting(&mut self, before: Option<&Request>, after: &Request) {
        let (was_waiting, waits) =
            (before.and_then(Request::expires_at).is_some(), after.expires_at().is_some());
        // A holder who is withdrawing is already looking.
        if waits && !was_waiting && !matches!(after.ask.purpose, Purpose::Withdrawal { .. }) {
            self.writes.to_announce.insert(after.id().clone());
        }
        let count = self.waiting.entry(after.ask.agent.clone()).or_default();
        *count = count.saturating_add(waits.into()).saturating_sub(was_waiting.into());
    }

    /// Call it once the budgets have been recounted.
    pub(super) fn note_news(&mut self, before: Option<&Request>, after: &Request) -> Result<()> {
        let Some(agent) = &after.ask.agent else { return Ok(()) };
        let (page, currency) = (|| format!("/requests/{}", after.id()), self.holder.currency);
        let (name, payee) = (
            self.agent_name(after).unwrap_or("An agent"),
            after.ask.purpose.payee_name().unwrap_or("an address"),
        );
        let is_fixable = |code: Code| {
            code != Code::AccountFrozen && (code.is_in_policy() || code.is_in_pass() || code.is_in_controls())
        };
        let is_refused_at_once = before.is_none() && after.status() == Status::Rejected;
        let news = if after.status() == Status::Partial
            && before.is_some_and(|before| before.status() != Status::Partial)
        {
            Some(News::new(
                Topic::Undelivered,
                after.id(),
                "A payment stopped partway",
                after.explanation(),
                page(),
            ))
        } else if after.paid_undelivered_at().is_some()
            && before.is_some_and(|before| before.paid_undelivered_at().is_none())
        {
            let body = format!("{payee} took {} from {name} and did not deliver.", after.price(currency));
            Some(News::new(Topic::Undelivered, payee, "Paid, and not delivered", body, page()))
        } else if is_refused_at_once && after.reasons().iter().any(|reason| is_fixable(reason.code)) {
            let body =
                format!("{name} could not pay {} to {payee}. You can change that.", after.price(currency));
            Some(News::new(Topic::Refusal, agent, "A payment was refused", body, page()))
        } else if is_refused_at_once
            && (after.is_because(Code::InsufficientFunds) || after.is_because(Code::InsufficientGas))
        {
            let body = format!(
                "{name} could not pay {} to {payee}. Add money to its wallet.",
                after.price(currency)
            );
            Some(News::new(Topic::Balance, agent, "Not enough money", body, "/wallets"))
        } else if before.is_none_or(|before| before.steps().is_empty()) {
            self.limit_nearly_used(after)?
        } else {
            None
        };
        self.writes.news.extend(news);
        Ok(())
    }

    /// Only for the payment that takes a limit past the mark.
    fn limit_nearly_used(&self, request: &Request) -> Result<Option<News>> {
        let agent = request.ask.agent.as_ref().and_then(|id| self.agents.get(id));
        let Some((agent, step)) = agent.zip(request.steps().first()) else { return Ok(None) };
        let usage =
            |scope: &str| self.budget(scope, step.transfer.realm).map(|budget| budget.usage(self.now));
        let (own, all, controls) =
            (usage(agent.id.as_str())?, usage(self.holder.id.as_str())?, self.holder.controls);
        let ceiling = self.settings.ceilings.per_day;
        let mut limits = vec![
            (Spender::Agent(agent), own.day, agent.policy.per_day, "24 hours"),
            (Spender::Agent(agent), own.month, agent.policy.per_month, "30 days"),
            (
                Spender::Account,
                all.day,
                controls.per_day.map_or(ceiling, |limit| limit.min(ceiling)),
                "24 hours",
            ),
        ];
        limits.extend(controls.per_month.map(|limit| (Spender::Account, all.month, limit, "30 days")));
        if let Some(pass) = request.ask.purpose.pass().and_then(|id| self.passes.get(id)) {
            limits.push((Spender::Pass(pass), usage(pass.id.as_str())?.day, pass.rules.per_day, "24 hours"));
        }
        let added = request.steps().iter().map(|step| step.counted().total()).sum();
        let is_past =
            |used: Micros, limit: Micros| used.millionths() >= limit.millionths() / 100 * NEARLY_USED_PERCENT;
        let crossed = limits
            .into_iter()
            .find(|(_, used, limit, _)| is_past(*used, *limit) && !is_past(used.left_after(added), *limit));
        Ok(crossed.map(|(spender, used, limit, window)| {
            let (name, page) = match spender {
                Spender::Agent(agent) => (agent.name.as_str(), format!("/agents/{}", agent.id)),
                Spender::Pass(pass) => (pass.name.as_str(), format!("/passes/{}", pass.id)),
                Spender::Account => ("Your account", "/settings".to_owned()),
            };
            let [used, limit] = [used, limit].map(|value| self.holder.currency.show(value));
            let body = format!("{name} has used {used} of its {limit} for {window}.");
            News::new(Topic::Limit, &page, "A limit is nearly used", body, page.clone())
        }))
    }

    /// Call it once an agent's payment to `candidate` has been reserved.
    pub(super) fn note_balance(&mut self, candidate: &Candidate) {
        let (transfer, Ok(sight)) = (&candidate.terms.transfer, &candidate.sight) else { return };
        if candidate.terms.route.is_some() {
            return;
        }
        let key = HoldingKey::of(transfer, &transfer.amount.symbol);
        let left = self.holdings.get(&key).copied().unwrap_or_default().cover(sight.balance);
        if left < Units(transfer.amount.units.0.saturating_mul(LOW_PAYMENTS)) {
            let body = format!(
                "{} is left on {}.",
                transfer.amount.with_units(left),
                self.settings.networks.name_of(&key.network)
            );
            let about = format!("{} {} {}", key.wallet, key.network, key.symbol);
            self.writes.news.push(News::new(
                Topic::Balance,
                about,
                "A wallet is running low",
                body,
                "/wallets",
            ));
        }
    }
}
