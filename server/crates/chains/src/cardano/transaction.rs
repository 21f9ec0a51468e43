//! Chooses inputs, balances a transaction, and signs it.

use std::collections::{BTreeMap, BTreeSet};

use pallas_primitives::{
    Fragment,
    conway::{TransactionOutput, Tx},
};
use pallas_txbuilder::{BuildConway, BuiltTransaction, ExUnits, Output, ScriptKind, StagingTransaction};
use purser_domain::{
    address::{Address, Credential, Shelley},
    decimal,
    gas::Fee,
    money::Units,
    network::Network,
    reason::{Code, Reason},
    request::Expiring,
    time::{MINUTE, Timestamp},
};
use serde::Deserialize;

use super::value::{LOVELACE, Utxo, Value};
use crate::{
    KeyError,
    expiring::{self, Draft, Signing, would_fail},
};

/// What the fee is reserved for, beside any datum and script. It has room for some 60 inputs.
const ALLOWED_BYTES: u64 = 3000;
const MOST_BYTES: u64 = 16_384;
/// One key and its signature, with their framing.
const WITNESS_BYTES: u64 = 110;
/// The ledger counts this much on top of each output's own size.
pub(super) const OUTPUT_OVERHEAD_BYTES: u64 = 160;
/// Each payment in flight needs an output of its own, so change is split until the wallet has this many.
const WANTED_OUTPUTS: u64 = 24;
const MOST_SPLITS: u64 = 8;
/// With more kinds of token, the outputs might not fit in what the fee is reserved for.
const MOST_KINDS_SPLIT: usize = 12;
const LEAST_SPLIT_LOVELACE: u64 = 5_000_000;
/// Ample for Masumi's validator. A node refuses a script that overruns, at no cost.
const SCRIPT_BUDGET: ExUnits = ExUnits { mem: 3_000_000, steps: 1_200_000_000 };

#[derive(Deserialize)]
pub(super) struct Parameters {
    min_fee_a: u32,
    min_fee_b: u32,
    coins_per_utxo_size: Units,
    price_mem: f64,
    price_step: f64,
    collateral_percent: u32,
    cost_models_raw: BTreeMap<String, Vec<i64>>,
}

pub(super) struct Outgoing {
    pub to: Shelley,
    pub value: Value,
    pub datum: Option<Vec<u8>>,
}

pub(super) struct ScriptSpend {
    pub utxo: Utxo,
    pub redeemer: Vec<u8>,
    pub script: Vec<u8>,
    pub valid_from: Timestamp,
}

pub struct Unsigned {
    pub(super) payer: Shelley,
    utxos: Vec<Utxo>,
    parameters: Parameters,
    slot_zero_seconds: u64,
    /// Always the first output.
    outgoing: Option<Outgoing>,
    /// Whom the terms name, and how much. In an escrow that is the seller, and not the contract.
    pub(super) promised: Option<(Shelley, u64)>,
    /// The ADA that goes out beyond what was asked for.
    pub(super) deposit: u64,
    pub(super) spend: Option<ScriptSpend>,
    pub(super) ends_by: Timestamp,
}

struct Balanced<'a> {
    built: BuiltTransaction,
    claimed: Vec<&'a Utxo>,
    fee: u64,
}

fn output(Outgoing { to, value, datum }: &Outgoing) -> Option<Output> {
    let mut output =
        Output::new(pallas_addresses::Address::from_bytes(to.as_bytes()).ok()?, value.lovelace());
    for (unit, quantity) in value.tokens() {
        let (policy, name) = unit.split_at_checked(56)?;
        output = output.add_asset(policy.parse().ok()?, hex::decode(name).ok()?, quantity).ok()?;
    }
    Some(datum.iter().cloned().fold(output, Output::set_inline_datum))
}

/// The smallest that is enough, which leaves the large ones to other payments, or else the largest.
/// Anyone can send an output that is stuffed with tokens, so those with the fewest come first.
fn pick<'a>(free: &mut Vec<&'a Utxo>, unit: &str, wanted: u64) -> Option<&'a Utxo> {
    let rank = |utxo: &Utxo| {
        let held = utxo.value.of(unit);
        let kinds = utxo.value.tokens().count();
        (kinds.max(1), held < wanted, kinds, held.abs_diff(wanted))
    };
    let (index, _) = free
        .iter()
        .enumerate()
        .filter(|(_, utxo)| utxo.value.of(unit) > 0)
        .min_by_key(|(_, utxo)| rank(utxo))?;
    Some(free.remove(index))
}

