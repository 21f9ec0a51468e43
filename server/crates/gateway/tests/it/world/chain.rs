//! A chain with one EIP-3009 token and a coin for gas, that mines only when told to and can be made to misbehave.

use std::{collections::BTreeMap, sync::Arc};

use alloy::{
    consensus::{Transaction, TxEnvelope, transaction::SignerRecoverable},
    eips::Decodable2718,
    primitives::keccak256,
    sol_types::SolCall,
};
use parking_lot::{Mutex, MutexGuard};
use purser_chains::{Block, Mined, evm::token};
use purser_domain::{
    B256,
    address::Address,
    gas::{Market, PLAIN_GAS},
    money::Units,
    price::Round,
    time::Timestamp,
};
use purser_gateway::seams::Clock;

use super::exchange::Leg;

pub const TOKEN_GAS: u64 = 50_000;

/// An authorization whose signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorization {
    pub from: Address,
    pub to: Address,
    pub value: Units,
    pub valid_before: Timestamp,
    pub nonce: B256,
}

/// A transaction whose signature has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sent {
    pub hash: B256,
    pub from: Address,
    pub nonce: u64,
    pub to: Address,
    pub tokens: Units,
    pub coins: Units,
    pub max_fee: u128,
    pub tip: u128,
    /// What a relayer's transaction collects.
    pub carried: Option<Box<Authorization>>,
    pub leg: Option<Leg>,
}

