//! The one function that decides a request.

use super::{Ceilings, Controls, Lease, Mode, OverLimit, PassRules, Policy, Protocol};
use crate::{
    budget::Usage,
    ids::LeaseId,
    money::{Amount, Currency, Micros, Units},
    network::Networks,
    reason::{Code, Reason},
    route::Need,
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

/// What a wallet has of one asset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cover {
    pub free: Units,
    pub reserved: Units,
}

/// What an agent may do at all, before any amount is counted.
#[derive(Clone, Copy, Debug)]
pub struct Mandate<'a> {
    pub now: Timestamp,
    pub revoked: bool,
    pub policy: &'a Policy,
    /// For an agent key.
    pub pass: Option<PassRules>,
    pub controls: Controls,
    pub ceilings: &'a Ceilings,
    pub networks: &'a Networks,
    pub currency: Currency,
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
    pub fn objections(&self, purpose: &Purpose, terms: &Terms) -> Vec<Reason> {
        if purpose.is_remedy() {
            return Vec::new();
        }
        let Self { policy, ceilings, .. } = self;
        let (transfer, pays) = (&terms.transfer, !purpose.is_own_move());
        let network = terms.networks().find(|network| !policy.networks.contains(network));
        // A key can do only one thing, so its policy lists no protocols.
        let protocol = terms
            .protocols(purpose)
            .find(|protocol| self.pass.is_none() && !policy.protocols.contains(protocol));
        let mut symbols = terms
            .legs()
            .iter()
            .flat_map(|leg| [leg.transfer.amount.symbol.clone(), leg.remainder().symbol])
            .chain([transfer.amount.symbol.clone()]);
        let symbol =
            ceilings.assets.as_ref().and_then(|assets| symbols.find(|symbol| !assets.contains(symbol)));
        let slippage = terms.route.as_ref().map_or(0, |route| route.slippage_bps);
        let most_slippage = policy.slippage_bps.min(ceilings.slippage_bps);
        let payee = || purpose.payee_name().map_or_else(|| transfer.payee.to_string(), str::to_owned);
        let mut reasons = reasons! { self.controls.frozen => AccountFrozen("This account is frozen. The card holder can unfreeze it in Settings."); };
        if purpose.is_withdrawal() {
            return reasons;
        }
        reasons.extend(reasons! {
            self.revoked => AgentRevoked("This agent has been revoked. It must be connected again.");
            !policy.spending => SpendingOff("Spending is off for this agent. Switch it on in the agent's policy.");
            policy.expires_at.is_some_and(|expiry| expiry <= self.now)
                => PolicyExpired("This agent's policy has expired. Set a later end date in the policy.");
            self.pass.is_some_and(|pass| !pass.is_active(self.now))
                => PassInactive("This agent's pass is frozen, revoked or expired.");
            protocol.is_some() => ProtocolNotAllowed("This agent may not make {}. Allow them in its policy.", protocol.map_or("", Protocol::describe));
            slippage > most_slippage => SlippageLimit("This allows {slippage} basis points of slippage, and this agent may allow {most_slippage}. Ask again with less.");
            !policy.wallets.contains(&transfer.wallet)
                => WalletNotAllowed("This agent may not use that wallet. Add the wallet to its policy.");
            network.is_some() => NetworkNotAllowed("This agent may not use {}. Add the network to its policy.", self.networks.name_of(network.unwrap_or(&transfer.network)));
            pays && !policy.payees.allow(transfer.payee, purpose)
                => PayeeNotAllowed("{} is not among this agent's payees. Add it to the policy, or allow any payee.", payee());
            pays && !ceilings.payees.allow(transfer.payee, purpose)
                => CeilingPayee("{} is not among the payees that this server allows. Only its operator can add one.", payee());
            symbol.is_some() => CeilingAsset("This server does not allow payments in {}. Only its operator can change that.", symbol.unwrap_or_default());
        });
        reasons
    }
}

/// What is left of each limit that counts over time.
struct Left {
    today: Micros,
    this_month: Micros,
    passes_today: Option<Micros>,
    holders_today: Option<Micros>,
    holders_month: Option<Micros>,
    under_ceiling: Micros,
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
            today: policy.per_day.left_after(self.agent_usage.day),
            this_month: policy.per_month.left_after(self.agent_usage.month),
            passes_today: pass.map(|pass| pass.per_day.left_after(self.pass_usage.day)),
            holders_today: controls.per_day.map(|limit| limit.left_after(self.holder_usage.day)),
            holders_month: controls.per_month.map(|limit| limit.left_after(self.holder_usage.month)),
            under_ceiling: ceilings.per_day.left_after(self.holder_usage.day),
        }
    }

    pub fn room(&self) -> Room {
        let Left { today, this_month, passes_today, holders_today, holders_month, under_ceiling } =
            self.left();
        Room {
            value: [passes_today, holders_today, holders_month]
                .into_iter()
                .flatten()
                .fold(today.min(this_month).min(under_ceiling), Micros::min),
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

    fn shortfalls(&self, terms: &Terms) -> Vec<Reason> {
        let Terms { transfer, fee, .. } = terms;
        let [cover, gas_cover] = match &self.funds {
            Ok(covers) => *covers,
            Err(reason) => return vec![reason.clone()],
        };
        let short_on =
            |transfer: &Transfer, code: Code, needed: &Amount, Cover { free, reserved }, what_for: &str| {
                let lacking = needed.with_units(needed.units.saturating_sub(free));
                let network = self.mandate.networks.name_of(&transfer.network);
                (lacking.units > Units::ZERO).then(|| {
                    let held = if reserved == Units::ZERO {
                        String::new()
                    } else {
                        format!(" ({} is held for unsettled payments)", needed.with_units(reserved))
                    };
                    code.because(format!(
                        "The wallet is {lacking} short on {network}{what_for}{held}. Add funds to it."
                    ))
                })
            };
        if terms.route.is_some() {
            let short = |(Need { transfer, is_only_gas, .. }, cover): (Need, &Cover)| {
                let (code, what_for) = if is_only_gas {
                    (Code::InsufficientGas, " for gas")
                } else {
                    (Code::InsufficientFunds, "")
                };
                short_on(&transfer, code, &transfer.amount, *cover, what_for)
            };
            return terms.needs().into_iter().zip(&self.route_funds).filter_map(short).collect();
        }
        let short =
            |code, needed: &Amount, cover, what_for| short_on(transfer, code, needed, cover, what_for);
        let amount = &transfer.amount;
        let shortfalls = match fee.as_ref().map(|fee| &fee.most) {
            Some(fee) if fee.symbol == amount.symbol => {
                let both = amount.with_units(Units(amount.units.0.saturating_add(fee.units.0)));
                [short(Code::InsufficientFunds, &both, cover, ", gas included"), None]
            }
            fee => [
                short(Code::InsufficientFunds, amount, cover, ""),
                fee.and_then(|fee| short(Code::InsufficientGas, fee, gas_cover, " for gas")),
            ],
        };
        shortfalls.into_iter().flatten().collect()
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
