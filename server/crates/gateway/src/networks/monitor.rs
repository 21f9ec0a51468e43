//! Cached readings of one network, so that a payment seldom waits for an RPC call.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use parking_lot::Mutex;
use purser_chains::{ChainError, Connection, Heads};
use purser_domain::{
    address::Address,
    budget::Balance,
    ids::{HolderId, WalletId},
    money::{Amount, Units},
    network::{Asset, Network, NetworkId, Networks},
    terms::Transfer,
    time::{HOUR, MINUTE, Timestamp},
};

use super::WatchError;
use crate::{
    Error, Result,
    gateway::Core,
    ledger::holdings::{self, HoldingKey},
};

/// The oldest reading that a payment may rely on.
pub(crate) const MAX_AGE: Duration = MINUTE;
/// A failure is remembered this long, so that a queue of callers does not each wait for a dead endpoint.
pub(super) const FAILURE_AGE: Duration = Duration::from_secs(1);
/// Block times are loose, but past this either our clock or the endpoint is wrong.
pub(crate) const MAX_SKEW: Duration = Duration::from_secs(120);
/// A wallet used this recently has its balance read again before it goes stale.
pub(super) const KEEP_WARM: Duration = MINUTE.saturating_mul(15);

#[derive(Clone)]
pub(crate) struct Owner {
    pub holder: HolderId,
    pub wallet: WalletId,
    pub address: Address,
}

