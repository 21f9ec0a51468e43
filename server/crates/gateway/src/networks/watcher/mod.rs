//! Follows signed steps on chain. It settles them at the acceptance depth, reopens what a reorganisation
//! undid, and releases a budget only on finalized proof that nothing signed for it can land.

mod authorizations;
mod expiring;
mod transactions;

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt};
use purser_chains::{Block, ChainError, Heads};
use purser_domain::{
    ids::{HolderId, RequestId},
    network::NetworkId,
};

use super::monitor::Monitor;
use crate::{
    Error, Workers,
    db::sql,
    gateway::Core,
    jobs::Listener,
    ledger::{Change, Observation},
    sales,
};

/// A bound on one pass, so that it ends soon however far behind it is.
const ROWS_PER_PASS: i64 = 256;

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error(transparent)]
    Chain(#[from] ChainError),
    #[error(transparent)]
    Gateway(#[from] Error),
}

type Result<T> = std::result::Result<T, WatchError>;

/// How soon another pass is worth making.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    /// Nothing is open. Landed payments may still await finality.
    Idle,
    Open,
    /// The pass stopped at one of its bounds.
    Behind,
}

/// Which step is watched: holder, request and step index.
/// With no holder it is an outside buyer's payment, and the id is its sale's.
type Watched = (Option<HolderId>, RequestId, u64);

struct Pass<'a> {
    core: &'a Arc<Core>,
    monitor: &'a Monitor,
    network: &'a NetworkId,
    heads: Heads,
}

impl Workers {
    /// Rings when a payment is signed on `network`.
    pub fn listen_to_network(&self, network: &NetworkId) -> Listener {
        self.core.wakeups.listen(network.as_str())
    }

    pub async fn watch_once(&self, network: &NetworkId) -> Result<Backlog> {
        let Some(monitor) = self.core.monitors.get(network) else { return Ok(Backlog::Idle) };
        let backlog = watch(&self.core, monitor).await;
        monitor.keep_warm(&self.core).await?;
        self.core.keep_prices_warm().await;
        backlog
    }
}

impl Core {
    /// For before a refusal over funds: a payment that has landed unseen is both gone and still reserved.
    /// If this fails, so will the balance, and the refusal will say why.
    pub(crate) async fn catch_up(self: &Arc<Self>, network: &NetworkId) {
        if let Some(monitor) = self.monitors.get(network) {
            drop(watch(self, monitor).await);
        }
    }
}

async fn watch(core: &Arc<Core>, monitor: &Monitor) -> Result<Backlog> {
    let _turn = monitor.watching.lock().await;
    let network = &monitor.network.id;
    if !monitor.network.family.is_evm() {
        return expiring::follow(core, monitor).await;
    }
    let any = sql!(
        "SELECT (SELECT step FROM watches WHERE network = $1 LIMIT 1), (SELECT step FROM transactions WHERE network = $1 LIMIT 1)",
        network
    );
    let (authorization, transaction): (Option<u64>, Option<u64>) = any.one(&core.db).await?;
    if authorization.or(transaction).is_none() {
        return Ok(Backlog::Idle);
    }
    // Heads come before watches: a signature that this pass does not see can only land in a later block.
    let pass = Pass { core, monitor, network, heads: monitor.heads(core.now()).await? };
    let authorizations =
        if authorization.is_some() { pass.follow_authorizations().await } else { Ok(Backlog::Idle) };
    let transactions =
        if transaction.is_some() { pass.follow_transactions().await } else { Ok(Backlog::Idle) };
    Ok(authorizations?.max(transactions?))
}

impl Pass<'_> {
    async fn block(&self, number: u64) -> Result<Block> {
        let Heads { latest, accepted, finalized } = self.heads;
        match [latest, accepted, finalized].into_iter().find(|block| block.number == number) {
            Some(block) => Ok(block),
            None => Ok(self.monitor.chain.evm()?.block(number).await?),
        }
    }

    /// Queues the observation at once, so that many can share a batch.
    fn report(
        &self,
        (holder, request, step): &Watched,
        observation: Observation,
    ) -> impl Future<Output = crate::Result<()>> + use<> {
        match holder {
            Some(holder) => self
                .core
                .change(holder, request, Change::Observed(*step as usize, observation))
                .map_ok(drop)
                .left_future(),
            None => sales::observe(self.core.clone(), request.as_str().into(), observation).right_future(),
        }
    }
}