impl Unsigned {
    pub(super) fn new(
        payer: Shelley,
        utxos: Vec<Utxo>,
        parameters: Parameters,
        slot_zero_seconds: u64,
    ) -> Self {
        Self {
            payer,
            utxos,
            parameters,
            slot_zero_seconds,
            outgoing: None,
            promised: None,
            deposit: 0,
            spend: None,
            ends_by: Timestamp::NEVER,
        }
    }

    pub(super) fn lovelace_for(&self, bytes: u64) -> u64 {
        self.parameters.coins_per_utxo_size.0.saturating_mul(bytes.into()).try_into().unwrap_or(u64::MAX)
    }

    /// The least ADA that the ledger lets this output hold.
    pub(super) fn minimum(&self, to: Shelley, value: &Value, datum: Option<&[u8]>) -> u64 {
        // Any amount from here up to 4,294 ADA is written in as many bytes.
        let sized = Outgoing {
            to,
            value: value.clone().with(LOVELACE, value.lovelace().max(1 << 16)),
            datum: datum.map(Vec::from),
        };
        let bytes = output(&sized)
            .and_then(|output| Some(output.build_babbage_raw().ok()?.encode_fragment().ok()?.len() as u64));
        bytes.map_or(u64::MAX, |bytes| self.lovelace_for(bytes + OUTPUT_OVERHEAD_BYTES))
    }

    pub(super) fn send(&mut self, outgoing: Outgoing, deposit: u64) {
        let value = outgoing.value.plus(&Value::only(LOVELACE, deposit));
        (self.outgoing, self.deposit) = (Some(Outgoing { value, ..outgoing }), deposit);
    }

    /// A token takes the minimum ADA along. ADA alone must reach it by itself.
    pub(super) fn pay(&mut self, outgoing: Outgoing) -> Result<(), Reason> {
        let (least, value) = (self.minimum(outgoing.to, &outgoing.value, None), &outgoing.value);
        let token = value.tokens().next().map(|(_, quantity)| quantity);
        if token.is_none() && value.lovelace() < least {
            return Err(would_fail(format!(
                "Cardano cannot send less than {} ADA",
                decimal::format(least.into(), 6, 2)
            )));
        }
        self.promised = Some((outgoing.to, token.unwrap_or(value.lovelace())));
        self.send(outgoing, token.map_or(0, |_| least));
        Ok(())
    }

