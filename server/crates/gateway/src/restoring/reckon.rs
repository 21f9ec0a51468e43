//! Reads from the chains what a restored holder's wallets spent after the backup.

use std::collections::BTreeSet;

use purser_chains::outflows::{Bound, Outflow};
use purser_domain::{
    B256,
    escrow::EscrowTerms,
    gas::Fee,
    ids::{HolderId, RequestId},
    money::Units,
    network::{Family, Network},
    policy::Restored,
    request::{Ask, Landing, Request},
    route::{Action, Leg, Route},
    terms::{Purpose, Terms},
    time::{DAY, HOUR, MINUTE},
};

use crate::{
    Error, Workers,
    db::sql,
    gateway::Core,
    holders::{Holder, HolderRow, Wallet},
    ledger::{Candidate, Command, requests},
    networks::{Owner, WatchError},
    routes::MINT_GAS,
};

type Result<T> = std::result::Result<T, WatchError>;

/// The transactions of the requests that the backup has, from shortly before it was made.
async fn recorded(core: &Core, holder: &HolderId, restored: Restored) -> Result<BTreeSet<String>> {
    let (mut known, mut after) = (BTreeSet::new(), RequestId::new(restored.backed_up_at - HOUR * 3, [0; 8]));
    loop {
        let query = sql!(
            "SELECT document FROM requests WHERE holder_id = $1 AND id > $2 ORDER BY id LIMIT 500",
            holder,
            &after
        );
        let page = requests::select(query, &core.db).await?;
        known.extend(
            page.iter().flat_map(Request::steps).filter_map(|step| step.ending()?.transaction.clone()),
        );
        match page.last() {
            Some(last) => after = last.id().clone(),
            None => return Ok(known),
        }
    }
}

async fn request(
    core: &Core,
    holder: &Holder,
    owner: &Owner,
    network: &Network,
    outflow: Outflow,
) -> Result<Request> {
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
    terms.value.ok_or_else(|| {
        Error::Unavailable(format!("there is no price for {}", terms.transfer.amount.symbol))
    })?;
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

impl Workers {
    /// Returns whether any holder is still waiting for this.
    pub async fn reckon_once(&self) -> Result<bool> {
        let query = sql!(
            "SELECT id, currency, controls, leases_until, email FROM holders WHERE controls LIKE '%restored%'"
        );
        let mut is_waiting = false;
        for holder in query.all::<HolderRow>(&self.core.db).await?.into_iter().map(Holder::from) {
            if let Some(restored) = holder.controls.restored {
                is_waiting |= !self.reckon(&holder, restored).await?;
            }
        }
        Ok(is_waiting)
    }

    /// Returns false until every chain is final past the last signature's life.
    async fn reckon(&self, holder: &Holder, restored: Restored) -> Result<bool> {
        let core = &self.core;
        let monitors: Vec<_> =
            core.settings.networks.iter().filter_map(|network| core.monitors.get(&network.id)).collect();
        for monitor in &monitors {
            monitor.verify(core.now()).await?;
            if core.now() < restored.quiet_at || monitor.chain.final_block().await?.time < restored.quiet_at {
                return Ok(false);
            }
            core.catch_up(&monitor.network.id).await;
        }
        // What is older than 30 days counts against no limit.
        let since = (restored.backed_up_at - MINUTE * 2).max(core.now() - DAY * 30);
        let (known, mut found) = (recorded(core, &holder.id, restored).await?, Vec::new());
        for wallet in Wallet::all_of(&core.db, &holder.id).await? {
            for monitor in &monitors {
                let (network, owner) = (&monitor.network, wallet.owner(&holder.id, &monitor.network));
                for outflow in monitor.chain.outflows(network, owner.address, since).await? {
                    if !known.contains(&outflow.transaction) {
                        found.push(request(core, holder, &owner, network, outflow).await?);
                    }
                }
            }
        }
        let agents = sql!(
            "SELECT id FROM agents WHERE holder_id = $1 AND (is_disconnected = 1 OR revoked_at IS NULL)",
            &holder.id
        );
        core.submit(&holder.id, Command::Reckon(found, agents.all(&core.db).await?)).await?;
        Ok(true)
    }
}