impl Sent {
    pub fn decode(raw: &[u8]) -> Self {
        let transaction = TxEnvelope::decode_2718_exact(raw).unwrap();
        let (to, tokens) = match token::transferCall::abi_decode(transaction.input()) {
            Ok(call) => (call.to, call.value.to()),
            Err(_) => (transaction.to().unwrap(), 0),
        };
        let leg = Leg::decode(transaction.input());
        Self {
            leg,
            hash: *transaction.tx_hash(),
            from: Address::Evm(transaction.recover_signer().unwrap()),
            nonce: transaction.nonce(),
            to: Address::Evm(to),
            tokens: Units(if let Some(Leg::Burn { units }) = leg { units } else { tokens }),
            coins: Units(transaction.value().to()),
            max_fee: transaction.max_fee_per_gas(),
            tip: transaction.max_priority_fee_per_gas().unwrap(),
            carried: token::transferWithAuthorizationCall::abi_decode(transaction.input()).ok().map(|call| {
                Box::new(Authorization {
                    from: Address::Evm(call.from),
                    to: Address::Evm(call.to),
                    value: Units(call.value.to()),
                    valid_before: Timestamp::from_seconds(call.validBefore.to()),
                    nonce: call.nonce,
                })
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.to == self.from
    }
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "there are few")]
pub enum Entry {
    Collected(Authorization),
    Included(Sent, Mined),
}

#[derive(Default)]
pub struct State {
    pub blocks: Vec<(Block, Option<Entry>)>,
    blocks_ever: u64,
    opening_tokens: BTreeMap<Address, Units>,
    pub opening_coins: Units,
    /// Set where EURC is apart from USDC. It is then never used up.
    pub euros: Option<Units>,
    /// Every transaction ever broadcast. Any of them may still be mined, however it was replaced.
    pub broadcast: Vec<Sent>,
    pub market: Market,
    pub rounds: BTreeMap<&'static str, Round>,
    pub is_down: bool,
    /// The endpoint has no logs and no receipts.
    pub hides_logs: bool,
    /// The endpoint has not seen this many of the newest blocks.
    pub lag: u64,
    pub reverts: bool,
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
    pub fn entries(&self, through: u64) -> impl Iterator<Item = (&Block, &Entry)> {
        self.blocks
            .iter()
            .take_while(move |(block, _)| block.number <= through)
            .filter_map(|(block, entry)| Some((block, entry.as_ref()?)))
    }

    pub fn used(&self, through: u64) -> impl Iterator<Item = (&Block, &Authorization)> {
        self.entries(through).filter_map(|(block, entry)| {
            if let Entry::Collected(used) = entry { Some((block, used)) } else { None }
        })
    }

    pub fn included(&self, through: u64) -> impl Iterator<Item = (&Sent, &Mined)> {
        self.entries(through).filter_map(|(_, entry)| {
            if let Entry::Included(sent, mined) = entry { Some((sent, mined)) } else { None }
        })
    }

    pub fn sent_count(&self, owner: Address, block: u64) -> u64 {
        self.included(block).filter(|(sent, _)| sent.from == owner).count() as u64
    }

    pub fn tokens(&self, owner: Address, block: u64) -> Units {
        let collected = self.used(block).filter(|(_, used)| used.from == owner).map(|(_, used)| used.value.0);
        let sent = self
            .included(block)
            .filter(|(sent, mined)| sent.from == owner && mined.succeeded)
            .map(|(sent, _)| sent.tokens.0);
        let gained = self.legs(block).map(Leg::proceeds).sum::<u128>();
        Units(self.opening_tokens.get(&owner).map_or(0, |opening| opening.0) + gained)
            .saturating_sub(Units(collected.chain(sent).sum()))
    }

    /// Those that succeeded.
    pub fn legs(&self, through: u64) -> impl Iterator<Item = Leg> {
        self.included(through).filter(|(_, mined)| mined.succeeded).filter_map(|(sent, _)| sent.leg)
    }

    pub fn coins(&self, block: u64) -> Units {
        self.opening_coins
            .saturating_sub(Units(self.included(block).map(|(sent, mined)| sent.coins.0 + mined.fee.0).sum()))
    }

    pub fn head(&self) -> Block {
        self.blocks.last().unwrap().0
    }
}

impl MemoryChain {
    /// How many blocks finality trails by.
    pub const FINALITY: u64 = 6;

    /// Every account has one coin, and gas costs a tenth of a gwei.
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let state = State {
            opening_coins: Units(10u128.pow(18)),
            market: Market { base_fee: 100_000_000, tip: 1_000_000 },
            ..State::default()
        };
        let chain = Self { state: Mutex::new(state), clock };
        chain.mine(1);
        chain
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn set_balance(&self, owner: Address, units: Units) {
        self.state().opening_tokens.insert(owner, units);
    }

    fn next_block(&self, state: &mut State) -> Block {
        state.blocks_ever += 1;
        let time = Timestamp::from_seconds(self.clock.now().seconds() - state.seconds_behind);
        let time = state.blocks.last().map_or(time, |(last, _)| last.time.max(time));
        Block { number: state.blocks.len() as u64, hash: keccak256(state.blocks_ever.to_be_bytes()), time }
    }

    pub fn mine(&self, blocks: u64) {
        let mut state = self.state();
        for _ in 0..blocks {
            let block = self.next_block(&mut state);
            state.blocks.push((block, None));
        }
    }

    /// Mines the transfer in a block of its own, if the token would accept it.
    pub fn collect(&self, authorization: &Authorization) -> bool {
        let mut state = self.state();
        let block = self.next_block(&mut state);
        let is_valid = block.time < authorization.valid_before
            && state.used(u64::MAX).all(|(_, used)| used.nonce != authorization.nonce)
            && state.tokens(authorization.from, u64::MAX) >= authorization.value;
        if is_valid {
            state.blocks.push((block, Some(Entry::Collected(authorization.clone()))));
        }
        is_valid
    }

    /// Mines the transaction in a block of its own, if its nonce is next and it bids enough.
    pub fn include(&self, sent: &Sent) -> bool {
        let mut state = self.state();
        let (block, base_fee) = (self.next_block(&mut state), state.market.base_fee);
        let is_valid = sent.nonce == state.sent_count(sent.from, u64::MAX) && sent.max_fee >= base_fee;
        if is_valid {
            let gas =
                if sent.tokens == Units::ZERO && sent.carried.is_none() { PLAIN_GAS } else { TOKEN_GAS };
            let succeeded = sent.is_empty()
                || (!state.reverts
                    && sent.leg.is_none_or(|leg| state.allows(leg))
                    && state.tokens(sent.from, u64::MAX) >= sent.tokens);
            let fee = Units(u128::from(gas) * sent.max_fee.min(base_fee + sent.tip));
            let mined =
                Mined { hash: sent.hash, block: block.number, block_hash: block.hash, succeeded, fee };
            state.blocks.push((block, Some(Entry::Included(sent.clone(), mined))));
            drop(state);
            sent.carried.iter().for_each(|carried| _ = self.collect(carried));
        }
        is_valid
    }

    /// Mines what an honest producer would: the latest attempt at each nonce.
    pub fn include_waiting(&self) {
        let waiting = self.state().broadcast.clone();
        while waiting.iter().rev().any(|sent| self.include(sent)) {}
    }

    /// Replaces the newest blocks with empty ones.
    pub fn reorganise(&self, depth: u64) {
        let depth = depth.min(Self::FINALITY).min(self.state().head().number);
        let kept = self.state().blocks.len() - depth as usize;
        self.state().blocks.truncate(kept);
        self.mine(depth);
    }

    pub fn collected(&self) -> Vec<Authorization> {
        self.state().used(u64::MAX).map(|(_, used)| used.clone()).collect()
    }
}