    #[expect(
        clippy::float_arithmetic,
        reason = "the network publishes these prices as fractions, and the result is rounded up"
    )]
    fn fee_for(&self, bytes: u64) -> u64 {
        let Parameters { min_fee_a, min_fee_b, price_mem, price_step, .. } = self.parameters;
        let script =
            (price_mem * SCRIPT_BUDGET.mem as f64 + price_step * SCRIPT_BUDGET.steps as f64).ceil() as u64;
        let script = self.spend.as_ref().map_or(0, |_| script.saturating_add(1));
        (u64::from(min_fee_a) * bytes + u64::from(min_fee_b)).saturating_add(script)
    }

    fn most_fee(&self) -> u64 {
        let datum = self.outgoing.as_ref().and_then(|outgoing| outgoing.datum.as_ref()).map_or(0, Vec::len);
        self.fee_for(
            ALLOWED_BYTES + (datum + self.spend.as_ref().map_or(0, |spend| spend.script.len())) as u64,
        )
    }

    /// It is tried on all the wallet's outputs. Those that are taken now will be back, or will have become change.
    pub(super) fn into_draft(self, network: &Network, planned: Result<(), Reason>) -> Draft {
        let held = self.utxos.iter().fold(Value::default(), |held, utxo| held.plus(&utxo.value));
        let kept =
            if held.has_tokens() { self.minimum(self.payer, &held.with(LOVELACE, 0), None) } else { 0 };
        let tried = planned.and_then(|()| self.balance(&BTreeSet::new(), u32::MAX.into()).map(drop));
        Draft {
            fee: Fee::flat(network, self.most_fee(), self.deposit),
            kept: Units(kept.into()),
            unsigned: tried.map(|()| expiring::Unsigned::Cardano(Box::new(self))),
        }
    }

    /// Other tokens than the one being paid stay together in the last output, with the ADA that they need.
    fn worth_splitting(&self, rest: &Value) -> Value {
        match rest.tokens().count() {
            _ if self.spend.is_some() => Value::default(),
            0 | 1 => rest.clone(),
            2..=MOST_KINDS_SPLIT => {
                let spare = rest.lovelace().saturating_sub(self.minimum(self.payer, rest, None));
                let paid = self.outgoing.iter().flat_map(|outgoing| outgoing.value.tokens());
                paid.fold(Value::only(LOVELACE, spare), |shared, (unit, _)| shared.with(unit, rest.of(unit)))
            }
            _ => Value::default(),
        }
    }

    /// `None` if it cannot be an output.
    fn change(&self, rest: &Value, inputs: usize) -> Option<Vec<Value>> {
        let is_enough = |value: &Value| value.lovelace() >= self.minimum(self.payer, value, None);
        let lacking = WANTED_OUTPUTS.saturating_sub(self.utxos.len().saturating_sub(inputs) as u64);
        let shared = self.worth_splitting(rest);
        let shares = lacking.min(MOST_SPLITS).min(shared.lovelace() / LEAST_SPLIT_LOVELACE).max(1);
        let mut change = vec![shared.share(shares); shares as usize - 1];
        change.push(change.iter().try_fold(rest.clone(), |last, share| last.minus(share).ok())?);
        change.iter().all(is_enough).then_some(change)
    }

    fn balance(&self, taken: &BTreeSet<String>, invalid_from: u64) -> Result<Balanced<'_>, Reason> {
        let short = || {
            Code::InsufficientFunds.because("The wallet has too little ADA for this payment, its fee, and the minimum that its change must hold. Add funds to it.")
        };
        let mut free: Vec<_> = self.utxos.iter().filter(|utxo| !taken.contains(&utxo.reference)).collect();
        let (mut inputs, mut fee) = (Vec::<&Utxo>::new(), self.fee_for(0));
        // The first input also stands as a script's collateral, so it must cover that by itself.
        if self.spend.is_some() {
            free.sort_by_key(|utxo| utxo.value.tokens().count());
            let index = free
                .iter()
                .position(|utxo| utxo.value.lovelace() >= self.least_collateral(utxo))
                .ok_or_else(short)?;
            inputs.push(free.remove(index));
        }
        // Each round adds an input or raises the fee, and the fee is bounded.
        loop {
            let held = inputs
                .iter()
                .copied()
                .chain(self.spend.iter().map(|spend| &spend.utxo))
                .fold(Value::default(), |held, utxo| held.plus(&utxo.value));
            let needed = self
                .outgoing
                .iter()
                .fold(Value::only(LOVELACE, fee), |needed, outgoing| needed.plus(&outgoing.value));
            let (change, paid) = match held
                .minus(&needed)
                .map(|rest| (self.change(&rest, inputs.len()), rest))
            {
                Ok((Some(change), _)) => (change, fee),
                // Too little to be change, and within what was reserved.
                Ok((None, rest)) if !rest.has_tokens() && rest.lovelace() <= self.most_fee() - fee => {
                    (Vec::new(), fee + rest.lovelace())
                }
                lacking => {
                    let (unit, wanted) = lacking.err().unwrap_or((LOVELACE.into(), 0));
                    let spare =
                        if unit == LOVELACE { self.minimum(self.payer, &Value::default(), None) } else { 0 };
                    inputs.push(pick(&mut free, &unit, wanted.saturating_add(spare)).ok_or_else(short)?);
                    continue;
                }
            };
            let built = self
                .build(&inputs, change, paid, invalid_from)
                .ok_or_else(|| would_fail("its transaction could not be built"))?;
            let bytes = built.tx_bytes.0.len() as u64 + WITNESS_BYTES;
            match self.fee_for(bytes) {
                _ if bytes > MOST_BYTES => {
                    return Err(would_fail("its transaction is larger than Cardano allows"));
                }
                due if due <= paid => return Ok(Balanced { built, claimed: inputs, fee: paid }),
                due if due <= self.most_fee() => fee = due,
                _ => {
                    return Err(would_fail(
                        "the wallet's money is in too many small outputs; send less at a time",
                    ));
                }
            }
        }
    }

    fn collateral(&self, fee: u64) -> u64 {
        fee.saturating_mul(self.parameters.collateral_percent.into()).div_ceil(100)
    }

    /// What is not at stake comes back as an output, which has a minimum of its own.
    fn least_collateral(&self, utxo: &Utxo) -> u64 {
        self.collateral(self.most_fee()).saturating_add(self.minimum(self.payer, &utxo.value, None))
    }

    fn build(
        &self,
        inputs: &[&Utxo],
        change: Vec<Value>,
        fee: u64,
        invalid_from: u64,
    ) -> Option<BuiltTransaction> {
        let own = |value| output(&Outgoing { to: self.payer, value, datum: None });
        let mut staged = StagingTransaction::new().fee(fee).invalid_from_slot(invalid_from);
        staged = inputs.iter().fold(staged, |staged, utxo| staged.input(utxo.input.clone()));
        for output in self.outgoing.iter().map(output).chain(change.into_iter().map(own)) {
            staged = staged.output(output?);
        }
        if let Some(ScriptSpend { utxo, redeemer, script, valid_from }) = &self.spend {
            let (collateral, Credential::Key(signer)) = (inputs.first()?, self.payer.payment()) else {
                return None;
            };
            staged = staged
                .input(utxo.input.clone())
                .add_spend_redeemer(utxo.input.clone(), redeemer.clone(), Some(SCRIPT_BUDGET))
                .script(ScriptKind::PlutusV3, script.clone())
                .add_language(ScriptKind::PlutusV3, self.parameters.cost_models_raw.get("PlutusV3")?.clone())
                .disclosed_signer(signer.into())
                .valid_from_slot(valid_from.seconds().saturating_sub(self.slot_zero_seconds))
                .collateral_input(collateral.input.clone())
                .collateral_output(own(collateral
                    .value
                    .minus(&Value::only(LOVELACE, self.collateral(fee)))
                    .ok()?)?);
        }
        staged.build_conway_raw().ok()
    }

    /// Reads the signed bytes back: only the first output may leave the wallet, and it must be the one that was drafted.
    fn pays_only_as_drafted(&self, raw: &[u8]) -> Option<()> {
        let transaction = Tx::decode_fragment(raw).ok()?;
        let mut outputs = transaction.transaction_body.outputs.iter();
        if let Some(drafted) = &self.outgoing {
            let drafted = output(drafted)?.build_babbage_raw().ok()?.encode_fragment().ok()?;
            outputs.next()?.encode_fragment().ok().filter(|first| *first == drafted)?;
        }
        outputs.all(|output| matches!(output, TransactionOutput::PostAlonzo(output) if output.address.as_slice() == self.payer.as_bytes())).then_some(())
    }

    pub(crate) fn sign(
        &self,
        Signing { keys, transfer, taken, now, lifetime, .. }: &Signing<'_>,
    ) -> Result<Result<Expiring, Reason>, KeyError> {
        let keys = keys.cardano()?;
        let is_as_reserved = self.promised.is_none_or(|(payee, units)| {
            (Address::Cardano(payee), Units(units.into())) == (transfer.payee, transfer.amount.units)
        });
        if !is_as_reserved || keys.address.payment() != self.payer.payment() {
            return Err(KeyError);
        }
        // The chain may be a little ahead of this clock.
        let start = self.spend.as_ref().map_or(*now, |spend| spend.valid_from.max(*now));
        let end = (start + *lifetime).min(self.ends_by);
        let invalid_from = end.seconds().saturating_sub(self.slot_zero_seconds);
        let is_free = self.spend.as_ref().is_none_or(|spend| !taken.contains(&spend.utxo.reference));
        let Some(Balanced { built, claimed, fee }) =
            self.balance(taken, invalid_from).ok().filter(|_| is_free)
        else {
            return Ok(Err(Code::InputsBusy.because("The wallet's outputs are in use by other payments. This one is signed once one of those lands or expires.")));
        };
        let (key, signature) = keys.sign(&built.tx_hash.0);
        let signed = built.add_signature(key.into(), signature).map_err(|_| KeyError)?;
        self.pays_only_as_drafted(&signed.tx_bytes.0).ok_or(KeyError)?;
        Ok(Ok(Expiring {
            id: hex::encode(signed.tx_hash.0),
            raw: signed.tx_bytes.0.into(),
            valid_through: invalid_from.saturating_sub(1),
            claims: claimed
                .into_iter()
                .chain(self.spend.iter().map(|spend| &spend.utxo))
                .map(|utxo| utxo.reference.clone())
                .collect(),
            // Time for the last block that could hold it to be indexed. Using an input too soon could only fail.
            claimed_until: end + MINUTE * 2,
            signed_at: *now,
            cost: Units(u128::from(fee) + u128::from(self.deposit)),
            echo: None,
        }))
    }
}
