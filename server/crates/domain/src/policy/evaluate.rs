//! The one function that decides a request.

use super::{Ceilings, Controls, Cover, Lease, Mandate, Mode, OverLimit, Policy};
use crate::{
    budget::Usage,
    ids::LeaseId,
    money::{Micros, Units},
    reason::{Code, Reason, reasons},
    terms::{Purpose, Terms},
};

/// Enough for a burst, and few enough that an agent cannot bury its holder in prompts.
pub const MAX_WAITING: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allow,
    Ask,
    Refuse,
}

/// A refusal lists every rule broken; a question lists every reason for asking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// Set when only this lease spares the holder the question.
    pub lease: Option<LeaseId>,
}

impl Decision {
    pub fn new(verdict: Verdict, reasons: Vec<Reason>) -> Self {
        Self { verdict, reasons, lease: None }
    }

    /// Whether approving would take the agent past its own limits.
    pub fn is_over_limit(&self) -> bool {
        self.verdict == Verdict::Ask && self.reasons.iter().any(|reason| reason.code.is_agent_limit())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Familiarity {
    Known,
    New,
    /// The site has been paid before, at another address.
    Changed,
}

#[derive(Clone, Debug)]
pub struct Situation<'a> {
    pub mandate: Mandate<'a>,
    pub agent_usage: Usage,
    pub pass_usage: Usage,
    pub holder_usage: Usage,
    /// The agent's other requests that wait for the holder.
    pub waiting: u32,
    /// The asset being paid and the coin for gas, or why nothing can be signed on this network now.
    pub funds: Result<[Cover; 2], Reason>,
    /// For each of a route's needs, in their order.
    pub route_funds: Vec<Cover>,
    /// The agent's own.
    pub leases: Vec<&'a Lease>,
    pub familiarity: Familiarity,
    /// The most that the agent said it would pay.
    pub max_value: Option<Micros>,
    /// Set when the holder must be asked whatever the policy says.
    pub must_ask: Option<Reason>,
}

pub fn evaluate(purpose: &Purpose, terms: &Terms, situation: &Situation) -> Decision {
    if purpose.is_remedy() {
        let shortfalls = situation.shortfalls(terms);
        return Decision::new(
            if shortfalls.is_empty() { Verdict::Allow } else { Verdict::Refuse },
            shortfalls,
        );
    }
    let broken = situation.broken_rules(purpose, terms);
    let may_be_passed = |reason: &Reason| {
        situation.mandate.policy.over_limit == OverLimit::Ask && reason.code.is_agent_limit()
    };
    if !broken.iter().all(may_be_passed) {
        return Decision::new(Verdict::Refuse, broken);
    }
    let is_leasable = broken.is_empty() && situation.must_ask.is_none();
    let reasons: Vec<_> = match purpose {
        Purpose::Withdrawal { .. } => vec![
            Code::Withdrawal.because("A withdrawal cannot be undone. Check the address before you approve."),
        ],
        Purpose::Refund { sale } => vec![Code::Refund.because(format!(
            "{} is refunding a payment to the address that made it. This cannot be undone.",
            sale.merchant_name
        ))],
        _ => broken.into_iter().chain(situation.questions(purpose, terms)).collect(),
    };
    if reasons.is_empty() {
        Decision::new(Verdict::Allow, reasons)
    } else if is_leasable
        && let Some(lease) =
            situation.leases.iter().find(|lease| lease.covers(purpose, terms, situation.mandate.now))
    {
        Decision { verdict: Verdict::Allow, reasons: Vec::new(), lease: Some(lease.id.clone()) }
    } else if situation.waiting >= MAX_WAITING && !matches!(purpose, Purpose::Withdrawal { .. }) {
        let message = format!(
            "{MAX_WAITING} requests like this one already wait for an answer. Wait until some are answered or cancelled."
        );
        Decision::new(Verdict::Refuse, vec![Code::TooManyWaiting.because(message)])
    } else {
        Decision::new(Verdict::Ask, reasons)
    }
}

/// What is left of each limit that counts over time.
pub struct Left {
    today: Micros,
    this_month: Micros,
    passes_today: Option<Micros>,
    holders_today: Option<Micros>,
    holders_month: Option<Micros>,
    under_ceiling: Micros,
}

impl Left {
    pub fn new(
        policy: &Policy,
        controls: &Controls,
        ceilings: &Ceilings,
        agent: Usage,
        holder: Usage,
    ) -> Self {
        Self {
            today: policy.per_day.left_after(agent.day),
            this_month: policy.per_month.left_after(agent.month),
            passes_today: None,
            holders_today: controls.per_day.map(|limit| limit.left_after(holder.day)),
            holders_month: controls.per_month.map(|limit| limit.left_after(holder.month)),
            under_ceiling: ceilings.per_day.left_after(holder.day),
        }
    }

    /// Under the tightest of the limits for 30 days.
    pub fn month(&self) -> Micros {
        self.holders_month.into_iter().fold(self.this_month, Micros::min)
    }

    /// Under the tightest of them all.
    pub fn day(&self) -> Micros {
        [self.passes_today, self.holders_today]
            .into_iter()
            .flatten()
            .fold(self.today.min(self.month()).min(self.under_ceiling), Micros::min)
    }
}

/// How much more an agent could pay now.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// Under the tightest of all the limits.
    pub value: Micros,
    pub payments_this_minute: u32,
    /// Of the asset being paid, if the wallet could be read.
    pub funds: Option<Units>,
}

