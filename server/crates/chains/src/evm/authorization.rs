//! Signs EIP-3009 authorizations.

use alloy::{primitives::U256, signers::SignerSync, sol_types::SolStruct};
use purser_domain::{
    B256,
    network::{Family, Network},
    terms::Transfer,
    time::Timestamp,
    x402::SignedAuthorization,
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
    let Family::Evm { chain_id } = network.family;
    let token =
        network.asset(&transfer.amount.symbol).and_then(|asset| asset.token.as_ref()).ok_or(KeyError)?;
    let mut signed = SignedAuthorization {
        network: network.id.clone(),
        contract: token.contract,
        from: keys.evm_address(),
        to: transfer.payee,
        value: transfer.amount.units,
        valid_before_seconds: valid_before.seconds(),
        nonce,
        signature: Default::default(),
    };
    let message = token::TransferWithAuthorization {
        from: native(signed.from),
        to: native(signed.to),
        value: U256::from(signed.value.0),
        validAfter: U256::ZERO,
        validBefore: U256::from(signed.valid_before_seconds),
        nonce,
    };
    let hash = message.eip712_signing_hash(&token::domain(chain_id, token));
    signed.signature = keys.evm.sign_hash_sync(&hash).map_err(|_| KeyError)?.as_bytes().into();
    Ok(signed)
}
