//! Makes a request of what only the chain knows to have left a wallet.

use purser_chains::outflows::{Bound, Outflow};
use purser_domain::{
    B256,
    escrow::EscrowTerms,
    gas::Fee,
    ids::RequestId,
    money::Units,
    network::{Family, Network},
    request::{Ask, Landing, Request},
    route::{Action, Leg, Route},
    terms::{Purpose, Terms},
};

use crate::{
    Error,
    gateway::Core,
    holders::Holder,
    ledger::Candidate,
    networks::{Owner, WatchError},
    routes::MINT_GAS,
};

pub(super) async fn request(
    core: &Core,
    holder: &Holder,
    owner: &Owner,
    network: &Network,
    outflow: Outflow,
) -> Result<Request, WatchError> {
    let Outflow { transaction, block, amount, payee, bound } = outflow;
    let mut terms = Terms::new(owner.transfer(network, payee, amount.clone()), None, None);
    let mut purpose = Purpose::Unrecorded;
    match (bound, network.family) {
        (Some(Bound::Escrow), Family::Cardano { escrow: contract, .. }) => {
            let unknown = EscrowTerms {
                contract,
                payout: None,
                agent: None,
                input_hash: B256::ZERO,
                job: None,
                result_minutes: 0,
                dispute_minutes: 0,
            };
            terms.transfer.escrow = Some(Box::new(unknown));
        }
        (Some(Bound::Bridge { domain, most_fee }), _)
            if let Some(far) = core.settings.networks.iter().find(|far| {
                far.realm == network.realm && far.cctp().is_some_and(|cctp| cctp.domain == domain)
            }) =>
        {
            let market =
                core.monitors.get(&far.id).ok_or(Error::NotFound("network"))?.chain.evm()?.market().await?;
            let fees = Fee::flat(network, 0, 0)
                .zip(Fee::plan(far, MINT_GAS, market))
                .ok_or(Error::NotFound("coin"))?;
            let leg = |network, amount, action, fee| Leg {
                transfer: owner.transfer(network, owner.address, amount),
                action,
                fee,
                loss: None,
            };
            let arriving = amount.with_units(amount.units.saturating_sub(most_fee));
            let legs = vec![
                leg(network, amount, Action::Burn { to: far.id.clone(), most_fee, is_fast: false }, fees.0),
                leg(far, arriving, Action::Mint, fees.1),
            ];
            (purpose, terms.transfer.payee) = (Purpose::Bridge { digest: B256::ZERO }, owner.address);
            terms.route = Some(Route { legs, funds_payment: false, slippage_bps: 0 });
        }
        _ => {}
    }
    let (terms, now) = (Candidate::read_terms(core, holder, &terms, false).await?.terms, core.now());
    // What no feed ever prices was never an agent's to spend, so it needs no value.
    let unit = network.asset(&terms.transfer.amount.symbol).map(|asset| asset.priced_as);
    if terms.value.is_none() && unit.is_some_and(|unit| core.has_feeds(unit, holder.currency)) {
        return Err(
            Error::Unavailable(format!("there is no price for {}", terms.transfer.amount.symbol)).into()
        );
    }
    let id = RequestId::new(now, core.entropy.bytes());
    let landing = Landing {
        at: now,
        block,
        block_hash: B256::ZERO,
        transaction: Some(transaction),
        fee_paid: Units::ZERO,
        is_fee_final: true,
    };
    Ok(Request::found(Ask::new(id.clone(), None, id.as_str(), purpose, now), terms, landing)
        .map_err(Error::internal)?)
}
