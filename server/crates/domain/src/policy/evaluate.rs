//! The one function that decides a request.

use super::{Ceilings, Mode, OverLimit, Policy};
use crate::{
    budget::Usage,
    money::{Currency, Micros, Units},
    network::Networks,
    reason::{Code, Reason},
    terms::{Purpose, Terms, Transfer},
    time::Timestamp,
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
}

impl Decision {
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

/// What the chain says about the wallet, or why nothing can be signed on it now.
#[derive(Clone, Debug)]
pub enum Funds {
    Known { cover: Units, reserved: Units },
    Unknown(Reason),
}

/// What an agent may do at all, before any amount is counted.
#[derive(Clone, Copy, Debug)]
pub struct Mandate<'a> {
    pub now: Timestamp,
    pub revoked: bool,
    pub policy: &'a Policy,
    pub ceilings: &'a Ceilings,
    pub networks: &'a Networks,
    pub currency: Currency,
}

#[derive(Clone, Debug)]
pub struct Situation<'a> {
    pub mandate: Mandate<'a>,
    pub agent_usage: Usage,
    pub holder_usage: Usage,
    /// The agent's other requests that wait for the holder.
    pub waiting: u32,
    pub funds: Funds,
    pub familiarity: Familiarity,
    /// The most that the agent said it would pay.
    pub max_value: Option<Micros>,
    /// Set when the holder must be asked whatever the policy says.
    pub must_ask: Option<Reason>,
}

pub fn evaluate(purpose: &Purpose, terms: &Terms, situation: &Situation) -> Decision {
    let policy = situation.mandate.policy;
    let mut broken = situation.mandate.objections(purpose, &terms.transfer);
    match terms.value {
        Some(value) => broken.extend(situation.broken_limits(value)),
        None => broken.push(Code::PriceUnavailable.because(format!(
            "There is no current {} price for {}, so it cannot be counted against the limits.",
            situation.mandate.currency.code(),
            terms.transfer.amount.symbol
        ))),
    }
    // An agent learns nothing about a wallet that it may not see.
    if policy.wallets.contains(&terms.transfer.wallet) && policy.networks.contains(&terms.transfer.network) {
        broken.extend(situation.shortfall(&terms.transfer));
    }
    let may_be_passed = |reason: &Reason| policy.over_limit == OverLimit::Ask && reason.code.is_agent_limit();
    if !broken.iter().all(may_be_passed) {
        return Decision { verdict: Verdict::Refuse, reasons: broken };
    }

    let mut reasons = broken;
    reasons.extend(situation.questions(purpose, terms));
    if reasons.is_empty() {
        Decision { verdict: Verdict::Allow, reasons }
    } else if situation.waiting >= MAX_WAITING {
        let message = format!(
            "{MAX_WAITING} requests from this agent already wait for an answer. Try again once some are answered."
        );
        Decision { verdict: Verdict::Refuse, reasons: vec![Code::TooManyWaiting.because(message)] }
    } else {
        Decision { verdict: Verdict::Ask, reasons }
    }
}

/// Collects a reason for each rule that holds. A message is only written when it is needed.
macro_rules! reasons {
    ($($holds:expr => $code:ident($($message:tt)+);)+) => {{
        let mut reasons = Vec::new();
        $(if $holds { reasons.push(Code::$code.because(format!($($message)+))); })+
        reasons
    }};
}

