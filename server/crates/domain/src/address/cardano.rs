//! A Shelley address that can be paid: a base or an enterprise one (CIP-19).

use std::fmt;

const LONGEST: usize = 57;
const HASH_BYTES: usize = 28;

pub type KeyHash = [u8; HASH_BYTES];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    Key(KeyHash),
    Script(KeyHash),
}

/// An enterprise address is padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shelley([u8; LONGEST]);

impl Shelley {
    pub fn of_keys(payment: KeyHash, stake: KeyHash, is_mainnet: bool) -> Self {
        let mut bytes = [0; LONGEST];
        bytes
            .iter_mut()
            .skip(1)
            .zip(payment.into_iter().chain(stake))
            .for_each(|(byte, value)| *byte = value);
        Self(bytes).on(is_mainnet)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let read = pallas_addresses::Address::from_bech32(text).ok()?.to_vec();
        let mut bytes = [0; LONGEST];
        bytes.get_mut(..read.len())?.copy_from_slice(&read);
        // Writing it again also checks that its prefix is that of its network.
        Some(Self(bytes)).filter(|address| {
            matches!(address.kind(), 0..=3 | 6 | 7) && address.to_string().eq_ignore_ascii_case(text)
        })
    }

    fn kind(self) -> u8 {
        self.0[0] >> 4
    }

    pub fn as_bytes(&self) -> &[u8] {
        if self.stake().is_some() { &self.0 } else { &self.0[..=HASH_BYTES] }
    }

    pub fn is_mainnet(self) -> bool {
        self.0[0] & 0x0f == 1
    }

    /// The same credentials on the main network, or on the test networks.
    pub fn on(mut self, is_mainnet: bool) -> Self {
        self.0[0] = self.0[0] & 0xf0 | u8::from(is_mainnet);
        self
    }

    fn credential(self, offset: usize, script_bit: u8) -> Credential {
        let hash = std::array::from_fn(|index| self.0.get(offset + index).copied().unwrap_or_default());
        if self.kind() & script_bit == 0 { Credential::Key(hash) } else { Credential::Script(hash) }
    }

    pub fn payment(self) -> Credential {
        self.credential(1, 1)
    }

    pub fn stake(self) -> Option<Credential> {
        (self.kind() <= 3).then(|| self.credential(1 + HASH_BYTES, 2))
    }
}

impl fmt::Display for Shelley {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only bytes that `parse` is about to refuse have no such form.
        f.write_str(
            &pallas_addresses::Address::from_bytes(self.as_bytes())
                .and_then(|address| address.to_bech32())
                .unwrap_or_default(),
        )
    }
}
