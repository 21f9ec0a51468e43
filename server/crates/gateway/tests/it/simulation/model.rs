//! An independent account of what may be signed. It knows what was asked, what the holder did, and what
//! reached a seller or the chain. It never reads the gateway's books, and shares none of its rules' code.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    address::Address,
    time::{DAY, Timestamp},
};

use crate::world::{Entry, Outside};

/// The operator's ceiling for 24 hours, in millionths.
pub const CEILING: u128 = 14_000_000;
const SIGNATURE_SECONDS: u64 = 60;
/// Wei that are worth one millionth of a dollar, at the test price of 3,000.
const WEI_PER_MILLIONTH: u128 = 333_333_334;

/// A count of the simulation's moves.
pub type Tick = u64;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub spending: bool,
    pub autonomous: bool,
    pub per_payment: u128,
    pub per_day: u128,
}

#[derive(Default)]
pub struct AgentModel {
    /// Each may be in force from when its edit began until a later edit is known to have committed.
    pub rules: Vec<(Rules, Option<Tick>)>,
    pub tightened_per_day: Vec<(Tick, u128)>,
    pub revoked: Option<(Tick, Timestamp)>,
    pub leased_payees: BTreeSet<Address>,
    pub is_being_edited: bool,
}

/// One thing that an agent wants, however many times and under however many keys it asks.
pub struct Wish {
    pub agent: usize,
    pub is_transfer: bool,
    pub price: &'static str,
    pub began: Tick,
    pub keys: usize,
    /// The payee and amount of each approval that the holder began.
    pub approvals: Vec<(Address, u128)>,
}

/// Something signed that has left the gateway.
struct Signature {
    wish: usize,
    /// Its authorization nonce or account nonce.
    step: String,
    payee: Address,
    units: u128,
    signed_at_second: Option<u64>,
    /// What it has cost and when, plus what it could still take.
    spent: Option<(u128, u64)>,
    collectable: u128,
}

#[derive(Default)]
pub struct Model {
    pub tick: Tick,
    pub agents: Vec<AgentModel>,
    pub wishes: Vec<Wish>,
    /// From when each freeze was done, until an unfreeze began.
    pub freezes: Vec<((Tick, Timestamp), Option<Timestamp>)>,
    seen: BTreeSet<String>,
    /// When each block was first seen, by the gateway's clock.
    block_times: BTreeMap<u64, (purser_domain::B256, Timestamp)>,
}

pub fn payee_of_wish(wish: usize) -> Address {
    format!("0x{:040x}", 0xa000_0000 + wish).parse().unwrap()
}

impl Model {
    fn signatures(&self, outside: &Outside) -> Result<Vec<Signature>, String> {
        let (seller, chain) = (outside.seller.state(), outside.chain.state());
        let (mut signatures, mut headers) = (Vec::new(), BTreeMap::new());
        for received in &seller.received {
            let signed = &received.authorization;
            match headers.insert(signed.nonce, &received.header) {
                Some(earlier) if *earlier != received.header => {
                    return Err(format!("two payloads were signed under nonce {}", signed.nonce));
                }
                Some(_) => continue,
                None => {}
            }
            let spent = chain
                .used(u64::MAX)
                .find(|(_, used)| used.nonce == signed.nonce)
                .map(|(block, _)| (signed.value.0, block.number));
            signatures.push(Signature {
                wish: received.url.query().unwrap().parse().unwrap(),
                step: signed.nonce.to_string(),
                payee: signed.to,
                units: signed.value.0,
                signed_at_second: Some(signed.valid_before.seconds() - SIGNATURE_SECONDS),
                spent,
                collectable: if spent.is_none() && chain.head().time < signed.valid_before {
                    signed.value.0
                } else {
                    0
                },
            });
        }
        let mut nonces = BTreeMap::new();
        for sent in chain.broadcast.iter().filter(|sent| !sent.is_empty()) {
            match nonces.insert(sent.nonce, (sent.to, sent.tokens)) {
                Some(earlier) if earlier != (sent.to, sent.tokens) => {
                    return Err(format!("two transfers share nonce {}", sent.nonce));
                }
                Some(_) => continue,
                None => {}
            }
            let taken = chain.included(u64::MAX).find(|(other, _)| other.nonce == sent.nonce);
            let moved = taken.is_some_and(|(other, mined)| mined.succeeded && !other.is_empty());
            let is_final = taken.is_some_and(|(_, mined)| {
                mined.block + crate::world::MemoryChain::FINALITY <= chain.head().number
            });
            signatures.push(Signature {
                wish: (0..self.wishes.len())
                    .find(|wish| payee_of_wish(*wish) == sent.to)
                    .ok_or("money was sent to a stranger")?,
                step: sent.nonce.to_string(),
                payee: sent.to,
                units: sent.tokens.0,
                signed_at_second: None,
                spent: taken.map(|(_, mined)| {
                    (mined.fee.0 / WEI_PER_MILLIONTH + if moved { sent.tokens.0 } else { 0 }, mined.block)
                }),
                collectable: if moved || is_final { 0 } else { sent.tokens.0 },
            });
        }
        Ok(signatures)
    }