impl Mandate<'_> {
    /// The agent's standing. It is checked with every decision, and again at the moment of signing.
    pub fn objections(&self, purpose: &Purpose, transfer: &Transfer) -> Vec<Reason> {
        let Self { policy, ceilings, .. } = self;
        let symbol = &transfer.amount.symbol;
        let payee = || purpose.site().map_or_else(|| transfer.payee.to_string(), ToString::to_string);
        reasons! {
            self.revoked => AgentRevoked("This agent has been revoked. It must be connected again.");
            !policy.spending => SpendingOff("Spending is off for this agent. Switch it on in the agent's policy.");
            policy.expires_at.is_some_and(|expiry| expiry <= self.now)
                => PolicyExpired("This agent's policy has expired. Set a later end date in the policy.");
            !policy.protocols.contains(&purpose.protocol())
                => ProtocolNotAllowed("This agent may not make {}. Allow them in its policy.", purpose.protocol().describe());
            !policy.wallets.contains(&transfer.wallet)
                => WalletNotAllowed("This agent may not use that wallet. Add the wallet to its policy.");
            !policy.networks.contains(&transfer.network)
                => NetworkNotAllowed("This agent may not use {}. Add the network to its policy.", self.networks.name_of(&transfer.network));
            !policy.payees.allow(transfer.payee, purpose.site())
                => PayeeNotAllowed("{} is not among this agent's payees. Add it to the policy, or allow any payee.", payee());
            !ceilings.payees.allow(transfer.payee, purpose.site())
                => CeilingPayee("{} is not among the payees that this server allows. Only its operator can add one.", payee());
            ceilings.assets.as_ref().is_some_and(|assets| !assets.contains(symbol))
                => CeilingAsset("This server does not allow payments in {symbol}. Only its operator can change that.");
        }
    }
}

impl Situation<'_> {
    fn broken_limits(&self, value: Micros) -> Vec<Reason> {
        let Mandate { policy, ceilings, currency, .. } = self.mandate;
        let show = |value| currency.show(value);
        let exceeds = |limit: Micros| value > limit || value >= Micros::ABSURD;
        let left_today = policy.per_day.left_after(self.agent_usage.day);
        let left_this_month = policy.per_month.left_after(self.agent_usage.month);
        let left_under_ceiling = ceilings.per_day.left_after(self.holder_usage.day);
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
            exceeds(ceilings.per_payment)
                => CeilingPerPayment("{} is over this server's ceiling of {} a payment. Only its operator can raise that.", show(value), show(ceilings.per_payment));
            exceeds(left_under_ceiling)
                => CeilingPerDay("{} is more than the {} left of this server's ceiling of {} for 24 hours. Wait, or ask its operator to raise it.", show(value), show(left_under_ceiling), show(ceilings.per_day));
        }
    }

    fn shortfall(&self, transfer: &Transfer) -> Option<Reason> {
        let (cover, reserved) = match &self.funds {
            Funds::Known { cover, reserved } => (*cover, *reserved),
            Funds::Unknown(reason) => return Some(reason.clone()),
        };
        let lacking = transfer.amount.units.saturating_sub(cover);
        (lacking > Units::ZERO).then(|| {
            let held = match reserved {
                Units::ZERO => String::new(),
                units => format!(" ({} is held for unsettled payments)", transfer.amount.with_units(units)),
            };
            Code::InsufficientFunds.because(format!(
                "The wallet is {} short on {}{held}. Add funds to it.",
                transfer.amount.with_units(lacking),
                self.mandate.networks.name_of(&transfer.network),
            ))
        })
    }

    fn questions(&self, purpose: &Purpose, terms: &Terms) -> impl Iterator<Item = Reason> {
        let Mandate { policy, currency, .. } = self.mandate;
        let is_autonomous = policy.mode == Mode::Autonomous;
        let threshold = policy.ask_above.filter(|threshold| is_autonomous && terms.value > Some(*threshold));
        let asks_about = |familiarity| policy.ask_new_payee && self.familiarity == familiarity;
        let by_policy = reasons! {
            !is_autonomous => AlwaysAsk("This agent asks before every payment.");
            threshold.is_some()
                => AboveAskThreshold("This agent asks before paying more than {}.", currency.show(threshold.unwrap_or_default()));
            asks_about(Familiarity::New) => NewPayee("This payee has not been paid before.");
            asks_about(Familiarity::Changed)
                => PayeeChanged("{} has been paid before, but now asks to be paid at another address.", purpose.site().map_or("This site", |site| site.as_str()));
        };
        self.must_ask.clone().into_iter().chain(by_policy)
    }
}
