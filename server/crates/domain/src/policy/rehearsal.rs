//! What a policy would have done to past requests, and the least change that would allow one.

use std::collections::{BTreeSet, VecDeque};

use super::{Cover, Familiarity, Mandate, Payee, Payees, Policy, Situation, Verdict, evaluate};
use crate::{
    budget::Usage,
    money::{Micros, Units},
    network::Realm,
    reason::Code,
    request::Request,
    time::{DAY, MINUTE, Timestamp},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub requests: u64,
    pub value: Micros,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rehearsal {
    pub allowed: Share,
    pub asked: Share,
    pub refused: Share,
}

/// One realm's payments so far, which all fall within 30 days.
#[derive(Default)]
struct Spent {
    today: VecDeque<(Timestamp, Micros)>,
    usage: Usage,
}

impl Spent {
    fn usage(&mut self, now: Timestamp) -> Usage {
        while let Some((_, value)) = self.today.pop_front_if(|(at, _)| *at + DAY <= now) {
            self.usage.day = self.usage.day.left_after(value);
        }
        let recent = self.today.iter().rev().take_while(|(at, _)| *at + MINUTE > now).count();
        Usage { payments_this_minute: recent.try_into().unwrap_or(u32::MAX), ..self.usage }
    }

    fn add(&mut self, at: Timestamp, value: Micros) {
        self.today.push_back((at, value));
        self.usage.day = self.usage.day.saturating_add(value);
        self.usage.month = self.usage.month.saturating_add(value);
    }
}

/// Takes `requests` oldest first. The wallet is taken to be full, and the holder to approve all that they did
/// not decline. `known` is whom the holder had paid before the first.
pub fn rehearse(mandate: Mandate<'_>, requests: &[Request], mut known: BTreeSet<Payee>) -> Rehearsal {
    let (mut rehearsal, mut main, mut test) = (Rehearsal::default(), Spent::default(), Spent::default());
    for (request, terms) in requests.iter().filter_map(|request| Some((request, request.terms()?))) {
        let (ask, value) = (&request.ask, terms.total().unwrap_or_default());
        let spent = if terms.transfer.realm == Realm::Main { &mut main } else { &mut test };
        let (usage, payee) = (spent.usage(ask.created_at), Payee::of(&ask.purpose, terms.transfer.payee));
        let situation = Situation {
            mandate: Mandate { now: ask.created_at, ..mandate },
            agent_usage: usage,
            pass_usage: usage,
            holder_usage: usage,
            waiting: 0,
            funds: Ok([Cover { free: Units(u128::MAX), reserved: Units::ZERO }; 2]),
            leases: Vec::new(),
            route_funds: Vec::new(),
            familiarity: if known.contains(&payee) { Familiarity::Known } else { Familiarity::New },
            max_value: ask.max_value,
            must_ask: None,
        };
        let (share, is_paid) = match evaluate(&ask.purpose, terms, &situation).verdict {
            Verdict::Allow => (&mut rehearsal.allowed, true),
            Verdict::Ask => (&mut rehearsal.asked, !request.is_because(Code::Declined)),
            Verdict::Refuse => (&mut rehearsal.refused, false),
        };
        *share = Share { requests: share.requests + 1, value: share.value.saturating_add(value) };
        if is_paid {
            spent.add(ask.created_at, value);
            known.insert(payee);
        }
    }
    rehearsal
}

impl Policy {
    /// Widened just enough not to refuse `request` again. Whether it asks first is left as it is.
    pub fn admitting(&self, request: &Request, usage: Usage, now: Timestamp) -> Self {
        let mut policy = self.clone();
        let Some(terms) = request.terms() else { return policy };
        let (purpose, transfer, value) =
            (&request.ask.purpose, &terms.transfer, terms.total().unwrap_or_default());
        policy.spending = true;
        policy.expires_at =
            policy.expires_at.map(|expiry| if expiry > now { expiry } else { now.start_of_day() + DAY * 2 });
        policy.protocols.extend(terms.protocols(purpose).filter(|_| purpose.pass().is_none()));
        policy.wallets.insert(transfer.wallet.clone());
        policy.networks.extend(terms.networks().cloned());
        if let Payees::Only(listed) = &mut policy.payees
            && !purpose.is_own_move()
            && !self.payees.allow(transfer.payee, purpose)
        {
            listed.insert(Payee::of(purpose, transfer.payee));
        }
        policy.per_payment = policy.per_payment.max(value);
        policy.per_day = policy.per_day.max(usage.day.saturating_add(value));
        policy.per_month = policy.per_month.max(usage.month.saturating_add(value));
        policy.per_minute = policy.per_minute.max(usage.payments_this_minute.saturating_add(1));
        policy
    }
}
