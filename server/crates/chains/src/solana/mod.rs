//! Solana, over JSON-RPC. Only finalized blocks are ever believed, so nothing is reopened.

mod following;
mod jupiter;
mod outflows;
mod transaction;

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
pub use jupiter::{Built, WRAPPED_SOL};
use moka::sync::Cache;
use purser_domain::{
    B256,
    address::Address,
    gas::Fee,
    money::Units,
    network::{Asset, Network},
    reason::{Code, Reason},
    sanitize,
    time::Timestamp,
    x402::Method,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use solana_address::Address as Key;
pub use transaction::Unsigned;
use transaction::{OWN_FEE, Payment, TOKEN_PROGRAMS, key, token_account};

use crate::{
    Block, Call, ChainError, Endpoint, Heads,
    endpoint::{read, unreadable},
    expiring::{self, Draft, Order, would_fail},
};

const TOKEN_ACCOUNT_BYTES: u64 = 165;

pub struct Solana {
    network: Network,
    endpoint: Arc<dyn Endpoint>,
    /// Finalized transactions, by their first signature.
    seen: Cache<String, Arc<following::Seen>>,
}

#[derive(Deserialize)]
struct InContext<T> {
    value: T,
}

#[derive(Deserialize)]
struct Account {
    lamports: u64,
    owner: String,
    data: (String, String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Blockhash {
    blockhash: String,
    last_valid_block_height: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Epoch {
    absolute_slot: u64,
    block_height: u64,
}

impl Solana {
    pub(crate) fn new(network: &Network, endpoint: Arc<dyn Endpoint>) -> Self {
        Self { network: network.clone(), endpoint, seen: Cache::new(20_000) }
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, ChainError> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let mut answer = self.endpoint.call(Call::Rpc(request)).await?.ok_or_else(unreadable)?;
        match answer.pointer("/error/message").and_then(Value::as_str) {
            Some(words) => Err(ChainError::Endpoint(format!("answered “{}”", sanitize::line(words, 160)))),
            None => read(answer.get_mut("result").ok_or_else(unreadable)?.take()),
        }
    }

    /// A cluster's CAIP-2 id is the start of its genesis hash.
    pub(crate) async fn verify(&self) -> Result<(), ChainError> {
        let genesis: String = self.call("getGenesisHash", json!([])).await?;
        let found = format!("solana:{}", sanitize::line(genesis.get(..32).unwrap_or_default(), 32));
        let expected = self.network.id.to_string();
        if found == expected { Ok(()) } else { Err(ChainError::WrongChain { expected, found }) }
    }

    /// The slot and the height come from one answer, so they are of one block.
    async fn finalized(&self) -> Result<Epoch, ChainError> {
        self.call("getEpochInfo", json!([{ "commitment": "finalized" }])).await
    }

    pub(crate) async fn heads(&self) -> Result<Heads, ChainError> {
        let slot = self.finalized().await?.absolute_slot;
        let block = Block {
            number: slot,
            hash: B256::ZERO,
            time: Timestamp::from_seconds(self.call("getBlockTime", json!([slot])).await?),
        };
        Ok(Heads { latest: block, accepted: block, finalized: block })
    }

    async fn account(
        &self,
        key: Key,
        commitment: &str,
        not_before: u64,
    ) -> Result<Option<Account>, ChainError> {
        let options = json!({ "commitment": commitment, "minContextSlot": not_before, "encoding": "base64", "dataSlice": { "offset": 64, "length": 8 } });
        Ok(self.call::<InContext<_>>("getAccountInfo", json!([key.to_string(), options])).await?.value)
    }

    pub(crate) async fn balance(
        &self,
        owner: Address,
        asset: &Asset,
        slot: u64,
    ) -> Result<Units, ChainError> {
        let (owner, mint) = (key(owner).ok_or_else(unreadable)?, mint_of(asset)?);
        let account =
            self.account(mint.map_or(owner, |mint| token_account(owner, mint)), "finalized", slot).await?;
        let units = match (account, mint) {
            (Some(account), None) => account.lamports,
            // Anyone can send lamports to the address of a token account that does not exist yet.
            (Some(account), Some(_)) if is_token_programs(&account) => {
                let amount =
                    BASE64_STANDARD.decode(account.data.0).ok().and_then(|bytes| bytes.try_into().ok());
                u64::from_le_bytes(amount.ok_or_else(unreadable)?)
            }
            _ => 0,
        };
        Ok(Units(units.into()))
    }

    /// It was tried when it was drafted. Trying it again would refuse one that has already landed.
    pub(crate) async fn broadcast(&self, raw: &[u8]) -> Result<(), ChainError> {
        let options = json!({ "encoding": "base64", "skipPreflight": true });
        self.call::<String>("sendTransaction", json!([BASE64_STANDARD.encode(raw), options])).await.map(drop)
    }

    async fn blockhash(&self) -> Result<Blockhash, ChainError> {
        Ok(self
            .call::<InContext<_>>("getLatestBlockhash", json!([{ "commitment": "confirmed" }]))
            .await?
            .value)
    }

    async fn token_account_rent(&self) -> Result<u64, ChainError> {
        self.call("getMinimumBalanceForRentExemption", json!([TOKEN_ACCOUNT_BYTES])).await
    }

    /// The blockhash is always our own and new: a seller's hint may have died while the holder was deciding.
    pub(crate) async fn draft(&self, order: &Order<'_>) -> Result<Draft, ChainError> {
        let asset = self.network.asset(&order.transfer.amount.symbol).ok_or_else(unreadable)?;
        let mut payment = Payment::of(order, mint_of(asset)?).ok_or_else(unreadable)?;
        let (Blockhash { blockhash, last_valid_block_height }, destination) =
            futures::try_join!(self.blockhash(), self.account(payment.destination(), "confirmed", 0))?;
        let (is_sponsored, mut rent) = (matches!(order.method, Method::Sponsored { .. }), 0);
        payment.opens_account =
            payment.mint.is_some() && !destination.as_ref().is_some_and(is_token_programs);
        if payment.opens_account && !is_sponsored {
            let needed = self.token_account_rent().await?;
            rent = needed.saturating_sub(destination.map_or(0, |account| account.lamports));
        }
        let cost = if is_sponsored { 0 } else { OWN_FEE.saturating_add(rent) };
        let unsigned = payment
            .compile(&blockhash, last_valid_block_height, Units(cost.into()))
            .ok_or_else(unreadable)?;
        let obstacle = if is_sponsored { payment.sponsors_fault() } else { self.obstacle(&unsigned).await? };
        Ok(Draft {
            fee: Fee::flat(&self.network, OWN_FEE, rent).filter(|_| !is_sponsored),
            kept: Units::ZERO,
            unsigned: obstacle.map_or(Ok(expiring::Unsigned::Solana(Box::new(unsigned))), Err),
        })
    }

    async fn obstacle(&self, unsigned: &Unsigned) -> Result<Option<Reason>, ChainError> {
        if self.account(unsigned.promised.1, "confirmed", 0).await?.as_ref().is_some_and(is_token_programs) {
            return Ok(Some(would_fail(
                "that is a token's own account, and not a wallet's address, so the money would be lost",
            )));
        }
        let options =
            json!({ "encoding": "base64", "commitment": "confirmed", "replaceRecentBlockhash": true });
        let tried: InContext<Value> = self
            .call("simulateTransaction", json!([BASE64_STANDARD.encode(unsigned.wire(&[0; 64])), options]))
            .await?;
        Ok(tried.value.get("err").filter(|error| !error.is_null()).map(Value::to_string).map(|error| match () {
            () if error.contains("InsufficientFundsForRent") => {
                would_fail("it would leave the sender or the recipient with some SOL, but less than Solana's minimum for an account")
            }
            () if error.contains("AccountNotFound") || error.contains("InsufficientFundsForFee") => {
                Code::InsufficientGas.because(format!("The wallet has no SOL on {} for the fee. Add funds to it.", self.network.name))
            }
            () => would_fail(format!("the network says “{}”", sanitize::line(&error, 160))),
        }))
    }
}

fn is_token_programs(account: &Account) -> bool {
    account.owner.parse().is_ok_and(|owner| TOKEN_PROGRAMS.contains(&owner))
}

fn mint_of(asset: &Asset) -> Result<Option<Key>, ChainError> {
    asset.mint.map(str::parse).transpose().map_err(|_| ChainError::Contract(asset.symbol))
}
