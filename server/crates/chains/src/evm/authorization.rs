//! Signs, checks and collects EIP-3009 authorizations.

use alloy::{
    primitives::{Bytes, Signature, U256},
    signers::SignerSync,
    sol_types::{SolCall, SolStruct},
};
use purser_domain::{
    B256, address::Address, network::Network, terms::Transfer, time::Timestamp, x402::SignedAuthorization,
};

use super::{native, token};
use crate::{KeyError, WalletKeys};

/// Deterministic: the same arguments always give the same bytes.
pub fn sign(
    keys: &WalletKeys,
    network: &Network,
    transfer: &Transfer,
    nonce: B256,
    valid_before: Timestamp,
) -> Result<SignedAuthorization, KeyError> {
    let token =
        network.asset(&transfer.amount.symbol).and_then(|asset| asset.token.as_ref()).ok_or(KeyError)?;
    let mut signed = SignedAuthorization {
        network: network.id.clone(),
        contract: token.contract,
        from: keys.evm_address(),
        to: transfer.payee,
        value: transfer.amount.units,
        valid_after_seconds: 0,
        valid_before_seconds: valid_before.seconds(),
        nonce,
        signature: Default::default(),
    };
    let hash = signing_hash(network, &signed).ok_or(KeyError)?;
    signed.signature = keys.evm.sign_hash_sync(&hash).map_err(|_| KeyError)?.as_bytes().into();
    Ok(signed)
}

fn signing_hash(network: &Network, signed: &SignedAuthorization) -> Option<B256> {
    let chain_id = network.family.chain_id().filter(|_| network.has(signed.to))?;
    let message = token::TransferWithAuthorization {
        from: native(signed.from),
        to: native(signed.to),
        value: U256::from(signed.value.0),
        validAfter: U256::from(signed.valid_after_seconds),
        validBefore: U256::from(signed.valid_before_seconds),
        nonce: signed.nonce,
    };
    Some(message.eip712_signing_hash(&token::domain(chain_id, network.asset_at(signed.contract)?.1)))
}

pub fn signer(network: &Network, signed: &SignedAuthorization) -> Option<Address> {
    let signature = Signature::from_raw(&signed.signature).ok()?;
    signature.recover_address_from_prehash(&signing_hash(network, signed)?).ok().map(Address::Evm)
}

/// The call that anyone can make to collect it.
pub(super) fn call_data(signed: &SignedAuthorization) -> Option<Bytes> {
    let signature = Signature::from_raw(&signed.signature).ok()?;
    let call = token::transferWithAuthorizationCall {
        from: native(signed.from),
        to: native(signed.to),
        value: U256::from(signed.value.0),
        validAfter: U256::from(signed.valid_after_seconds),
        validBefore: U256::from(signed.valid_before_seconds),
        nonce: signed.nonce,
        v: 27 + u8::from(signature.v()),
        r: signature.r().into(),
        s: signature.s().into(),
    };
    Some(call.abi_encode().into())
}