impl Owner {
    pub fn transfer(&self, network: &Network, payee: Address, amount: Amount) -> Transfer {
        Transfer {
            wallet: self.wallet.clone(),
            network: network.id.clone(),
            realm: network.realm,
            payer: self.address,
            payee,
            amount,
            escrow: None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Reading {
    pub balance: Balance,
    pub heads: Heads,
    /// How far our clock was from the newest block's.
    pub skew: Duration,
}

#[derive(Clone)]
struct Cached {
    owner: Owner,
    reading: Result<Reading, ChainError>,
    read_at: Timestamp,
    used_at: Timestamp,
}

pub(crate) struct Monitor {
    pub network: Network,
    pub chain: Connection,
    /// When the endpoint's chain id was last checked, and which tokens' domains have been since.
    verified: Mutex<Option<(Timestamp, BTreeSet<&'static str>)>>,
    /// When the heads were last read, and what went wrong if anything did.
    last_contact: Mutex<Option<(Timestamp, Option<ChainError>)>>,
    balances: Mutex<BTreeMap<(WalletId, &'static str), Cached>>,
    /// Callers that find the same reading stale share one refresh.
    refreshing: tokio::sync::Mutex<()>,
    pub(super) watching: tokio::sync::Mutex<()>,
}

pub(crate) struct Monitors(BTreeMap<NetworkId, Monitor>);

impl Monitors {
    pub fn new(networks: &Networks, chains: &BTreeMap<NetworkId, Connection>) -> Result<Self> {
        let monitor = |network: &Network| {
            let chain =
                chains.get(&network.id).ok_or_else(|| Error::internal("a network has no chain"))?.clone();
            let (verified, last_contact, balances, refreshing, watching) = Default::default();
            Ok((
                network.id.clone(),
                Monitor {
                    network: network.clone(),
                    chain,
                    verified,
                    last_contact,
                    balances,
                    refreshing,
                    watching,
                },
            ))
        };
        networks.iter().map(monitor).collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, id: &NetworkId) -> Option<&Monitor> {
        self.0.get(id)
    }

    pub fn forget_balances(&self) {
        self.0.values().for_each(|monitor| monitor.balances.lock().clear());
    }
}

impl Monitor {
    /// Checks, once an hour, that the endpoint serves this chain.
    pub(crate) async fn verify(&self, now: Timestamp) -> Result<(), ChainError> {
        if self.verified.lock().as_ref().is_none_or(|(at, _)| now.distance(*at) > HOUR) {
            self.chain.verify().await?;
            *self.verified.lock() = Some((now, BTreeSet::new()));
        }
        Ok(())
    }

    pub(crate) async fn verify_domain(&self, asset: &Asset) -> Result<(), ChainError> {
        if asset.token.is_some()
            && self.verified.lock().as_ref().is_none_or(|(_, assets)| !assets.contains(asset.symbol))
        {
            self.chain.evm()?.verify_asset(asset).await?;
            if let Some((_, assets)) = &mut *self.verified.lock() {
                assets.insert(asset.symbol);
            }
        }
        Ok(())
    }

    /// The chain's heads, from an endpoint that is known to serve this chain.
    pub(crate) async fn heads(&self, now: Timestamp) -> Result<Heads, ChainError> {
        let heads = async {
            self.verify(now).await?;
            self.chain.heads().await
        }
        .await;
        *self.last_contact.lock() = Some((now, heads.as_ref().err().cloned()));
        heads
    }

    pub(super) async fn problem(&self, now: Timestamp, max_age: Duration) -> Option<ChainError> {
        let recent = self.last_contact.lock().clone().filter(|(at, _)| now.distance(*at) < max_age);
        match recent {
            Some((_, problem)) => problem,
            None => self.heads(now).await.err(),
        }
    }

    /// How far our clock is from the chain's, beyond the usual wait for a block.
    pub fn skew(&self, now: Timestamp, heads: &Heads) -> Duration {
        now.distance(heads.latest.time).saturating_sub(self.network.family.block_gap())
    }

    pub async fn holds_anything(&self, core: &Core, owner: &Owner) -> Result<bool, WatchError> {
        for asset in &self.network.assets {
            match self.reading(core, owner, asset, Duration::ZERO).await? {
                Ok(reading) if reading.balance.units > Units::ZERO => return Ok(true),
                // Asking again would not make a token answer.
                Ok(_) | Err(ChainError::Contract(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    pub(super) async fn reading(
        &self,
        core: &Core,
        owner: &Owner,
        asset: &Asset,
        max_age: Duration,
    ) -> Result<Result<Reading, ChainError>> {
        let (key, asked_at) = ((owner.wallet.clone(), asset.symbol), core.now());
        // A reading begun after the question always answers it.
        let cached = || {
            let mut balances = self.balances.lock();
            let cached = balances.get_mut(&key)?;
            cached.used_at = asked_at;
            let is_usable = cached.reading.as_ref().is_ok_and(|reading| reading.skew <= MAX_SKEW);
            let max_age = if is_usable { max_age } else { max_age.min(FAILURE_AGE) };
            let is_recent = cached.read_at <= core.now()
                && (cached.read_at > asked_at || asked_at.since(cached.read_at) < max_age);
            is_recent.then(|| cached.reading.clone())
        };
        if let Some(reading) = cached() {
            return Ok(reading);
        }
        let _turn = self.refreshing.lock().await;
        match cached() {
            Some(reading) => Ok(reading),
            None => self.refresh(core, owner, asset, asked_at).await,
        }
    }

    async fn refresh(
        &self,
        core: &Core,
        owner: &Owner,
        asset: &Asset,
        used_at: Timestamp,
    ) -> Result<Result<Reading, ChainError>> {
        // Read before the chain: whatever settles in between is then counted twice, never missed.
        let started = core.now();
        let key = HoldingKey {
            wallet: owner.wallet.clone(),
            network: self.network.id.clone(),
            symbol: asset.symbol.to_owned(),
        };
        let spent_before = holdings::get(&core.db, &owner.holder, &key).await?.spent_ever;
        let reading = async {
            let heads = self.heads(started).await?;
            let skew = self.skew(core.now(), &heads);
            let units = self.chain.balance(owner.address, asset, heads.accepted.number).await?;
            Ok(Reading { balance: Balance { units, spent_before }, heads, skew })
        }
        .await;
        let read_at = if reading.is_ok() { started } else { core.now() };
        let cached = Cached { owner: owner.clone(), reading: reading.clone(), read_at, used_at };
        self.balances.lock().insert((key.wallet, asset.symbol), cached);
        Ok(reading)
    }

    /// Reads again the balances of wallets in use that are halfway to stale, and forgets idle ones.
    pub(super) async fn keep_warm(&self, core: &Core) -> Result<()> {
        let now = core.now();
        let ageing: Vec<_> = {
            let mut balances = self.balances.lock();
            balances.retain(|_, cached| now.since(cached.used_at) < KEEP_WARM);
            let ageing = balances.iter().filter(|(_, cached)| now.since(cached.read_at) > MAX_AGE / 2);
            ageing.map(|((_, symbol), cached)| (*symbol, cached.owner.clone(), cached.used_at)).collect()
        };
        for (symbol, owner, used_at) in ageing {
            if let Some(asset) = self.network.asset(symbol) {
                let _turn = self.refreshing.lock().await;
                drop(self.refresh(core, &owner, asset, used_at).await?);
            }
        }
        Ok(())
    }
}
