//! A chain with one EIP-3009 token, that mines only when told to and can be made to misbehave.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use alloy::primitives::keccak256;
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use purser_chains::{Block, Chain, ChainError, Heads, Sighting};
use purser_domain::{B256, address::Address, money::Units, network::Asset, time::Timestamp};
use purser_gateway::seams::Clock;

/// An authorization whose signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorization {
    pub from: Address,
    pub to: Address,
    pub value: Units,
    pub valid_before: Timestamp,
    pub nonce: B256,
}

#[derive(Default)]
pub struct State {
    blocks: Vec<(Block, Option<Authorization>)>,
    blocks_ever: u64,
    opening_balances: BTreeMap<Address, Units>,
    pub is_down: bool,
    pub hides_logs: bool,
    /// While set, finality stays at this block.
    pub finality_stuck_at: Option<u64>,
    /// How far the chain's time is behind the gateway's.
    pub seconds_behind: u64,
    pub reads: usize,
}

pub struct MemoryChain {
    state: Mutex<State>,
    clock: Arc<dyn Clock>,
}

impl State {
    fn used(&self, through: u64) -> impl Iterator<Item = (&Block, &Authorization)> {
        self.blocks
            .iter()
            .take_while(move |(block, _)| block.number <= through)
            .filter_map(|(block, used)| Some((block, used.as_ref()?)))
    }

    fn balance(&self, owner: Address, block: u64) -> Units {
        let spent: u128 =
            self.used(block).filter(|(_, used)| used.from == owner).map(|(_, used)| used.value.0).sum();
        self.opening_balances.get(&owner).copied().unwrap_or_default().saturating_sub(Units(spent))
    }

    fn back(&self, depth: u64) -> Block {
        self.blocks[self.blocks.len().saturating_sub(1 + depth as usize)].0
    }
}

impl MemoryChain {
    /// How many blocks finality trails by.
    pub const FINALITY: u64 = 6;

    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let chain = Self { state: Mutex::default(), clock };
        chain.mine(1);
        chain
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn set_balance(&self, owner: Address, units: Units) {
        self.state().opening_balances.insert(owner, units);
    }

    fn time(&self, state: &State) -> Timestamp {
        Timestamp::from_seconds(self.clock.now().seconds() - state.seconds_behind)
    }

    fn append(&self, state: &mut State, used: Option<Authorization>) {
        state.blocks_ever += 1;
        let block = Block {
            number: state.blocks.len() as u64,
            hash: keccak256(state.blocks_ever.to_be_bytes()),
            time: self.time(state),
        };
        state.blocks.push((block, used));
    }

    pub fn mine(&self, blocks: u64) {
        let mut state = self.state();
        (0..blocks).for_each(|_| self.append(&mut state, None));
    }

    /// Mines the transfer in a block of its own, if the token would accept it.
    pub fn collect(&self, authorization: &Authorization) -> bool {
        let mut state = self.state();
        let is_valid = self.time(&state) < authorization.valid_before
            && state.used(u64::MAX).all(|(_, used)| used.nonce != authorization.nonce)
            && state.balance(authorization.from, u64::MAX) >= authorization.value;
        if is_valid {
            self.append(&mut state, Some(authorization.clone()));
        }
        is_valid
    }

    /// Replaces the newest blocks with empty ones.
    pub fn reorganise(&self, depth: u64) {
        assert!(depth <= Self::FINALITY);
        let kept = self.state().blocks.len() - depth as usize;
        self.state().blocks.truncate(kept);
        self.mine(depth);
    }

    pub fn collected(&self) -> Vec<Authorization> {
        self.state().used(u64::MAX).map(|(_, used)| used.clone()).collect()
    }

    fn read(&self) -> Result<MutexGuard<'_, State>, ChainError> {
        let mut state = self.state();
        state.reads += 1;
        if state.is_down { Err(ChainError::Endpoint("could not be reached".into())) } else { Ok(state) }
    }
}

#[async_trait]
impl Chain for MemoryChain {
    async fn verify(&self) -> Result<(), ChainError> {
        self.read().map(drop)
    }

    async fn verify_asset(&self, _: &Asset) -> Result<(), ChainError> {
        self.read().map(drop)
    }

    async fn heads(&self) -> Result<Heads, ChainError> {
        let state = self.read()?;
        let finalized = state
            .finality_stuck_at
            .map_or(state.back(Self::FINALITY), |number| state.blocks[number as usize].0);
        Ok(Heads {
            latest: state.back(0),
            accepted: state.back(super::network().confirmations - 1),
            finalized,
        })
    }

    async fn block(&self, number: u64) -> Result<Block, ChainError> {
        Ok(self.read()?.blocks[number as usize].0)
    }

    async fn balance(&self, owner: Address, _: &Asset, block: u64) -> Result<Units, ChainError> {
        Ok(self.read()?.balance(owner, block))
    }

    async fn sightings(
        &self,
        payers: &[Address],
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Sighting>, ChainError> {
        let state = self.read()?;
        assert!(blocks.end() - blocks.start() < super::network().log_span);
        let logged = state.used(*blocks.end()).filter(|(block, used)| {
            !state.hides_logs && blocks.contains(&block.number) && payers.contains(&used.from)
        });
        let sighting = |(block, used): (&Block, &Authorization)| Sighting {
            claim: used.nonce,
            payer: used.from,
            symbol: "USDC",
            paid: Some((used.to, used.value)),
            block: block.number,
            block_hash: block.hash,
            transaction: block.hash.to_string(),
        };
        Ok(logged.map(sighting).collect())
    }

    async fn is_consumed(&self, _: Address, _: &Asset, claim: B256, block: u64) -> Result<bool, ChainError> {
        Ok(self.read()?.used(block).any(|(_, used)| used.nonce == claim))
    }
}
