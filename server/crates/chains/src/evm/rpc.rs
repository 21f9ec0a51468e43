//! Reads an EVM network through its JSON-RPC endpoint.

use std::ops::RangeInclusive;

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{U64, U128},
    providers::{Provider, RootProvider},
    rpc::{
        client::RpcClient,
        types::{Filter, TransactionInput, TransactionRequest},
    },
    sol_types::{SolCall, SolEvent},
    transports::{RpcError, TransportError, TransportErrorKind},
};
use async_trait::async_trait;
use purser_domain::{
    B256, Bytes,
    address::Address,
    gas::Market,
    money::Units,
    network::{Asset, Network, Token},
    price::{Feed, Round},
    sanitize,
    terms::Transfer,
    time::Timestamp,
    x402::SignedAuthorization,
};
use serde::Deserialize;

use super::{cctp, feed, logs, native, token, transaction};
use crate::{Block, Chain, ChainError, Heads, Mined, Sighting, outflows::Outflow};

/// Endpoints limit the alternatives in one topic; geth allows 1,000.
const PAYERS_PER_QUERY: usize = 100;

pub struct EvmChain {
    provider: RootProvider,
    network: Network,
    chain_id: u64,
}

/// Only what every EVM network agrees on; the rest of a block differs between them.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    number: U64,
    hash: B256,
    timestamp: U64,
    base_fee_per_gas: Option<U128>,
    transactions: Vec<B256>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Receipt {
    block_number: U64,
    block_hash: B256,
    status: U64,
    gas_used: U64,
    effective_gas_price: U128,
    /// A rollup's charge for posting the transaction to Ethereum.
    l1_fee: Option<U128>,
}

fn token_of(asset: &Asset) -> Result<&Token, ChainError> {
    asset.token.as_ref().ok_or(ChainError::Contract(asset.symbol))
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
        let provider = RootProvider::new(RpcClient::new_http_with_client(crate::endpoint::client()?, url));
        Ok(Self { provider, network: network.clone(), chain_id })
    }

    fn token_contracts(&self) -> Vec<alloy::primitives::Address> {
        self.network
            .assets
            .iter()
            .flat_map(|asset| &asset.token)
            .map(|token| native(token.contract))
            .collect()
    }

    async fn full_header(&self, which: BlockNumberOrTag) -> Result<Header, ChainError> {
        let header: Option<Header> =
            self.provider.raw_request("eth_getBlockByNumber".into(), (which, false)).await?;
        header.ok_or_else(|| ChainError::Endpoint(format!("does not have block {which}")))
    }

    async fn header(&self, which: BlockNumberOrTag) -> Result<Block, ChainError> {
        let Header { number, hash, timestamp, .. } = self.full_header(which).await?;
        Ok(Block { number: number.to(), hash, time: Timestamp::from_seconds(timestamp.to()) })
    }

    async fn call<C: SolCall>(
        &self,
        name: &'static str,
        contract: Address,
        call: C,
        block: BlockNumberOrTag,
    ) -> Result<C::Return, ChainError> {
        let input = TransactionInput::both(call.abi_encode().into());
        let request = TransactionRequest::default().to(native(contract)).input(input);
        let output = self.provider.call(request).block(block.into()).await?;
        C::abi_decode_returns_validate(&output).map_err(|_| ChainError::Contract(name))
    }

    async fn read<C: SolCall>(
        &self,
        asset: &Asset,
        call: C,
        block: BlockNumberOrTag,
    ) -> Result<C::Return, ChainError> {
        self.call(asset.symbol, token_of(asset)?.contract, call, block).await
    }
}

#[async_trait]
impl Chain for EvmChain {
    async fn verify(&self) -> Result<(), ChainError> {
        match self.provider.get_chain_id().await? {
            found if found == self.chain_id => Ok(()),
            found => {
                Err(ChainError::WrongChain { expected: self.chain_id.to_string(), found: found.to_string() })
            }
        }
    }

    async fn verify_asset(&self, asset: &Asset) -> Result<(), ChainError> {
        let theirs = self.read(asset, token::DOMAIN_SEPARATORCall {}, BlockNumberOrTag::Latest).await?;
        let ours = token::domain(self.chain_id, token_of(asset)?).separator();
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
        let units = match asset.token {
            Some(_) => self.read(asset, token::balanceOfCall { owner: native(owner) }, block.into()).await?,
            None => self.provider.get_balance(native(owner)).number(block).await?,
        };
        units.try_into().map(Units).map_err(|_| ChainError::Contract(asset.symbol))
    }

