//! Cardano, through Blockfrost's API.

mod datum;
mod escrow;
mod following;
mod outflows;
mod registry;
mod transaction;
mod value;

use std::sync::Arc;

pub use escrow::Traced;
use purser_domain::{
    B256,
    address::Address,
    money::Units,
    network::{Asset, Network},
    time::Timestamp,
};
pub use registry::{Entry, Pricing, Source};
use serde::{Deserialize, de::DeserializeOwned};
pub use transaction::Unsigned;
use transaction::{Outgoing, Parameters};
use value::{Utxo, Value};

use crate::{
    Block, Call, ChainError, Endpoint, Heads,
    endpoint::{read, unreadable},
    expiring::{Draft, Order},
};

/// Cardano's finality is only ever probable. At this depth, some 20 minutes, Purser takes it as final.
pub const FINAL_DEPTH: u64 = 60;
const PAGE: usize = 100;
const MOST_PAGES: usize = 20;

pub struct Cardano {
    network: Network,
    endpoint: Arc<dyn Endpoint>,
    magic: u32,
    slot_zero_seconds: u64,
}

#[derive(Deserialize)]
struct Header {
    height: u64,
    hash: B256,
    time: u64,
}

impl Cardano {
    pub(crate) fn new(
        network: &Network,
        endpoint: Arc<dyn Endpoint>,
        magic: u32,
        slot_zero_seconds: u64,
    ) -> Self {
        Self { network: network.clone(), endpoint, magic, slot_zero_seconds }
    }

    async fn find<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, ChainError> {
        self.endpoint.call(Call::Get(path)).await?.map(read).transpose()
    }

    async fn get<T: DeserializeOwned>(&self, path: impl Into<String>) -> Result<T, ChainError> {
        self.find(path.into()).await?.ok_or_else(|| ChainError::Endpoint("answered HTTP 404".into()))
    }

    fn slot(&self, time: Timestamp) -> u64 {
        time.seconds().saturating_sub(self.slot_zero_seconds)
    }

    pub(crate) async fn verify(&self) -> Result<(), ChainError> {
        #[derive(Deserialize)]
        struct Genesis {
            network_magic: u32,
        }
        match self.get::<Genesis>("/genesis").await?.network_magic {
            found if found == self.magic => Ok(()),
            found => {
                Err(ChainError::WrongChain { expected: self.magic.to_string(), found: found.to_string() })
            }
        }
    }

    pub(crate) async fn block(&self, which: impl std::fmt::Display) -> Result<Block, ChainError> {
        let Header { height, hash, time } = self.get(format!("/blocks/{which}")).await?;
        Ok(Block { number: height, hash, time: Timestamp::from_seconds(time) })
    }

    /// Only the numbers of the two older heads are filled in, since every call counts against a daily allowance.
    pub(crate) async fn heads(&self) -> Result<Heads, ChainError> {
        let latest = self.block("latest").await?;
        let back = |depth: u64| Block {
            number: latest.number.saturating_sub(depth),
            hash: B256::ZERO,
            time: Timestamp::default(),
        };
        Ok(Heads {
            latest,
            accepted: back((self.network.confirmations - 1).min(FINAL_DEPTH)),
            finalized: back(FINAL_DEPTH),
        })
    }

    /// Leaves out outputs that hold a script, which cost more to spend.
    async fn utxos(&self, owner: Address) -> Result<Vec<Utxo>, ChainError> {
        let mut utxos = Vec::new();
        for page in 1..=MOST_PAGES {
            // An address that has never been used is a 404.
            let listed: Vec<value::Listed> =
                self.find(format!("/addresses/{owner}/utxos?page={page}")).await?.unwrap_or_default();
            let is_last = listed.len() < PAGE;
            for output in listed.into_iter().filter(|output| output.reference_script_hash.is_none()) {
                utxos.push(output.read(None).ok_or_else(unreadable)?);
            }
            if is_last {
                break;
            }
        }
        // The pages can shift while they are read.
        utxos.sort_by(|a, b| a.reference.cmp(&b.reference));
        utxos.dedup_by(|a, b| a.reference == b.reference);
        Ok(utxos)
    }

    pub(crate) async fn balance(&self, owner: Address, asset: &Asset) -> Result<Units, ChainError> {
        let unit = value::unit(asset);
        Ok(Units(self.utxos(owner).await?.iter().map(|utxo| u128::from(utxo.value.of(&unit))).sum()))
    }

    pub(crate) async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError> {
        self.endpoint.call(Call::Submit(raw.to_vec())).await?.map(drop).ok_or_else(unreadable)
    }

    async fn unsigned(&self, payer: Address) -> Result<Unsigned, ChainError> {
        let (utxos, parameters) =
            futures::try_join!(self.utxos(payer), self.get::<Parameters>("/epochs/latest/parameters"))?;
        Ok(Unsigned::new(payer.cardano().ok_or_else(unreadable)?, utxos, parameters, self.slot_zero_seconds))
    }

    pub(crate) async fn draft(&self, order: &Order<'_>) -> Result<Draft, ChainError> {
        let (transfer, mut unsigned) = (order.transfer, self.unsigned(order.transfer.payer).await?);
        let asset = self.network.asset(&transfer.amount.symbol).ok_or_else(unreadable)?;
        let value = Value::only(value::unit(asset), transfer.amount.units.0.try_into().unwrap_or(u64::MAX));
        let planned = match order.method {
            purser_domain::x402::Method::Escrow(lock) => escrow::lock(&mut unsigned, lock, value, order.now),
            _ => unsigned.pay(Outgoing {
                to: transfer.payee.cardano().ok_or_else(unreadable)?,
                value,
                datum: None,
            }),
        };
        Ok(unsigned.into_draft(&self.network, planned))
    }
}
