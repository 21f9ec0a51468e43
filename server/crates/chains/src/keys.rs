//! A holder's phrase, and the keys of each wallet derived from it.

use alloy::signers::local::{
    MnemonicBuilder, Secp256k1Signer,
    coins_bip39::{English, Mnemonic},
};
use ed25519_bip32::{DerivationScheme, XPrv};
use hmac::{Hmac, KeyInit, Mac};
use pallas_crypto::{hash::Hasher, key::ed25519::SecretKey};
use purser_domain::{
    B256,
    address::{Address, Shelley},
    ids::AgentId,
    network::Addresses,
};
use sha2::{Sha256, Sha512};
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
        Self(Mnemonic::<English>::new_from_entropy(entropy.into()).to_phrase())
    }

    pub fn new(words: String) -> Self {
        Self(Zeroizing::new(words))
    }

    /// As a person might paste it: in any case, and numbered or not. `None` unless it is 24 words with a right checksum.
    pub fn read(typed: &str) -> Option<Self> {
        let words: Vec<_> =
            typed.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let phrase = Self::new(Zeroizing::new(words.join(" ")).to_lowercase());
        (words.len() == 24 && Mnemonic::<English>::new_from_phrase(phrase.expose()).is_ok()).then_some(phrase)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

pub struct WalletKeys {
    pub(crate) evm: Secp256k1Signer,
    claims: Hmac<Sha256>,
    /// `None` for the relayer, which has only an EVM account.
    others: Option<(SecretKey, CardanoKeys)>,
}

pub(crate) struct CardanoKeys {
    pub payment: XPrv,
    pub address: Shelley,
}

const HARDENED: u32 = 1 << 31;

impl CardanoKeys {
    /// The Icarus master key (CIP-3), then `m/1852'/1815'/account'`, and its first payment and stake keys (CIP-1852).
    fn derive(entropy: &[u8], account: u32) -> Self {
        let root =
            XPrv::normalize_bytes_force3rd(pbkdf2::pbkdf2_hmac_array::<Sha512, 96>(b"", entropy, 4096));
        let child = |parent: &XPrv, path: &[u32]| {
            path.iter().fold(parent.clone(), |key, index| key.derive(DerivationScheme::V2, *index))
        };
        let account = child(&root, &[HARDENED | 1852, HARDENED | 1815, HARDENED | account]);
        let (payment, stake) = (child(&account, &[0, 0]), child(&account, &[2, 0]));
        let hash = |key: &XPrv| *Hasher::<224>::hash(&key.public().public_key());
        Self { address: Shelley::of_keys(hash(&payment), hash(&stake), true), payment }
    }

    /// The public key, and its signature.
    pub fn sign(&self, message: &[u8]) -> ([u8; 32], [u8; 64]) {
        (self.payment.public().public_key(), *self.payment.sign::<()>(message).to_bytes())
    }
}

impl WalletKeys {
    /// The EVM key is at `m/44'/60'/0'/0/account`, where MetaMask looks for it, and the Solana key at
    /// `m/44'/501'/account'/0'`, where Phantom does.
    pub fn derive(phrase: &Phrase, account: u32) -> Result<Self, KeyError> {
        let key = MnemonicBuilder::try_from_phrase_nth(phrase.expose(), account).map_err(|_| KeyError)?;
        let words = Mnemonic::<English>::new_from_phrase(phrase.expose()).map_err(|_| KeyError)?;
        let seed = words.to_seed(None).map_err(|_| KeyError)?;
        let solana = slip10_ed25519::derive_ed25519_private_key(&*seed, &[44, 501, account, 0]);
        let others =
            Some((SecretKey::from(solana), CardanoKeys::derive(words.entropy().as_bytes(), account)));
        Ok(Self { others, ..Self::from_secret(&Zeroizing::new(key.to_bytes().0))? })
    }

    pub fn from_secret(secret: &[u8; 32]) -> Result<Self, KeyError> {
        Ok(Self {
            evm: Secp256k1Signer::from_slice(secret).map_err(|_| KeyError)?,
            claims: Hmac::new_from_slice(secret).map_err(|_| KeyError)?,
            others: None,
        })
    }

    pub fn evm_address(&self) -> Address {
        Address::Evm(self.evm.address())
    }

    pub(crate) fn solana(&self) -> Result<&SecretKey, KeyError> {
        self.others.as_ref().map(|(solana, _)| solana).ok_or(KeyError)
    }

    pub(crate) fn cardano(&self) -> Result<&CardanoKeys, KeyError> {
        self.others.as_ref().map(|(_, cardano)| cardano).ok_or(KeyError)
    }

    pub fn addresses(&self) -> Result<Addresses, KeyError> {
        Ok(Addresses {
            evm: self.evm_address(),
            solana: Address::Solana(self.solana()?.public_key().into()),
            cardano: Address::Cardano(self.cardano()?.address),
        })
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

    /// Solana's is what its own tools and Phantom give for BIP-39's first vector. Cardano's is from cardano-serialization-lib's tests.
    #[test]
    fn solana_and_cardano_addresses_match_published_vectors() {
        let addresses =
            |words: String| WalletKeys::derive(&Phrase::new(words), 0).unwrap().addresses().unwrap();
        assert_eq!(
            addresses(format!("{}about", "abandon ".repeat(11))).solana.to_string(),
            "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk"
        );
        assert_eq!(
            addresses("test walk nut penalty hip pave soap entry language right filter choice".into())
                .cardano
                .to_string(),
            "addr1qx2fxv2umyhttkxyxp8x0dlpdt3k6cwng5pxj3jhsydzer3jcu5d8ps7zex2k2xt3uqxgjqnnj83ws8lhrn648jjxtwqfjkjv7"
        );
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
