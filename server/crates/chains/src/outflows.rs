//! What has left a wallet, as the chain alone tells it. A server that was restored from a backup needs this.

use backon::{ExponentialBuilder, Retryable};
use purser_domain::{
    address::Address,
    money::{Amount, Units},
    network::Network,
    time::Timestamp,
};

use crate::{Block, Chain, ChainError, Connection};

pub struct Outflow {
    pub transaction: String,
    pub block: u64,
    pub amount: Amount,
    /// The wallet's own address, where the chain does not plainly say.
    pub payee: Address,
    pub bound: Option<Bound>,
}

/// Where money has gone that Purser must still see to.
pub enum Bound {
    Bridge { domain: u32, most_fee: Units },
    Escrow,
}

/// A scan takes thousands of calls, so it waits out an endpoint's rate limit rather than start again.
pub(crate) async fn patiently<T, F: Future<Output = Result<T, ChainError>>>(
    call: impl FnMut() -> F,
) -> Result<T, ChainError> {
    call.retry(ExponentialBuilder::new().with_max_times(6)).await
}

/// The first block of at least that time. It looks no further back than twice as far, which a pruned endpoint may not have.
async fn block_at(chain: &dyn Chain, time: Timestamp, newest: u64) -> Result<u64, ChainError> {
    let mut back = 1;
    while back < newest && patiently(|| chain.block(newest - back)).await?.time >= time {
        back = back.saturating_mul(2);
    }
    let (mut low, mut high) = (newest.saturating_sub(back), newest);
    while low < high {
        let middle = low.midpoint(high);
        if patiently(|| chain.block(middle)).await?.time >= time { high = middle } else { low = middle + 1 }
    }
    Ok(low)
}

impl Connection {
    pub async fn final_block(&self) -> Result<Block, ChainError> {
        let finalized = self.heads().await?.finalized;
        if let Self::Cardano(chain) = self { chain.block(finalized.number).await } else { Ok(finalized) }
    }

    /// From `since` to finality. An EVM network logs only tokens, so its own coin is left out.
    pub async fn outflows(
        &self,
        network: &Network,
        owner: Address,
        since: Timestamp,
    ) -> Result<Vec<Outflow>, ChainError> {
        let chain = match self {
            Self::Evm(chain) => &**chain,
            Self::Solana(chain) => return chain.outflows(owner, since).await,
            Self::Cardano(chain) => return chain.outflows(owner, since).await,
        };
        let (last, mut all) = (patiently(|| chain.heads()).await?.finalized.number, Vec::new());
        for blocks in network.log_ranges(block_at(chain, since, last).await?..=last) {
            all.extend(patiently(|| chain.outflows(owner, blocks.clone())).await?);
        }
        Ok(all)
    }
}
