//! Encryption under a key that the database alone does not give away.

use std::{collections::BTreeSet, str::FromStr, sync::Arc};

use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};
use hmac::{Hmac, Mac};
use purser_domain::B256;
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::{
    Error, Result,
    db::{Db, sql},
    seams::Entropy,
};

const NONCE_BYTES: usize = 24;
/// A random key has about 30.
const LEAST_DISTINCT_BYTES: usize = 12;
const INSTANCE_KEY: &str = "instance key";

/// Kept outside the database. Without it the wallets cannot be opened.
/// The key in use comes first, and then those that it replaced, which open older backups.
pub struct MasterKey(Zeroizing<Vec<[u8; 32]>>);

impl MasterKey {
    pub fn generate(entropy: &dyn Entropy) -> Self {
        Self(Zeroizing::new(vec![entropy.bytes()]))
    }

    pub fn rotated(&self, entropy: &dyn Entropy) -> Self {
        Self(Zeroizing::new([entropy.bytes()].into_iter().chain(self.0.iter().copied()).collect()))
    }

    /// One key a line.
    pub fn expose_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(self.0.iter().map(hex::encode).collect::<Vec<_>>().join("\n"))
    }
}

impl FromStr for MasterKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words = text
            .split(|letter: char| letter.is_whitespace() || letter == ',' || letter == '\u{feff}')
            .filter(|word| !word.is_empty());
        let keys: Option<Vec<[u8; 32]>> = words.map(|word| hex::FromHex::from_hex(word).ok()).collect();
        let keys = Zeroizing::new(keys.unwrap_or_default());
        match keys.first() {
            None => Err("a master key is 64 hexadecimal digits"),
            Some(key) if key.iter().collect::<BTreeSet<_>>().len() < LEAST_DISTINCT_BYTES => {
                Err("that master key is not random; make one with: openssl rand -hex 32")
            }
            Some(_) => Ok(Self(keys)),
        }
    }
}

pub(crate) struct Vault {
    cipher: XChaCha20Poly1305,
    mac: Hmac<Sha256>,
    entropy: Arc<dyn Entropy>,
}

impl Vault {
    fn keyed(key: &[u8], entropy: Arc<dyn Entropy>) -> Result<Self> {
        let mac = Hmac::<Sha256>::new_from_slice(key).map_err(|_| Error::internal("unusable key"))?;
        let cipher = XChaCha20Poly1305::new(&mac.clone().chain_update("encryption").finalize().into_bytes());
        Ok(Self { cipher, mac, entropy })
    }

    /// Data is sealed by an instance key, which the master key seals. A wrong master key is so caught at start-up.
    pub async fn open(db: &Db, master_key: &MasterKey, entropy: Arc<dyn Entropy>) -> Result<Self> {
        let masters =
            master_key.0.iter().map(|key| Self::keyed(key, entropy.clone())).collect::<Result<Vec<_>>>()?;
        let master = masters.first().ok_or_else(|| Error::internal("there is no master key"))?;
        let fresh = master.seal(INSTANCE_KEY, Zeroizing::new(entropy.bytes::<32>()).as_slice())?;
        db.write(sql!("INSERT INTO instance (id, sealed_key) VALUES (1, $1) ON CONFLICT DO NOTHING", fresh))
            .await?;
        let sealed: Vec<u8> = sql!("SELECT sealed_key FROM instance").one(db).await?;
        let opened = masters
            .iter()
            .enumerate()
            .find_map(|(age, master)| Some((age, Zeroizing::new(master.try_unseal(INSTANCE_KEY, &sealed)?))));
        let (age, key) =
            opened.ok_or(Error::Denied("This master key is not the one that the database was made with."))?;
        if age > 0 {
            db.write(sql!("UPDATE instance SET sealed_key = $1", master.seal(INSTANCE_KEY, &key)?)).await?;
        }
        Self::keyed(&key, entropy)
    }

    /// `context` names the row, so that sealed bytes cannot be moved to another.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = self.entropy.bytes();
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: plain, aad: context.as_bytes() });
        let mut sealed = sealed.map_err(|_| Error::internal("encryption failed"))?;
        sealed.extend(nonce);
        Ok(sealed)
    }

    pub fn unseal(&self, context: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        self.try_unseal(context, sealed)
            .ok_or_else(|| Error::internal(format!("{context} could not be decrypted")))
    }

    fn try_unseal(&self, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (msg, nonce) = sealed.split_last_chunk::<NONCE_BYTES>()?;
        self.cipher.decrypt(nonce.into(), Payload { msg, aad: context.as_bytes() }).ok()
    }

    pub fn seal_json(&self, context: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.seal(context, &serde_json::to_vec(value)?)
    }

    pub fn unseal_json<T: DeserializeOwned>(&self, context: &str, sealed: &[u8]) -> Result<T> {
        Ok(serde_json::from_slice(&self.unseal(context, sealed)?)?)
    }

    /// For a browser or a device to hold and bring back.
    pub fn seal_text(&self, context: &str, value: &impl Serialize) -> Result<String> {
        self.seal_json(context, value).map(hex::encode)
    }

    pub fn unseal_text<T: DeserializeOwned>(&self, context: &str, text: &str) -> Option<T> {
        serde_json::from_slice(&self.try_unseal(context, &hex::decode(text.trim()).ok()?)?).ok()
    }

    /// A keyed hash: it can be compared, but its input cannot be guessed from it.
    pub fn digest(&self, purpose: &str, message: &[u8]) -> B256 {
        let mac = self
            .mac
            .clone()
            .chain_update("digest\n")
            .chain_update(purpose)
            .chain_update("\n")
            .chain_update(message);
        B256::new(mac.finalize().into_bytes().into())
    }
}
