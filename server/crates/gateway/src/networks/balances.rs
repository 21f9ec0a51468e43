//! Balances and reachability, for showing.

use std::time::Duration;

use futures::future::{join_all, try_join_all};
use purser_domain::{
    ids::WalletId,
    money::{Amount, Micros},
    network::{Network, NetworkId, Realm},
};

use super::monitor::Monitor;
use crate::{
    AgentHandle, HolderHandle, Operator, Result,
    gateway::Core,
    holders::{Holder, Wallet},
    ledger::holdings::{self, HoldingKey},
};

/// Short enough to look live, and it keeps a polling caller from flooding the endpoint.
const MAX_AGE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct AssetBalance {
    pub wallet: WalletId,
    pub network: NetworkId,
    pub realm: Realm,
    /// On chain, at the acceptance depth.
    pub amount: Amount,
    /// Promised to payments that have not settled.
    pub held: Amount,
    /// On its way over a bridge.
    pub arriving: Amount,
    pub value: Option<Micros>,
}

/// A balance that could not be read. It is never shown as zero.
#[derive(Clone, Debug)]
pub struct Unread {
    pub wallet: WalletId,
    pub network: NetworkId,
    pub symbol: &'static str,
    pub problem: String,
}

#[derive(Clone, Debug, Default)]
pub struct Balances {
    pub read: Vec<AssetBalance>,
    pub unread: Vec<Unread>,
}

pub struct Reachability<'a> {
    pub network: &'a Network,
    pub problem: Option<String>,
}

async fn read<'a>(
    core: &'a Core,
    holder: &Holder,
    wallets: &[Wallet],
    networks: impl Iterator<Item = &'a Network>,
) -> Result<Balances> {
    let holdings = holdings::load(&core.db, &holder.id).await?;
    let monitors: Vec<&Monitor> = networks.filter_map(|network| core.monitors.get(&network.id)).collect();
    let mut reads = Vec::new();
    for wallet in wallets {
        for (monitor, asset) in monitors
            .iter()
            .flat_map(|monitor| monitor.network.assets.iter().map(move |asset| (monitor, asset)))
        {
            let (network, realm, owner) = (
                monitor.network.id.clone(),
                monitor.network.realm,
                wallet.owner(&holder.id, &monitor.network),
            );
            let key = HoldingKey {
                wallet: wallet.id.clone(),
                network: network.clone(),
                symbol: asset.symbol.to_owned(),
            };
            let holding = holdings.get(&key).copied().unwrap_or_default();
            reads.push(async move {
                let mut reading = monitor.reading(core, &owner, asset, MAX_AGE).await?;
                if reading.as_ref().is_ok_and(|reading| reading.balance.spent_before != holding.spent_ever) {
                    reading = monitor.reading(core, &owner, asset, Duration::ZERO).await?;
                }
                Result::<_>::Ok(match reading {
                    Ok(reading) => {
                        let amount = asset.amount(reading.balance.units);
                        let value =
                            core.price(asset, realm, holder.currency).await.map(|price| price.value(&amount));
                        Ok(AssetBalance {
                            wallet: owner.wallet,
                            network,
                            realm,
                            amount,
                            held: asset.amount(holding.reserved),
                            arriving: asset.amount(holding.arriving),
                            value,
                        })
                    }
                    Err(error) => Err(Unread {
                        wallet: owner.wallet,
                        network,
                        symbol: asset.symbol,
                        problem: error.to_string(),
                    }),
                })
            });
        }
    }
    let mut balances = Balances::default();
    for balance in try_join_all(reads).await? {
        match balance {
            Ok(balance) => balances.read.push(balance),
            Err(unread) => balances.unread.push(unread),
        }
    }
    Ok(balances)
}

impl AgentHandle {
    pub async fn balances(&self, wallet: Option<&str>, network: Option<&str>) -> Result<Balances> {
        let (wallets, networks) = (self.wallets(wallet).await?, self.networks(network)?);
        read(&self.core, &self.agent.holder, &wallets, networks.into_iter()).await
    }

    pub async fn reachability(&self, network: Option<&str>) -> Result<Vec<Reachability<'_>>> {
        let monitors =
            self.networks(network)?.into_iter().filter_map(|network| self.core.monitors.get(&network.id));
        let checks: Vec<_> = monitors
            .map(|monitor| async {
                let problem = monitor.problem(self.now(), MAX_AGE).await;
                Reachability { network: &monitor.network, problem: problem.map(|error| error.to_string()) }
            })
            .collect();
        Ok(join_all(checks).await)
    }
}

impl HolderHandle {
    pub async fn balances(&self) -> Result<Balances> {
        read(&self.core, &self.holder, &self.wallets().await?, self.settings().networks.iter()).await
    }
}

impl Operator {
    /// For a caller that knows it has just changed a balance.
    pub fn forget_balances(&self) {
        self.core.monitors.forget_balances();
    }
}
