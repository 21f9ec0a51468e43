//! A holder's phrase, and the keys of each wallet derived from it.

use alloy::signers::local::{
    MnemonicBuilder, Secp256k1Signer,
    coins_bip39::{English, Entropy, Mnemonic},
};
use hmac::{Hmac, Mac};
use purser_domain::{B256, address::Address, ids::AgentId};
use sha2::Sha256;
use zeroize::Zeroizing;

/// Says nothing more, so that no part of a secret can reach a log.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a wallet key could not be derived or used")]
pub struct KeyError;

/// A BIP-39 phrase. It cannot be printed by accident.
pub struct Phrase(Zeroizing<String>);

impl Phrase {
    /// Makes 24 words.
    pub fn from_entropy(entropy: [u8; 32]) -> Self {
        Self::new(Mnemonic::<English>::new_from_entropy(Entropy::ThirtyTwo(entropy)).to_phrase())
    }

    pub fn new(words: String) -> Self {
        Self(Zeroizing::new(words))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

pub struct WalletKeys {
    pub(crate) evm: Secp256k1Signer,
    claims: Hmac<Sha256>,
}

impl WalletKeys {
    /// The EVM key is at `m/44'/60'/0'/0/account`, where MetaMask looks for it.
    pub fn derive(phrase: &Phrase, account: u32) -> Result<Self, KeyError> {
        let key = MnemonicBuilder::try_from_phrase_nth(phrase.expose(), account).map_err(|_| KeyError)?;
        Self::from_secret(&Zeroizing::new(key.to_bytes().0))
    }

    pub fn from_secret(secret: &[u8; 32]) -> Result<Self, KeyError> {
        Ok(Self {
            evm: Secp256k1Signer::from_slice(secret).map_err(|_| KeyError)?,
            claims: Hmac::new_from_slice(secret).map_err(|_| KeyError)?,
        })
    }

    pub fn evm_address(&self) -> Address {
        Address::Evm(self.evm.address())
    }

    /// The same caller, key and step always give the same nonce, so even a lost row cannot pay twice.
    /// Nobody without the wallet's key can predict it.
    pub fn claim(&self, agent: Option<&AgentId>, idempotency_key: &str, step: usize) -> B256 {
        let agent = agent.map_or("", AgentId::as_str);
        let message = format!("purser authorization nonce\n{agent}\n{step}\n{idempotency_key}");
        B256::new(self.claims.clone().chain_update(message).finalize().into_bytes().into())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// The phrase and accounts that anvil and Hardhat publish.
    pub fn published(account: u32) -> WalletKeys {
        WalletKeys::derive(&Phrase::new(format!("{}junk", "test ".repeat(11))), account).unwrap()
    }

    #[test]
    fn addresses_match_other_wallets() {
        assert_eq!(published(0).evm_address().to_string(), "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266");
        assert_eq!(published(1).evm_address().to_string(), "0x70997970C51812dc3A010C7d01b50e0d17dc79C8");
    }

    #[test]
    fn a_phrase_matches_the_bip39_vector() {
        assert_eq!(Phrase::from_entropy([0; 32]).expose(), format!("{}art", "abandon ".repeat(23)));
    }

    #[test]
    fn a_claim_depends_on_wallet_caller_key_and_step() {
        let claim =
            |account, agent: &str, key, step| published(account).claim(Some(&agent.into()), key, step);
        let first = claim(0, "a", "k", 0);
        assert_eq!(first, claim(0, "a", "k", 0));
        for other in
            [claim(1, "a", "k", 0), claim(0, "b", "k", 0), claim(0, "a", "l", 0), claim(0, "a", "k", 1)]
        {
            assert_ne!(first, other);
        }
    }
}
