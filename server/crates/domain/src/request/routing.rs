//! A request with several steps. They go one at a time, and a burn that has landed is always minted.

use std::time::Duration;

use alloy_primitives::{B256, Bytes};

use super::{Ask, Authority, Delivery, Landing, Request, Stage, Status, Step, StepState, WrongState};
use crate::{
    catalogue,
    gas::Fee,
    money::{Micros, Units},
    reason::{Code, Reason},
    route::{Action, Route},
    terms::{Terms, Transfer},
    time::{MINUTE, Timestamp},
};

/// A time to wake that has always passed.
pub(super) const AT_ONCE: Option<Timestamp> = Some(Timestamp::EPOCH);

/// What goes into a swap or a bridge counts on the first leg that takes it. Before a payment, legs count only what they lose.
pub(super) fn steps_of(terms: &Terms) -> Vec<Step> {
    let (value, is_own_move) = (terms.value.unwrap_or_default(), terms.is_own_move());
    let mut uncounted = value;
    let mut steps = Vec::new();
    for leg in terms.legs() {
        let counted = match is_own_move {
            true if leg.action.spends() => std::mem::take(&mut uncounted),
            true => Micros::ZERO,
            false => leg.loss.unwrap_or_default(),
        };
        steps.push(Step::reserved(
            leg.transfer.clone(),
            counted,
            Some(leg.fee.clone()),
            Some(leg.action.clone()),
        ));
    }
    steps.extend(
        (!is_own_move).then(|| Step::reserved(terms.transfer.clone(), value, terms.fee.clone(), None)),
    );
    steps
}

impl Request {
    /// A request whose first step the chain already shows, for good.
    pub fn found(ask: Ask, terms: Terms, landing: Landing) -> Result<Self, WrongState> {
        let (at, steps) = (landing.at, steps_of(&terms));
        let mut request = Self {
            stage: Stage::Authorized { at, authority: Authority::Found, steps },
            ..Self::waiting(ask, terms, Vec::new(), at)
        };
        request.step_in(0, &StepState::Reserved)?.state = StepState::Landed(landing);
        if request.route().is_some() {
            request.carry_on()
        } else {
            request.finish(Delivery::Delivered, Vec::new())
        }
        Ok(request)
    }

    pub fn route(&self) -> Option<&Route> {
        self.terms()?.route.as_ref()
    }

    /// The first step that is still open.
    pub fn current(&self) -> Option<(usize, &Step)> {
        self.steps().iter().enumerate().find(|(_, step)| step.is_open())
    }

    pub fn current_leg(&self) -> Option<(usize, &Step)> {
        self.current().filter(|(_, step)| step.action.is_some())
    }

    /// The burn that the mint at `index` answers.
    pub fn burn_before(&self, index: usize) -> Option<&Step> {
        self.steps().iter().take(index).rfind(|step| matches!(step.action, Some(Action::Burn { .. })))
    }

    fn is_owed(&self, index: usize) -> bool {
        let may_have_burned = |burn: &Step| matches!(burn.state, StepState::Signed | StepState::Landed(_));
        self.steps().get(index).is_some_and(Step::is_mint)
            && self.burn_before(index).is_some_and(may_have_burned)
    }

    /// What has been burned and not yet minted, as it will arrive.
    pub fn in_transit(&self) -> Option<&Transfer> {
        let (index, mint) =
            self.steps().iter().enumerate().find(|(_, step)| step.is_mint() && step.is_open())?;
        self.burn_before(index)?.landing().map(|_| &mint.transfer)
    }

    /// What no other route may touch for now: an allowance that this one has set and not yet used, or the
    /// account that its swap on Solana is about to fill.
    pub fn held_claim(&self) -> Option<String> {
        let allowance = self.steps().iter().zip(self.steps().iter().skip(1)).find_map(|(allowing, using)| {
            allowing.allowance().filter(|_| allowing.state != StepState::Reserved && using.is_open())
        });
        allowance.or_else(|| {
            self.steps().iter().filter(|step| step.state == StepState::Signed).find_map(Step::arrival)
        })
    }

    /// Since when its current step could have been signed.
    pub fn ready_since(&self) -> Option<Timestamp> {
        let Stage::Authorized { at, steps, .. } = &self.stage else { return None };
        Some(
            steps
                .iter()
                .filter(|step| step.action.is_some())
                .filter_map(Step::landing)
                .fold(*at, |latest, landing| latest.max(landing.at)),
        )
    }

