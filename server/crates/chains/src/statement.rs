//! A wallet's signature over a receipt, with the key that paid. It can never be taken for a payment.

use alloy::{primitives::Signature, signers::SignerSync};
use pallas_crypto::{hash::Hasher, key::ed25519};
use purser_domain::{
    B256, Bytes,
    address::{Address, Credential},
};

use crate::{KeyError, WalletKeys};

fn message(digest: B256) -> String {
    format!("Purser receipt {digest}")
}

/// EIP-191 for an EVM address, and plain Ed25519 otherwise. A Cardano address holds only a hash of its key, so the key follows.
pub fn sign(keys: &WalletKeys, payer: Address, digest: B256) -> Result<Bytes, KeyError> {
    let message = message(digest);
    Ok(match payer {
        Address::Evm(_) => {
            keys.evm.sign_message_sync(message.as_bytes()).map_err(|_| KeyError)?.as_bytes().into()
        }
        Address::Solana(_) => Bytes::copy_from_slice(keys.solana()?.sign(message).as_ref()),
        Address::Cardano(_) => {
            let (key, signature) = keys.cardano()?.sign(message.as_bytes());
            [signature.as_slice(), &key].concat().into()
        }
    })
}

pub fn is_signed_by(payer: Address, digest: B256, signature: &[u8]) -> bool {
    let message = message(digest);
    let verifies = |key: [u8; 32], signature: &[u8]| {
        ed25519::Signature::try_from(signature)
            .is_ok_and(|signature| ed25519::PublicKey::from(key).verify(&message, &signature))
    };
    match payer {
        Address::Evm(payer) => Signature::from_raw(signature)
            .and_then(|signature| signature.recover_address_from_msg(&message))
            .is_ok_and(|signer| signer == payer),
        Address::Solana(key) => verifies(key, signature),
        Address::Cardano(payer) => signature.split_last_chunk().is_some_and(|(signature, key)| {
            payer.payment() == Credential::Key(*Hasher::<224>::hash(key)) && verifies(*key, signature)
        }),
    }
}