    async fn sightings(
        &self,
        payers: &[Address],
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Sighting>, ChainError> {
        let mut sightings = Vec::new();
        for payers in payers.chunks(PAYERS_PER_QUERY) {
            let filter = Filter::new()
                .select(blocks.clone())
                .address(self.token_contracts())
                .event_signature(logs::EVENTS.to_vec())
                .topic1(payers.iter().map(|payer| native(*payer).into_word()).collect::<Vec<_>>());
            sightings.extend(logs::sightings(&self.provider.get_logs(&filter).await?, &self.network));
        }
        Ok(sightings)
    }

    async fn outflows(
        &self,
        owner: Address,
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Outflow>, ChainError> {
        let (filter, wallet) = (Filter::new().select(blocks), native(owner).into_word());
        let sent = self
            .provider
            .get_logs(
                &filter
                    .clone()
                    .address(self.token_contracts())
                    .event_signature(token::Transfer::SIGNATURE_HASH)
                    .topic1(wallet),
            )
            .await?;
        let burns = match self.network.cctp().filter(|_| !sent.is_empty()) {
            Some(cctp) => {
                self.provider
                    .get_logs(
                        &filter
                            .address(cctp.messenger)
                            .event_signature(cctp::DepositForBurn::SIGNATURE_HASH)
                            .topic2(wallet),
                    )
                    .await?
            }
            None => Vec::new(),
        };
        Ok(logs::outflows(&sent, &burns, &self.network))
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

    async fn round(&self, feed: &Feed) -> Result<Round, ChainError> {
        let (name, latest) = ("price feed", BlockNumberOrTag::Latest);
        let (description, decimals, data) = futures::try_join!(
            self.call(name, feed.contract, feed::descriptionCall {}, latest),
            self.call(name, feed.contract, feed::decimalsCall {}, latest),
            self.call(name, feed.contract, feed::latestRoundDataCall {}, latest),
        )?;
        feed::round(feed, &description, decimals, &data).ok_or(ChainError::Contract(name))
    }

    async fn market(&self) -> Result<Market, ChainError> {
        let base_fee = self.full_header(BlockNumberOrTag::Latest).await?.base_fee_per_gas;
        let base_fee = base_fee.ok_or_else(|| ChainError::Endpoint("shows no base fee".into()))?.to();
        Ok(Market { base_fee, tip: self.provider.get_max_priority_fee_per_gas().await? })
    }

    async fn estimate(&self, transfer: &Transfer, asset: &Asset) -> Result<Result<u64, String>, ChainError> {
        self.estimate_call(transfer.payer, transaction::call(transfer, asset)).await
    }

    async fn estimate_relay(
        &self,
        relayer: Address,
        signed: &SignedAuthorization,
    ) -> Result<Result<u64, String>, ChainError> {
        match transaction::relay_call(signed) {
            Some(call) => self.estimate_call(relayer, call).await,
            None => Ok(Err("the signature is malformed".into())),
        }
    }

    async fn estimate_call(
        &self,
        from: Address,
        (to, value, input): transaction::Call,
    ) -> Result<Result<u64, String>, ChainError> {
        let request = TransactionRequest::default()
            .from(native(from))
            .to(to)
            .value(value)
            .input(TransactionInput::both(input));
        match self.provider.estimate_gas(request).latest().await {
            Err(RpcError::ErrorResp(refusal)) if !refusal.is_retry_err() => {
                Ok(Err(sanitize::line(&refusal.message, 160)))
            }
            estimate => Ok(Ok(estimate?)),
        }
    }

    async fn view(
        &self,
        (to, _, input): transaction::Call,
        block: Option<u64>,
    ) -> Result<Option<Bytes>, ChainError> {
        let request = TransactionRequest::default().to(to).input(TransactionInput::both(input));
        match self
            .provider
            .call(request)
            .block(block.map_or(BlockNumberOrTag::Latest, Into::into).into())
            .await
        {
            Err(RpcError::ErrorResp(refusal)) if refusal.message.contains("revert") => Ok(None),
            output => Ok(Some(output?)),
        }
    }

    async fn sent_count(&self, owner: Address, block: u64) -> Result<u64, ChainError> {
        Ok(self.provider.get_transaction_count(native(owner)).number(block).await?)
    }

    async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError> {
        // There is no code for this, so each node's words have to do. A miss only shows the request as stuck.
        let is_old_news = |words: String| {
            ["already", "known transaction", "nonce too low"].iter().any(|phrase| words.contains(phrase))
        };
        match self.provider.send_raw_transaction(raw).await {
            Err(RpcError::ErrorResp(refusal)) if is_old_news(refusal.message.to_lowercase()) => Ok(()),
            sent => Ok(sent.map(drop)?),
        }
    }

    async fn mined(&self, hash: B256, gas_limit: u64) -> Result<Option<Mined>, ChainError> {
        let receipt: Option<Receipt> =
            self.provider.raw_request("eth_getTransactionReceipt".into(), (hash,)).await?;
        Ok(receipt.map(|receipt| {
            let gas = if self.network.bills_gas_limit { gas_limit } else { receipt.gas_used.to() };
            let fee = receipt
                .effective_gas_price
                .saturating_mul(U128::from(gas))
                .saturating_add(receipt.l1_fee.unwrap_or_default());
            Mined {
                hash,
                block: receipt.block_number.to(),
                block_hash: receipt.block_hash,
                succeeded: !receipt.status.is_zero(),
                fee: Units(fee.to()),
            }
        }))
    }

    async fn transactions_in(&self, block: u64) -> Result<Vec<B256>, ChainError> {
        Ok(self.full_header(block.into()).await?.transactions)
    }
}
