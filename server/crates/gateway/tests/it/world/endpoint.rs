//! The in-memory chain as the gateway sees it: through an endpoint that may be down, behind or forgetful.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use parking_lot::MutexGuard;
use purser_chains::{Block, Chain, ChainError, Heads, Mined, Sighting, evm::Call, outflows::Outflow};
use purser_domain::{
    B256, Bytes,
    address::Address,
    gas::{Market, PLAIN_GAS},
    money::Units,
    network::Asset,
    price::{Feed, Round},
    terms::Transfer,
    x402::SignedAuthorization,
};

use super::{
    Gate, MemoryChain,
    chain::{Authorization, Sent, State, TOKEN_GAS},
    exchange::Leg,
    network,
};

pub struct Endpoint {
    pub chain: Arc<MemoryChain>,
    pub gate: Arc<dyn Gate>,
}

fn seen(state: &State) -> u64 {
    state.head().number.saturating_sub(state.lag)
}

impl Endpoint {
    /// Fails unless the endpoint is up and has `block`.
    async fn at(&self, block: u64) -> Result<MutexGuard<'_, State>, ChainError> {
        self.gate.pass().await;
        let mut state = self.chain.state();
        state.reads += 1;
        if state.is_down || block > seen(&state) {
            Err(ChainError::Endpoint("could not be reached".into()))
        } else {
            Ok(state)
        }
    }
}

#[async_trait]
impl Chain for Endpoint {
    async fn verify(&self) -> Result<(), ChainError> {
        self.at(0).await.map(drop)
    }

    async fn verify_asset(&self, _: &Asset) -> Result<(), ChainError> {
        self.verify().await
    }

    async fn heads(&self) -> Result<Heads, ChainError> {
        let state = self.at(0).await?;
        let back = |depth| state.blocks[seen(&state).saturating_sub(depth) as usize].0;
        let finalized = state
            .finality_stuck_at
            .map_or(back(MemoryChain::FINALITY), |number| state.blocks[number as usize].0);
        Ok(Heads { latest: back(0), accepted: back(network().confirmations - 1), finalized })
    }

    async fn block(&self, number: u64) -> Result<Block, ChainError> {
        Ok(self.at(number).await?.blocks[number as usize].0)
    }

    async fn balance(&self, owner: Address, asset: &Asset, block: u64) -> Result<Units, ChainError> {
        let state = self.at(block).await?;
        Ok(match (asset.symbol, state.euros) {
            ("EURC", Some(euros)) => euros,
            _ if asset.token.is_some() => state.tokens(owner, block),
            _ => state.coins(block),
        })
    }

    /// Like a real node, it answers for blocks that it does not have by leaving them out.
    async fn sightings(
        &self,
        payers: &[Address],
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Sighting>, ChainError> {
        let state = self.at(0).await?;
        assert!(blocks.end() - blocks.start() < network().log_span);
        let logged = state.used(seen(&state)).filter(|(block, used)| {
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

    async fn outflows(
        &self,
        owner: Address,
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Outflow>, ChainError> {
        let sightings = self.sightings(&[owner], blocks.clone()).await?;
        let state = self.at(*blocks.end()).await?;
        let usdc = super::network().asset("USDC").unwrap();
        let outflow = |transaction, block, payee, units| Outflow {
            transaction,
            block,
            amount: usdc.amount(units),
            payee,
            bound: None,
        };
        let sent = state.included(*blocks.end()).filter(|(sent, mined)| {
            sent.from == owner
                && sent.tokens > Units::ZERO
                && mined.succeeded
                && blocks.contains(&mined.block)
        });
        Ok(sent
            .map(|(sent, mined)| outflow(mined.hash.to_string(), mined.block, sent.to, sent.tokens))
            .chain(sightings.into_iter().filter_map(|Sighting { paid, block, transaction, .. }| {
                paid.map(|(payee, units)| outflow(transaction, block, payee, units))
            }))
            .collect())
    }

    async fn is_consumed(&self, _: Address, _: &Asset, claim: B256, block: u64) -> Result<bool, ChainError> {
        Ok(self.at(block).await?.used(block).any(|(_, used)| used.nonce == claim))
    }

    async fn round(&self, feed: &Feed) -> Result<Round, ChainError> {
        self.at(0).await?.rounds.get(feed.unit).copied().ok_or(ChainError::Contract("price feed"))
    }

    async fn market(&self) -> Result<Market, ChainError> {
        Ok(self.at(0).await?.market)
    }

    async fn estimate(&self, transfer: &Transfer, asset: &Asset) -> Result<Result<u64, String>, ChainError> {
        let is_short = self.at(0).await?.tokens(transfer.payer, u64::MAX) < transfer.amount.units;
        Ok(match asset.token {
            Some(_) if is_short => Err("the balance is too small".into()),
            Some(_) => Ok(TOKEN_GAS),
            None => Ok(PLAIN_GAS),
        })
    }

    async fn estimate_relay(
        &self,
        _: Address,
        signed: &SignedAuthorization,
    ) -> Result<Result<u64, String>, ChainError> {
        let is_used = self.at(0).await?.used(u64::MAX).any(|(_, used)| used.nonce == signed.nonce);
        Ok(if is_used { Err("the authorization has been used".into()) } else { Ok(TOKEN_GAS) })
    }

    async fn estimate_call(&self, _: Address, (.., input): Call) -> Result<Result<u64, String>, ChainError> {
        let is_allowed = self.at(0).await?.allows(Leg::decode(&input).unwrap());
        Ok(if is_allowed { Ok(TOKEN_GAS) } else { Err("execution reverted".into()) })
    }

    async fn view(&self, (.., input): Call, block: Option<u64>) -> Result<Option<Bytes>, ChainError> {
        // A quote is dozens of calls that read nothing that changes, so they take no turn.
        let Some(block) = block else { return Ok(self.chain.state().view(&input, u64::MAX)) };
        Ok(self.at(block).await?.view(&input, block))
    }

    async fn sent_count(&self, owner: Address, block: u64) -> Result<u64, ChainError> {
        Ok(self.at(block).await?.sent_count(owner, block))
    }

    async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError> {
        let (mut state, sent) = (self.at(0).await?, Sent::decode(raw));
        if !state.broadcast.contains(&sent) {
            state.broadcast.push(sent);
        }
        Ok(())
    }

    async fn mined(&self, hash: B256, _: u64) -> Result<Option<Mined>, ChainError> {
        let state = self.at(0).await?;
        Ok(state
            .included(seen(&state))
            .map(|(_, mined)| *mined)
            .find(|mined| mined.hash == hash && !state.hides_logs))
    }

    async fn transactions_in(&self, block: u64) -> Result<Vec<B256>, ChainError> {
        Ok(self
            .at(block)
            .await?
            .included(block)
            .filter(|(_, mined)| mined.block == block)
            .map(|(sent, _)| sent.hash)
            .collect())
    }
}