    /// Run after every move. Each signature is judged as it first appears.
    pub fn check(&mut self, outside: &Outside, now: Timestamp) -> Result<(), String> {
        for (block, _) in outside
            .chain
            .state()
            .blocks
            .iter()
            .rev()
            .take(16)
            .filter(|(_, entry): &&(_, Option<Entry>)| entry.is_some())
        {
            if self.block_times.get(&block.number).is_none_or(|(hash, _)| *hash != block.hash) {
                self.block_times.insert(block.number, (block.hash, now));
            }
        }
        let signatures = self.signatures(outside)?;
        for signature in &signatures {
            if self.seen.insert(signature.step.clone()) {
                let wish = &self.wishes[signature.wish];
                if signatures.iter().filter(|other| other.wish == signature.wish).count() > wish.keys {
                    return Err(format!(
                        "wish {} was signed for more often than it has keys",
                        signature.wish
                    ));
                }
                self.check_authority(signature)
                    .and(self.check_limits(wish, &signatures, now))
                    .map_err(|why| format!("wish {}: {why}", signature.wish))?;
            }
        }
        Ok(())
    }

    fn possible_rules(&self, wish: &Wish) -> impl Iterator<Item = Rules> {
        self.agents[wish.agent]
            .rules
            .iter()
            .filter(|(_, until)| until.is_none_or(|until| until >= wish.began))
            .map(|(rules, _)| *rules)
    }

    fn check_authority(&self, signature: &Signature) -> Result<(), String> {
        let wish = &self.wishes[signature.wish];
        let agent = &self.agents[wish.agent];
        let is_after = |(tick, at): (Tick, Timestamp)| {
            signature.signed_at_second.map_or(wish.began > tick, |second| second > at.seconds())
        };
        if agent.revoked.is_some_and(is_after) {
            return Err("signed after its agent was revoked".into());
        }
        let is_before =
            |end: Timestamp| signature.signed_at_second.is_some_and(|second| second < end.seconds());
        if self.freezes.iter().any(|(start, end)| is_after(*start) && end.is_none_or(is_before)) {
            return Err("signed during a freeze".into());
        }
        let is_approved = agent.leased_payees.contains(&signature.payee)
            || wish
                .approvals
                .iter()
                .any(|(payee, units)| *payee == signature.payee && *units >= signature.units);
        let allows = |rules: Rules| {
            rules.spending && rules.per_payment >= signature.units && (rules.autonomous || is_approved)
        };
        if self.possible_rules(wish).any(allows) {
            Ok(())
        } else {
            Err("signed with no policy or approval that allows it".into())
        }
    }

    fn check_limits(&self, wish: &Wish, signatures: &[Signature], now: Timestamp) -> Result<(), String> {
        let exposure = |signature: &Signature| {
            let is_recent = |block| self.block_times.get(&block).is_some_and(|(_, at)| now.since(*at) < DAY);
            signature.collectable
                + signature.spent.filter(|(_, block)| is_recent(*block)).map_or(0, |(units, _)| units)
        };
        let own: u128 =
            signatures.iter().filter(|other| self.wishes[other.wish].agent == wish.agent).map(exposure).sum();
        let all: u128 = signatures.iter().map(exposure).sum();
        let granted = self.possible_rules(wish).map(|rules| rules.per_day).max().unwrap_or(0);
        let tightened = self.agents[wish.agent]
            .tightened_per_day
            .iter()
            .filter(|(tick, _)| *tick < wish.began)
            .map(|(_, limit)| *limit);
        // What was out before the limit fell is no breach; only adding to it is.
        let adds = signatures
            .iter()
            .any(|signature| std::ptr::eq(&self.wishes[signature.wish], wish) && exposure(signature) > 0);
        match tightened.chain([granted]).min() {
            Some(limit) if adds && own > limit => {
                Err(format!("{own} is settled or collectable against a daily limit of {limit}"))
            }
            _ if all > CEILING => Err(format!("{all} is settled or collectable against the ceiling")),
            _ => Ok(()),
        }
    }

    /// For each wish, how many of its steps moved money, and how much.
    pub fn landed(&self, outside: &Outside) -> Result<BTreeMap<usize, (usize, u128)>, String> {
        let mut landed = BTreeMap::<_, (usize, u128)>::new();
        for signature in self.signatures(outside)? {
            if signature.collectable > 0 {
                return Err(format!("wish {} can still be collected", signature.wish));
            }
            if signature.spent.is_some_and(|(cost, _)| cost >= signature.units) {
                let entry = landed.entry(signature.wish).or_default();
                *entry = (entry.0 + 1, entry.1 + signature.units);
            }
        }
        Ok(landed)
    }
}
