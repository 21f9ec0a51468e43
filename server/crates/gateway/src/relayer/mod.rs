//! The operator's account, which pays the gas to carry EIP-3009 authorizations to the chain.
//!
//! It decides nothing about a payment: the watcher settles that from the chain, whoever submitted it.

mod admission;
mod following;
mod sending;
mod store;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use admission::Sponsor;
pub use admission::{RelayerBalance, RelayerLimits};
use purser_chains::{Chain, Heads, WalletKeys};
use purser_domain::{
    gas::Market,
    money::{Currency, Micros, Units},
    network::{Network, NetworkId, Networks},
    price::Price,
    time::Timestamp,
};
pub(crate) use store::{Cargo, Queue, claim_id, is_carrying, latest_transaction};

use crate::{
    Result, Workers,
    gateway::Core,
    jobs::Listener,
    networks::{Backlog, WatchError},
    secrets::Vault,
};

pub(crate) struct Relayer {
    keys: WalletKeys,
    conditions: BTreeMap<NetworkId, tokio::sync::Mutex<Option<Conditions>>>,
}

/// What the network last showed of the relayer's account and of gas prices.
#[derive(Clone, Copy)]
struct Conditions {
    read_at: Timestamp,
    heads: Heads,
    market: Market,
    balance: Units,
    /// Of the network's coin, in US dollars.
    price: Option<Price>,
}

fn secret(vault: &Vault) -> purser_domain::B256 {
    vault.digest("relayer key", &[])
}

impl Relayer {
    /// Derived from the instance's key, so every node has the same account and a backup restores it.
    pub fn new(vault: &Vault, networks: &Networks) -> Result<Self> {
        let conditions = networks.evm().map(|network| (network.id.clone(), Default::default())).collect();
        Ok(Self { keys: WalletKeys::from_secret(&secret(vault).0)?, conditions })
    }
}

pub(crate) fn topic(network: &NetworkId) -> String {
    format!("relay:{network}")
}

/// One look at one network.
struct Round<'a> {
    core: &'a Arc<Core>,
    network: &'a Network,
    chain: &'a dyn Chain,
    conditions: Conditions,
}

impl<'a> Round<'a> {
    /// Conditions read since `not_before` are used again.
    async fn begin(
        core: &'a Arc<Core>,
        network: &NetworkId,
        not_before: Timestamp,
    ) -> Result<Self, WatchError> {
        let (monitor, cache) = core
            .monitors
            .get(network)
            .zip(core.relayer.conditions.get(network))
            .ok_or(crate::Error::NotFound("network"))?;
        let (network, chain, mut cached) = (&monitor.network, monitor.chain.evm()?, cache.lock().await);
        let conditions = match cached.filter(|cached| (not_before..=core.now()).contains(&cached.read_at)) {
            Some(conditions) => conditions,
            None => {
                let (read_at, coin) = (core.now(), network.coin().ok_or(crate::Error::NotFound("coin"))?);
                let heads = monitor.heads(read_at).await?;
                let (market, balance) = futures::try_join!(
                    chain.market(),
                    chain.balance(core.relayer.keys.evm_address(), coin, heads.latest.number)
                )?;
                let price = core.price(coin, network.realm, Currency::Usd).await;
                *cached.insert(Conditions { read_at, heads, market, balance, price })
            }
        };
        Ok(Self { core, network, chain, conditions })
    }

    fn dollars(&self, units: Units) -> Option<Micros> {
        Some(self.conditions.price?.value(&self.network.coin()?.amount(units)))
    }

    async fn sent_count(&self, block: u64) -> Result<u64, WatchError> {
        Ok(self.chain.sent_count(self.core.relayer.keys.evm_address(), block).await?)
    }
}

impl Workers {
    /// Rings when there is something new to carry on `network`.
    pub fn listen_for_relays(&self, network: &NetworkId) -> Listener {
        self.core.wakeups.listen(&topic(network))
    }

    pub async fn relay_once(&self, network: &NetworkId) -> Result<Backlog, WatchError> {
        let now = self.now();
        let Some(due) = store::due(&self.core.db, network, now).await? else { return Ok(Backlog::Idle) };
        if due.is_empty() {
            return Ok(Backlog::Open);
        }
        let is_full = due.len() >= store::PER_ROUND;
        let round = Round::begin(&self.core, network, Timestamp::NEVER).await?;
        let next_nonce = round.sent_count(round.conditions.heads.latest.number).await?;
        let (sent, queued) = due.into_iter().partition(|relay| relay.sending.is_some());
        // Neither half holds up the other.
        let (first, second) = (round.send(queued, next_nonce).await, round.follow(sent, next_nonce).await);
        first.and(second).map(|()| if is_full { Backlog::Behind } else { Backlog::Open })
    }
}