    pub(super) fn whereabouts(&self) -> Option<Reason> {
        let mut landed = self.steps().iter().rev().filter(|step| step.landing().is_some());
        let (amount, at) = landed.find_map(|step| {
            Some((step.action.as_ref()?.proceeds(&step.transfer)?, &step.transfer.network))
        })?;
        let network = catalogue::networks().name_of(at);
        Some(
            Code::StoppedPartway
                .because(format!("The money is in the wallet, as at least {amount} on {network}.")),
        )
    }

    /// Ends every step that has not been signed, but for a mint that is owed.
    pub(super) fn drop_unsigned_steps(&mut self) {
        for index in 0..self.steps().len() {
            if !self.is_owed(index)
                && let Ok(step) = self.step_in(index, &StepState::Reserved)
            {
                step.state = StepState::Dead;
            }
        }
    }

    /// Moves on from a leg that has ended.
    pub(super) fn carry_on(&mut self) {
        let is_with_seller = self.steps().last().is_some_and(|step| {
            step.action.is_none() && matches!(step.state, StepState::Signed | StepState::Landed(_))
        });
        if is_with_seller && self.current_leg().is_none() {
            self.wake_at = AT_ONCE.filter(|_| !self.is_answered());
        } else if self.current().is_some() {
            (self.wake_at, self.failed_sends) = (AT_ONCE, 0);
        } else if self.status() == Status::Settled {
            self.finish(Delivery::Delivered, Vec::new());
        } else {
            let reasons = std::mem::take(&mut self.reasons);
            self.finish(if self.is_answered() { self.delivery } else { Delivery::NotDelivered }, reasons);
        }
    }

    /// The leg at `index` can never land. A mint is tried again, and anything else ends the route.
    pub(super) fn lose_leg(&mut self, index: usize, reasons: Vec<Reason>) {
        let again = self.steps().get(index).filter(|_| self.is_owed(index));
        match (
            again.map(|mint| {
                Step::reserved(mint.transfer.clone(), mint.value, mint.fee.clone(), mint.action.clone())
            }),
            &mut self.stage,
        ) {
            (Some(again), Stage::Authorized { steps, .. }) => steps.insert(index + 1, again),
            _ => self.drop_unsigned_steps(),
        }
        self.reasons = reasons;
        self.carry_on();
    }

    /// The current leg would fail if it were signed. That may be an endpoint that lags, so it gets a few more tries.
    pub fn falter(&mut self, index: usize, reason: Reason, now: Timestamp) -> Result<(), WrongState> {
        self.step_in(index, &StepState::Reserved)?;
        if self.try_again(&reason, now) { Ok(()) } else { self.abandon(Delivery::NotDelivered, reason) }
    }

    /// A mint never lapses. It is looked at often at first, since a fast transfer takes seconds.
    pub(super) fn await_mint(&mut self, reason: Reason, now: Timestamp) {
        let is_new = self.ready_since().is_some_and(|since| now < since + MINUTE * 2);
        (self.reasons, self.wake_at) =
            (vec![reason], Some(now + Duration::from_secs(if is_new { 3 } else { 30 })));
    }

    pub fn prepare_mint(&mut self, index: usize, call: Bytes, fee: Fee) -> Result<(), WrongState> {
        let step = Some(self.step_in(index, &StepState::Reserved)?)
            .filter(|step| step.is_mint())
            .ok_or(WrongState)?;
        (step.attested, step.fee) = (Some(call), Some(fee));
        Ok(())
    }

    /// The finalized chain shows that somebody else has made the mint, which can only have paid this wallet.
    pub fn minted_elsewhere(
        &mut self,
        index: usize,
        (block, block_hash): (u64, B256),
        at: Timestamp,
    ) -> Result<(), WrongState> {
        let step = Some(self.step_in(index, &StepState::Reserved)?)
            .filter(|step| step.is_mint())
            .ok_or(WrongState)?;
        step.state = StepState::Landed(Landing {
            at,
            block,
            block_hash,
            transaction: None,
            fee_paid: Units::ZERO,
            is_fee_final: true,
        });
        self.reasons.clear();
        self.carry_on();
        Ok(())
    }
}

impl Step {
    /// On Solana a swap's minimum is a balance to reach, which another swap's proceeds would help it to.
    pub fn arrival(&self) -> Option<String> {
        let (Some(Action::Swap { least, .. }), Transfer { network, payer, .. }) =
            (&self.action, &self.transfer)
        else {
            return None;
        };
        payer.evm().is_none().then(|| format!("arrival {network} {payer} {}", least.symbol))
    }

    pub fn allowance(&self) -> Option<String> {
        let (Some(Action::Allow { spender }), Transfer { network, payer, amount, .. }) =
            (&self.action, &self.transfer)
        else {
            return None;
        };
        Some(format!("allowance {network} {payer} {} {spender}", amount.symbol))
    }
}
