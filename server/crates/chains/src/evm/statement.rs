//! A wallet's signature over a receipt (EIP-191). It can never be taken for a payment.

use alloy::{
    primitives::{Bytes, Signature},
    signers::SignerSync,
};
use purser_domain::{B256, address::Address};

use crate::{KeyError, WalletKeys};

fn message(digest: B256) -> String {
    format!("Purser receipt {digest}")
}

pub fn sign(keys: &WalletKeys, digest: B256) -> Result<Bytes, KeyError> {
    Ok(keys.evm.sign_message_sync(message(digest).as_bytes()).map_err(|_| KeyError)?.as_bytes().into())
}

pub fn signer(digest: B256, signature: &[u8]) -> Option<Address> {
    Signature::from_raw(signature).ok()?.recover_address_from_msg(message(digest)).ok().map(Address::Evm)
}
