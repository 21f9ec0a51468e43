//! The signing gate for transactions from a wallet's own EVM account.

use std::time::Duration;

use purser_chains::evm::transaction::{self, Unsigned};
use purser_domain::{
    audit::Event,
    gas::{Bid, Fee, Market},
    network::Network,
    reason::{Code, Reason},
    request::{Request, Step, StepState, Transaction},
};

use crate::{
    Error, Result,
    ledger::{Outcome, Outlook, ReadyMint, books::Books},
};

/// A transaction that has waited this long for a block is offered again at a higher price.
const SLOW_AFTER: Duration = Duration::from_secs(30);
/// A mint waits this long for gas to fall to what was approved, and then pays the market's price.
const MINT_PATIENCE: Duration = Duration::from_secs(3600);

impl Books<'_> {
    /// Signs a transfer's first transaction, or replaces one that is slow, late or no longer allowed.
    pub(super) fn transact(&mut self, mut request: Request, outlook: &Outlook) -> Result<Outcome> {
        let current = request.current().filter(|(index, _)| *index == outlook.step);
        let Some((index, mut step, mut fee)) =
            current.and_then(|(index, step)| Some((index, step.clone(), step.fee.clone()?)))
        else {
            return self.current(request.id());
        };
        let network = self
            .settings
            .networks
            .get(&step.transfer.network)
            .ok_or_else(|| Error::internal("a transfer has no network"))?;
        if let Some(mint) = outlook.mint.as_ref().filter(|_| step.state == StepState::Reserved) {
            fee = match self.mint_fee(&request, &step, network, fee, mint, outlook.market)? {
                Ok(fee) => fee,
                Err(reason) => return self.postponed(request, reason),
            };
            if fee.can_meet(outlook.market) {
                request.prepare_mint(index, mint.call_data.clone(), fee.clone()).map_err(Error::internal)?;
                (step.attested, step.fee) = (Some(mint.call_data.clone()), Some(fee.clone()));
            }
        }
        let last = step.transactions().next_back();
        let (nonce, bid, deadline, why) = match (&step.state, last) {
            (StepState::Reserved, _) if self.turn_away(&mut request)? => return self.store(request),
            (StepState::Reserved, _) if !fee.can_meet(outlook.market) => {
                let reason = Code::FeesRose.because("Network fees have risen past the most that was reserved, so nothing is signed unless they fall.");
                return self.postponed(request, reason);
            }
            (StepState::Reserved, _)
                if step.allowance().is_some_and(|allowance| self.claims.contains(&allowance)) =>
            {
                let reason = Code::InputsBusy
                    .because("Another swap or bridge of this asset is under way, so this one waits.");
                return self.postponed(request, reason);
            }
            (StepState::Reserved, _) => {
                let deadline = self.now + self.signature_life(&request)?;
                (
                    self.allocate_nonce(&step.transfer, outlook.sent_count),
                    fee.first_bid(outlook.market),
                    deadline,
                    None,
                )
            }
            (StepState::Signed, Some(last)) => {
                match self.replacement(&request, last, outlook, |is_empty| {
                    fee.outbid(last.bid, outlook.market, is_empty)
                })? {
                    Some((bid, why)) => (last.nonce, bid, last.deadline, why),
                    None => {
                        request.check_later(index, self.now).map_err(Error::internal)?;
                        return self.store(request);
                    }
                }
            }
            _ => return self.current(request.id()),
        };
        let is_empty = why.is_some() || last.is_some_and(|last| last.is_empty);
        let (hash, raw) = transaction::sign(
            &outlook.wallet.keys,
            &Unsigned { network, step: &step, deadline, nonce, bid, is_empty },
        )?;
        let signed = Transaction { nonce, bid, is_empty, signed_at: self.now, deadline, hash, raw };
        request.transact(index, outlook.block, signed, why, self.now).map_err(Error::internal)?;
        self.record(&Event::TransactionSigned { request: request.id(), nonce, hash, is_empty })?;
        self.store(request)
    }

    fn postponed(&mut self, mut request: Request, reason: Reason) -> Result<Outcome> {
        request.postpone(reason, self.now).map_err(Error::internal)?;
        self.store(request)
    }

    /// The fee to mint at, or why the wallet cannot pay it.
    fn mint_fee(
        &self,
        request: &Request,
        step: &Step,
        network: &Network,
        mut fee: Fee,
        mint: &ReadyMint,
        market: Market,
    ) -> Result<Result<Fee, Reason>> {
        let has_waited = request.ready_since().is_some_and(|since| since + MINT_PATIENCE <= self.now);
        if mint.gas > fee.gas_limit || (has_waited && !fee.can_meet(market)) {
            let dearer =
                Fee::plan(network, mint.gas, market).ok_or_else(|| Error::internal("a fee is absurd"))?;
            fee = Fee { value: Some(fee.value_of(dearer.most.units)), ..dearer };
        }
        // One that the node refused would hold up the wallet's nonce.
        let needed = fee.first_bid(market).max_fee.0.saturating_mul(fee.gas_limit.into());
        if mint.coins.saturating_sub(network.data_fee_allowance).0 >= needed {
            return Ok(Ok(fee));
        }
        Ok(Err(Code::InsufficientGas.because(format!(
            "{} is in transit, and minting it on {} needs up to {}. Add that to the wallet.",
            step.transfer.amount, network.name, fee.most
        ))))
    }

    /// The next bid, if one is due and fits. It comes with a reason when the transfer is being recalled.
    fn replacement(
        &self,
        request: &Request,
        last: &Transaction,
        outlook: &Outlook,
        outbid: impl Fn(bool) -> Option<Bid>,
    ) -> Result<Option<(Bid, Option<Reason>)>> {
        if outlook.sent_count > last.nonce {
            return Ok(None);
        }
        let is_mint = request.current().is_some_and(|(_, step)| step.is_mint());
        let cause = match self.objections(request)?.into_iter().find(|_| !is_mint) {
            _ if last.is_empty => None,
            Some(objection) => Some(objection.message),
            None => (self.now >= last.deadline)
                .then(|| "The network did not take the transfer before its deadline.".to_owned()),
        };
        let why = cause.map(|cause| {
            Code::Recalled
                .because(format!("An empty transaction was sent to take this transfer's place. {cause}"))
        });
        let is_due = why.is_some() || self.now.since(last.signed_at) >= SLOW_AFTER;
        Ok(outbid(last.is_empty || why.is_some()).filter(|_| is_due).map(|bid| (bid, why)))
    }
}
