//! Whether a wallet holds enough for some terms.

use super::Situation;
use crate::{
    money::{Amount, Units},
    reason::{Code, Reason},
    route::Need,
    terms::{Terms, Transfer},
};

/// What a wallet has of one asset.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cover {
    pub free: Units,
    pub reserved: Units,
}

impl Situation<'_> {
    pub(super) fn shortfalls(&self, terms: &Terms) -> Vec<Reason> {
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
}
