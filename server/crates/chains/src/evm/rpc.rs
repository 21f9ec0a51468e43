//! Reads an EVM network through its JSON-RPC endpoint.

use std::{ops::RangeInclusive, time::Duration};

use alloy::{
    eips::BlockNumberOrTag,
    primitives::U64,
    providers::{Provider, RootProvider},
    rpc::{
        client::RpcClient,
        types::{Filter, TransactionInput, TransactionRequest},
    },
    sol_types::SolCall,
    transports::{RpcError, TransportError, TransportErrorKind},
};
use async_trait::async_trait;
use purser_domain::{
    B256,
    address::Address,
    money::Units,
    network::{Asset, Network},
    sanitize,
    time::Timestamp,
};
use serde::Deserialize;

use super::{logs, native, token};
use crate::{Block, Chain, ChainError, Heads, Sighting};

const TIMEOUT: Duration = Duration::from_secs(5);
/// Endpoints limit the alternatives in one topic; geth allows 1,000.
const PAYERS_PER_QUERY: usize = 100;

pub struct EvmChain {
    provider: RootProvider,
    network: Network,
    chain_id: u64,
}

/// Only what every EVM network agrees on; the rest of a block differs between them.
#[derive(Debug, Deserialize)]
struct Header {
    number: U64,
    hash: B256,
    timestamp: U64,
}

impl From<TransportError> for ChainError {
    fn from(error: TransportError) -> Self {
        Self::Endpoint(match error {
            RpcError::ErrorResp(refusal) => format!("answered “{}”", sanitize::line(&refusal.message, 160)),
            RpcError::Transport(TransportErrorKind::HttpError(http)) => {
                format!("answered HTTP {}", http.status)
            }
            RpcError::Transport(_) => "could not be reached".into(),
            _ => "gave an answer that could not be read".into(),
        })
    }
}

impl EvmChain {
    pub fn connect(network: &Network, chain_id: u64) -> Result<Self, ChainError> {
        let url = network.rpc_url.parse().map_err(|_| ChainError::Endpoint("is not a URL".into()))?;
        let http = reqwest::Client::builder().timeout(TIMEOUT).no_proxy().build();
        let http = http.map_err(|error| ChainError::Endpoint(format!("has no HTTP client: {error}")))?;
        let provider = RootProvider::new(RpcClient::new_http_with_client(http, url));
        Ok(Self { provider, network: network.clone(), chain_id })
    }

    async fn header(&self, which: BlockNumberOrTag) -> Result<Block, ChainError> {
        let header: Option<Header> =
            self.provider.raw_request("eth_getBlockByNumber".into(), (which, false)).await?;
        let header = header.ok_or_else(|| ChainError::Endpoint(format!("does not have block {which}")))?;
        Ok(Block {
            number: header.number.to(),
            hash: header.hash,
            time: Timestamp::from_seconds(header.timestamp.to()),
        })
    }

    async fn read<C: SolCall>(
        &self,
        asset: &Asset,
        call: C,
        block: BlockNumberOrTag,
    ) -> Result<C::Return, ChainError> {
        let input = TransactionInput::both(call.abi_encode().into());
        let request = TransactionRequest::default().to(native(asset.contract)).input(input);
        let output = self.provider.call(request).block(block.into()).await?;
        C::abi_decode_returns_validate(&output).map_err(|_| ChainError::Contract(asset.symbol))
    }
}

#[async_trait]
impl Chain for EvmChain {
    async fn verify(&self) -> Result<(), ChainError> {
        match self.provider.get_chain_id().await? {
            found if found == self.chain_id => Ok(()),
            found => Err(ChainError::WrongChain { expected: self.chain_id, found }),
        }
    }

    async fn verify_asset(&self, asset: &Asset) -> Result<(), ChainError> {
        let theirs = self.read(asset, token::DOMAIN_SEPARATORCall {}, BlockNumberOrTag::Latest).await?;
        let ours = token::domain(self.chain_id, asset).separator();
        if theirs == ours { Ok(()) } else { Err(ChainError::WrongDomain(asset.symbol)) }
    }

    async fn heads(&self) -> Result<Heads, ChainError> {
        let (latest, finalized) = futures::try_join!(
            self.header(BlockNumberOrTag::Latest),
            self.header(BlockNumberOrTag::Finalized)
        )?;
        let accepted = match latest.number.saturating_sub(self.network.confirmations.saturating_sub(1)) {
            number if number <= finalized.number => finalized,
            number if number == latest.number => latest,
            number => self.block(number).await?,
        };
        Ok(Heads { latest, accepted, finalized })
    }

    async fn block(&self, number: u64) -> Result<Block, ChainError> {
        self.header(number.into()).await
    }

    async fn balance(&self, owner: Address, asset: &Asset, block: u64) -> Result<Units, ChainError> {
        let units = self.read(asset, token::balanceOfCall { owner: native(owner) }, block.into()).await?;
        units.try_into().map(Units).map_err(|_| ChainError::Contract(asset.symbol))
    }

    async fn sightings(
        &self,
        payers: &[Address],
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Sighting>, ChainError> {
        let contracts: Vec<_> = self.network.assets.iter().map(|asset| native(asset.contract)).collect();
        let mut sightings = Vec::new();
        for payers in payers.chunks(PAYERS_PER_QUERY) {
            let filter = Filter::new()
                .select(blocks.clone())
                .address(contracts.clone())
                .event_signature(logs::EVENTS.to_vec())
                .topic1(payers.iter().map(|payer| native(*payer).into_word()).collect::<Vec<_>>());
            sightings.extend(logs::sightings(&self.provider.get_logs(&filter).await?, &self.network.assets));
        }
        Ok(sightings)
    }

    async fn is_consumed(
        &self,
        payer: Address,
        asset: &Asset,
        claim: B256,
        block: u64,
    ) -> Result<bool, ChainError> {
        let call = token::authorizationStateCall { authorizer: native(payer), nonce: claim };
        self.read(asset, call, block.into()).await
    }
}
