//! Addresses, compared by value however they were written.

mod cardano;

use std::{cell::RefCell, collections::VecDeque, fmt, str::FromStr};

use alloy_primitives::AddressChecksumBuffer;

pub use cardano::{Credential, KeyHash, Shelley};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Evm(alloy_primitives::Address),
    Solana([u8; 32]),
    Cardano(Shelley),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "an address is 0x and 40 hexadecimal digits; on Solana, 32 to 44 letters and digits in their exact case; on Cardano, it starts with addr"
)]
pub struct BadAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRecipient {
    #[error(transparent)]
    Malformed(#[from] BadAddress),
    #[error("its capital letters do not match its checksum, so it has a typing error; copy it again")]
    Checksum,
    #[error("money sent to the zero address is lost")]
    Zero,
    #[error("it is a script's address, and money sent there with no datum is lost")]
    Script,
}

impl Address {
    /// For an address that money is about to be sent to. On an EVM network, mixed case must be the EIP-55 checksum.
    pub fn recipient(text: &str) -> Result<Self, BadRecipient> {
        let (address, digits): (Self, _) = (text.parse()?, text.trim().get(2..).unwrap_or_default());
        let is_mixed = digits != digits.to_lowercase() && digits != digits.to_uppercase();
        match address {
            Self::Evm(_) if is_mixed && !address.to_string().ends_with(digits) => Err(BadRecipient::Checksum),
            _ if address.is_zero() => Err(BadRecipient::Zero),
            _ if address.is_script() => Err(BadRecipient::Script),
            _ => Ok(address),
        }
    }

    /// Money sent to the zero address is lost.
    pub fn is_zero(self) -> bool {
        self == Self::Evm(alloy_primitives::Address::ZERO) || self == Self::Solana([0; 32])
    }

    pub fn is_script(self) -> bool {
        self.cardano().is_some_and(|address| matches!(address.payment(), Credential::Script(_)))
    }

    pub fn evm(self) -> Option<alloy_primitives::Address> {
        if let Self::Evm(address) = self { Some(address) } else { None }
    }

    pub fn cardano(self) -> Option<Shelley> {
        if let Self::Cardano(address) = self { Some(address) } else { None }
    }

    /// One text for each address, which for an EVM address is quicker to make than its checksummed form.
    pub fn key(self) -> String {
        self.evm().map_or_else(|| self.to_string(), |address| format!("{address:#x}"))
    }

    /// How many characters it starts with that say only what kind it is.
    pub(crate) fn prefix_length(self) -> usize {
        match self {
            Self::Evm(_) => "0x".len(),
            Self::Solana(_) => 0,
            Self::Cardano(address) if address.is_mainnet() => "addr1q".len(),
            Self::Cardano(_) => "addr_test1q".len(),
        }
    }

    /// `0x1234…cdEF`, for where the whole address is a tap away.
    pub fn short(self) -> String {
        let text = self.to_string();
        let (start, end) = (text.get(..self.prefix_length() + 4), text.get(text.len().saturating_sub(4)..));
        format!("{}…{}", start.unwrap_or_default(), end.unwrap_or_default())
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        let address = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            Some(digits) => digits.parse().ok().filter(|_| digits.len() == 40).map(Self::Evm),
            None if text.len() <= 44 => {
                bs58::decode(text).into_vec().ok().and_then(|bytes| bytes.try_into().ok()).map(Self::Solana)
            }
            None if text.len() <= 108 => Shelley::parse(text).map(Self::Cardano),
            None => None,
        };
        address.ok_or(BadAddress)
    }
}

/// The checksum takes a hash, and one payment writes its two addresses a dozen times.
fn checksummed(address: alloy_primitives::Address) -> AddressChecksumBuffer {
    thread_local! {
        static RECENT: RefCell<VecDeque<(alloy_primitives::Address, AddressChecksumBuffer)>> = const { RefCell::new(VecDeque::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, text)) = recent.iter().find(|(known, _)| *known == address) {
            return text.clone();
        }
        let text = address.to_checksum_buffer(None);
        recent.push_front((address, text.clone()));
        recent.truncate(8);
        text
    })
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(address) => f.write_str(checksummed(*address).as_str()),
            Self::Solana(key) => f.write_str(&bs58::encode(key).into_string()),
            Self::Cardano(address) => address.fmt(f),
        }
    }
}

crate::serde_as_text!(Address);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_written_the_same_whatever_was_written_before() {
        for byte in (0xa0..0xc0).flat_map(|byte| [byte, 0xab, byte]) {
            let address = alloy_primitives::Address::repeat_byte(byte);
            assert_eq!(Address::Evm(address).to_string(), address.to_checksum(None));
        }
    }

    #[test]
    fn only_an_address_that_can_be_paid_is_a_recipient() {
        let base = "addr1qx2fxv2umyhttkxyxp8x0dlpdt3k6cwng5pxj3jhsydzer3n0d3vllmyqwsx5wktcd8cc3sq835lu7drv2xwl2wywfgse35a3x";
        for good in [
            base,
            "addr1vx2fxv2umyhttkxyxp8x0dlpdt3k6cwng5pxj3jhsydzers66hrl8",
            "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk",
        ] {
            assert_eq!(Address::recipient(&format!(" {good}\n")).unwrap().to_string(), good);
        }
        assert_eq!(base.to_uppercase().parse::<Address>(), base.parse());
        for (bad, why) in [
            ("addr1wxs4e6wc95hkwezlccjw9mdvq0r0rsgx6zk34avptga3ftgge2j6d", BadRecipient::Script),
            ("stake1uyehkck0lajq8gr28t9uxnuvgcqrc6070x3k9r8048z8y5gh6ffgw", BadAddress.into()),
            (&base.replace("3x", "3y"), BadAddress.into()),
            ("HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKp", BadAddress.into()),
            (&"1".repeat(32), BadRecipient::Zero),
        ] {
            assert_eq!(Address::recipient(bad), Err(why), "{bad}");
        }
    }
}
