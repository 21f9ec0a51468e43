//! Builds and signs transactions: a wallet's own transfers, and the relayer's.

use alloy::{
    consensus::{SignableTransaction, TxEip1559, TxEnvelope},
    eips::Encodable2718,
    primitives::{Address, Bytes, U256},
    signers::SignerSync,
    sol_types::SolCall,
};
use purser_domain::{
    B256,
    gas::{Bid, PLAIN_GAS},
    network::{Asset, Network},
    request::Step,
    route::Action,
    terms::Transfer,
    time::Timestamp,
    x402::SignedAuthorization,
};

use super::{authorization, cctp, native, token, uniswap};
use crate::{KeyError, WalletKeys};

/// Whom the transaction calls, with how much coin and what data.
pub type Call = (Address, U256, Bytes);

pub(super) fn relay_call(signed: &SignedAuthorization) -> Option<Call> {
    Some((native(signed.contract), U256::ZERO, authorization::call_data(signed)?))
}

pub(super) fn call(transfer: &Transfer, asset: &Asset) -> Call {
    let (to, value) = (native(transfer.payee), U256::from(transfer.amount.units.0));
    match &asset.token {
        Some(token) => {
            (native(token.contract), U256::ZERO, token::transferCall { to, value }.abi_encode().into())
        }
        None => (to, value, Bytes::new()),
    }
}

/// A swap that is mined after `deadline` fails.
pub fn step_call(network: &Network, step: &Step, deadline: Timestamp) -> Option<Call> {
    let (transfer, asset) = (&step.transfer, network.asset(&step.transfer.amount.symbol)?);
    match &step.action {
        None => Some(call(transfer, asset)),
        Some(Action::Allow { spender }) => {
            let approval =
                token::approveCall { spender: spender.evm()?, value: U256::from(transfer.amount.units.0) };
            Some((asset.token.as_ref()?.contract.evm()?, U256::ZERO, approval.abi_encode().into()))
        }
        Some(Action::Swap { least, pools }) => uniswap::swap_call(network, transfer, least, pools, deadline),
        Some(Action::Burn { to, most_fee, is_fast }) => {
            cctp::burn_call(network, transfer, to, *most_fee, *is_fast)
        }
        Some(Action::Mint) => cctp::mint_call(network, step.attested.clone()?),
    }
}

pub struct Unsigned<'a> {
    pub network: &'a Network,
    pub step: &'a Step,
    pub deadline: Timestamp,
    pub nonce: u64,
    pub bid: Bid,
    /// Sends nothing to the wallet itself instead.
    pub is_empty: bool,
}

/// Returns the transaction's hash and its bytes.
pub fn sign(keys: &WalletKeys, unsigned: &Unsigned<'_>) -> Result<(B256, Bytes), KeyError> {
    let Unsigned { network, step, deadline, nonce, bid, is_empty } = *unsigned;
    let is_ours = keys.evm_address() == step.transfer.payer && network.has(step.transfer.payee);
    let call = step_call(network, step, deadline)
        .zip(step.fee.as_ref().map(|fee| fee.gas_limit))
        .filter(|_| is_ours)
        .ok_or(KeyError)?;
    sign_call(keys, network, (!is_empty).then_some(call), nonce, bid)
}

/// Carries an authorization within a gas limit, or else nothing.
pub fn sign_relay(
    keys: &WalletKeys,
    network: &Network,
    carried: Option<(&SignedAuthorization, u64)>,
    nonce: u64,
    bid: Bid,
) -> Result<(B256, Bytes), KeyError> {
    let call = carried.map(|(signed, gas_limit)| Ok((relay_call(signed).ok_or(KeyError)?, gas_limit)));
    sign_call(keys, network, call.transpose()?, nonce, bid)
}

fn sign_call(
    keys: &WalletKeys,
    network: &Network,
    call: Option<(Call, u64)>,
    nonce: u64,
    bid: Bid,
) -> Result<(B256, Bytes), KeyError> {
    let chain_id = network.family.chain_id().ok_or(KeyError)?;
    let ((to, value, input), gas_limit) =
        call.unwrap_or(((keys.evm.address(), U256::ZERO, Bytes::new()), PLAIN_GAS));
    let transaction = TxEip1559 {
        chain_id,
        nonce,
        gas_limit,
        max_fee_per_gas: bid.max_fee.0,
        max_priority_fee_per_gas: bid.tip.0,
        to: to.into(),
        value,
        input,
        ..TxEip1559::default()
    };
    let signature = keys.evm.sign_hash_sync(&transaction.signature_hash()).map_err(|_| KeyError)?;
    let signed = TxEnvelope::from(transaction.into_signed(signature));
    Ok((*signed.tx_hash(), signed.encoded_2718().into()))
}