impl Situation<'_> {
    fn left(&self) -> Left {
        let Mandate { policy, pass, controls, ceilings, .. } = self.mandate;
        Left {
            passes_today: pass.map(|pass| pass.per_day.left_after(self.pass_usage.day)),
            ..Left::new(policy, &controls, ceilings, self.agent_usage, self.holder_usage)
        }
    }

    pub fn room(&self) -> Room {
        Room {
            value: self.left().day(),
            payments_this_minute: self
                .mandate
                .policy
                .per_minute
                .saturating_sub(self.agent_usage.payments_this_minute),
            funds: self.funds.as_ref().ok().map(|[cover, _]| cover.free),
        }
    }

    fn broken_rules(&self, purpose: &Purpose, terms: &Terms) -> Vec<Reason> {
        let (Mandate { policy, currency, .. }, transfer) = (self.mandate, &terms.transfer);
        let mut broken = self.mandate.objections(purpose, terms);
        match terms.total() {
            // The holder's own money is bound by no limit.
            _ if purpose.is_withdrawal() => return [broken, self.shortfalls(terms)].concat(),
            Some(value) => broken.extend(self.broken_limits(value)),
            None => broken.push(Code::PriceUnavailable.because(format!(
                "There is no current {} price for {}, so it cannot be counted against the limits. Try again later.",
                currency.code(),
                terms.fee.as_ref().filter(|_| terms.value.is_some()).map_or(&transfer.amount.symbol, |fee| &fee.most.symbol),
            ))),
        }
        // An agent learns nothing about a wallet that it may not see.
        if policy.wallets.contains(&transfer.wallet)
            && terms.networks().all(|network| policy.networks.contains(network))
        {
            broken.extend(self.shortfalls(terms));
        }
        broken
    }

    fn broken_limits(&self, value: Micros) -> Vec<Reason> {
        let Mandate { policy, pass, controls, ceilings, currency, .. } = self.mandate;
        let passes_most = pass.map(|pass| pass.per_payment);
        let show = |value| currency.show(value);
        let exceeds = |limit: Micros| value > limit || value >= Micros::ABSURD;
        let Left {
            today: left_today,
            this_month: left_this_month,
            passes_today,
            holders_today,
            holders_month,
            under_ceiling: left_under_ceiling,
        } = self.left();
        reasons! {
            self.max_value.is_some_and(exceeds)
                => AboveMaxAmount("The price, {}, is above the agent's own maxAmount of {}.", show(value), show(self.max_value.unwrap_or_default()));
            exceeds(policy.per_payment)
                => PerPaymentLimit("{} is over this agent's limit of {} a payment. Raise the limit in its policy.", show(value), show(policy.per_payment));
            exceeds(left_today)
                => PerDayLimit("{} is more than the {} left of this agent's {} for 24 hours. Raise the limit in its policy, or wait.", show(value), show(left_today), show(policy.per_day));
            exceeds(left_this_month)
                => PerMonthLimit("{} is more than the {} left of this agent's {} for 30 days. Raise the limit in its policy, or wait.", show(value), show(left_this_month), show(policy.per_month));
            self.agent_usage.payments_this_minute >= policy.per_minute
                => PerMinuteLimit("This agent may make {} payments a minute. Wait a minute, or raise the number in its policy.", policy.per_minute);
            passes_most.is_some_and(exceeds)
                => PassPerPayment("{} is over the pass's limit of {} a payment.", show(value), show(passes_most.unwrap_or_default()));
            passes_today.is_some_and(exceeds)
                => PassPerDay("{} is more than the {} left of the pass's limit for 24 hours.", show(value), show(passes_today.unwrap_or_default()));
            controls.per_payment.is_some_and(exceeds)
                => HolderPerPayment("{} is over the card holder's overall limit of {} a payment. They can raise it in Settings.", show(value), show(controls.per_payment.unwrap_or_default()));
            holders_today.is_some_and(exceeds)
                => HolderPerDay("{} is more than the {} left of the card holder's overall limit for 24 hours. Wait, or they can raise it in Settings.", show(value), show(holders_today.unwrap_or_default()));
            holders_month.is_some_and(exceeds)
                => HolderPerMonth("{} is more than the {} left of the card holder's overall limit for 30 days. Wait, or they can raise it in Settings.", show(value), show(holders_month.unwrap_or_default()));
            exceeds(ceilings.per_payment)
                => CeilingPerPayment("{} is over this server's ceiling of {} a payment. Only its operator can raise that.", show(value), show(ceilings.per_payment));
            exceeds(left_under_ceiling)
                => CeilingPerDay("{} is more than the {} left of this server's ceiling of {} for 24 hours. Wait, or ask its operator to raise it.", show(value), show(left_under_ceiling), show(ceilings.per_day));
        }
    }

    fn questions(&self, purpose: &Purpose, terms: &Terms) -> impl Iterator<Item = Reason> {
        let Mandate { policy, currency, .. } = self.mandate;
        let is_routed = terms.route.is_some();
        let is_autonomous = policy.mode == Mode::Autonomous && !is_routed;
        let threshold =
            policy.ask_above.filter(|threshold| is_autonomous && terms.total() > Some(*threshold));
        let asks_about =
            |familiarity| !purpose.is_own_move() && policy.ask_new_payee && self.familiarity == familiarity;
        let by_policy = reasons! {
            is_routed => AlwaysAsk("A swap or a bridge always needs approval.");
            !is_routed && !is_autonomous => AlwaysAsk("This agent asks before every payment.");
            threshold.is_some()
                => AboveAskThreshold("This agent asks before paying more than {}.", currency.show(threshold.unwrap_or_default()));
            asks_about(Familiarity::New) => NewPayee("This payee has not been paid before.");
            asks_about(Familiarity::Changed)
                => PayeeChanged("{} has been paid before, but now asks to be paid at another address.", purpose.payee_name().unwrap_or("This site"));
        };
        self.must_ask.clone().into_iter().chain(by_policy)
    }
}
