//! How a route's steps are shown to an agent.

use purser_domain::{
    gas,
    money::Units,
    network::NetworkId,
    request::{Request, StepState},
    route::{Action, Route},
    terms::Transfer,
};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// "allow", "swap", "burn", "mint" or "pay".
    action: &'static str,
    /// "planned", "sent", "done" or "failed".
    state: &'static str,
    network: NetworkId,
    amount: String,
    asset: String,
    /// For a swap: the least that comes out, and of what.
    least_out: Option<String>,
    to_asset: Option<String>,
    fee: Option<Fee>,
    transaction: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Fee {
    asset: String,
    most: String,
    paid: Option<String>,
}

impl Fee {
    pub fn of(fee: &gas::Fee, paid: Option<Units>) -> Self {
        Self {
            asset: fee.most.symbol.clone(),
            most: fee.most.decimal(),
            paid: paid.map(|paid| fee.most.with_units(paid).decimal()),
        }
    }
}

fn step(action: Option<&Action>, transfer: &Transfer, fee: Option<Fee>) -> Step {
    let least = if let Some(Action::Swap { least, .. }) = action { Some(least) } else { None };
    Step {
        action: action.map_or("pay", Action::name),
        state: "planned",
        network: transfer.network.clone(),
        amount: transfer.amount.decimal(),
        asset: transfer.amount.symbol.clone(),
        least_out: least.map(|least| least.decimal()),
        to_asset: least.map(|least| least.symbol.clone()),
        fee,
        transaction: None,
    }
}

pub fn planned(route: &Route) -> Vec<Step> {
    route
        .legs
        .iter()
        .map(|leg| step(Some(&leg.action), &leg.transfer, Some(Fee::of(&leg.fee, None))))
        .collect()
}

/// `None` for a request with no route.
pub fn of(request: &Request) -> Option<Vec<Step>> {
    let (terms, route) = request.terms().zip(request.route())?;
    if request.steps().is_empty() {
        return Some(
            planned(route)
                .into_iter()
                .chain(route.funds_payment.then(|| step(None, &terms.transfer, None)))
                .collect(),
        );
    }
    let taken = request.steps().iter().map(|each| Step {
        state: match each.state {
            StepState::Reserved => "planned",
            StepState::Signed => "sent",
            StepState::Landed(_) => "done",
            StepState::Voided(_) | StepState::Dead => "failed",
        },
        transaction: each.ending().and_then(|landing| landing.transaction.clone()),
        ..step(
            each.action.as_ref(),
            &each.transfer,
            each.fee.as_ref().map(|fee| Fee::of(fee, each.ending().map(|landing| landing.fee_paid))),
        )
    });
    Some(taken.collect())
}
