//! One network, whatever it is built on.

use std::sync::Arc;

use purser_domain::{
    address::Address,
    money::Units,
    network::{Asset, Family, Network},
};

use crate::{
    Chain, ChainError, Endpoint, Heads,
    cardano::Cardano,
    endpoint::Http,
    evm::EvmChain,
    expiring::{Draft, Fate, Order, Pending},
    solana::Solana,
};

#[derive(Clone)]
pub enum Connection {
    Evm(Arc<dyn Chain>),
    Solana(Arc<Solana>),
    Cardano(Arc<Cardano>),
}

fn another_kind() -> ChainError {
    ChainError::Endpoint("is of another kind of chain".into())
}

impl Connection {
    /// Nothing is sent until the first read.
    pub fn open(network: &Network) -> Result<Self, ChainError> {
        match network.family {
            Family::Evm { chain_id } => Ok(Self::Evm(Arc::new(EvmChain::connect(network, chain_id)?))),
            _ => Self::through(network, Arc::new(Http::new(network)?)),
        }
    }

    /// For Solana and Cardano.
    pub fn through(network: &Network, endpoint: Arc<dyn Endpoint>) -> Result<Self, ChainError> {
        match network.family {
            Family::Evm { .. } => Err(another_kind()),
            Family::Solana => Ok(Self::Solana(Arc::new(Solana::new(network, endpoint)))),
            Family::Cardano { magic, slot_zero_seconds, .. } => {
                Ok(Self::Cardano(Arc::new(Cardano::new(network, endpoint, magic, slot_zero_seconds))))
            }
        }
    }

    pub fn evm(&self) -> Result<&dyn Chain, ChainError> {
        if let Self::Evm(chain) = self { Ok(&**chain) } else { Err(another_kind()) }
    }

    pub fn solana(&self) -> Result<&Solana, ChainError> {
        if let Self::Solana(chain) = self { Ok(chain) } else { Err(another_kind()) }
    }

    pub fn cardano(&self) -> Result<&Cardano, ChainError> {
        if let Self::Cardano(chain) = self { Ok(chain) } else { Err(another_kind()) }
    }

    pub async fn verify(&self) -> Result<(), ChainError> {
        match self {
            Self::Evm(chain) => chain.verify().await,
            Self::Solana(chain) => chain.verify().await,
            Self::Cardano(chain) => chain.verify().await,
        }
    }

    pub async fn heads(&self) -> Result<Heads, ChainError> {
        match self {
            Self::Evm(chain) => chain.heads().await,
            Self::Solana(chain) => chain.heads().await,
            Self::Cardano(chain) => chain.heads().await,
        }
    }

    /// Solana and Cardano give it no earlier than that block, and may give it later.
    pub async fn balance(&self, owner: Address, asset: &Asset, block: u64) -> Result<Units, ChainError> {
        match self {
            Self::Evm(chain) => chain.balance(owner, asset, block).await,
            Self::Solana(chain) => chain.balance(owner, asset, block).await,
            Self::Cardano(chain) => chain.balance(owner, asset).await,
        }
    }

    pub async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError> {
        match self {
            Self::Evm(chain) => chain.broadcast(raw).await,
            Self::Solana(chain) => chain.broadcast(raw).await,
            Self::Cardano(chain) => chain.broadcast(raw).await,
        }
    }

    /// Reads all that is needed to sign for `order`, and what it would cost.
    pub async fn draft(&self, order: &Order<'_>) -> Result<Draft, ChainError> {
        match self {
            Self::Evm(_) => Err(another_kind()),
            Self::Solana(chain) => chain.draft(order).await,
            Self::Cardano(chain) => chain.draft(order).await,
        }
    }

    /// What has become of each of one payer's transactions, in their order.
    pub async fn fates(
        &self,
        payer: Address,
        pending: &[Pending],
        heads: Heads,
    ) -> Result<Vec<Fate>, ChainError> {
        match self {
            Self::Evm(_) => Err(another_kind()),
            Self::Solana(chain) => chain.fates(payer, pending).await,
            Self::Cardano(chain) => chain.fates(payer, pending, heads).await,
        }
    }
}
