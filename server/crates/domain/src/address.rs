//! Addresses, compared by value whatever letter case they were written in.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Evm(alloy_primitives::Address),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an address is 0x and 40 hexadecimal digits")]
pub struct BadAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRecipient {
    #[error(transparent)]
    Malformed(#[from] BadAddress),
    #[error("its capital letters do not match its checksum, so it has a typing error; copy it again")]
    Checksum,
    #[error("money sent to the zero address is lost")]
    Zero,
}

impl Address {
    /// For an address that money is about to be sent to. Mixed case must be the EIP-55 checksum.
    pub fn recipient(text: &str) -> Result<Self, BadRecipient> {
        let (address, digits): (Self, _) = (text.parse()?, text.trim().get(2..).unwrap_or_default());
        let is_mixed = digits != digits.to_lowercase() && digits != digits.to_uppercase();
        if is_mixed && !address.to_string().ends_with(digits) {
            return Err(BadRecipient::Checksum);
        }
        if address.is_zero() { Err(BadRecipient::Zero) } else { Ok(address) }
    }

    /// Money sent to the zero address is lost.
    pub fn is_zero(self) -> bool {
        let Self::Evm(address) = self;
        address.is_zero()
    }

    /// `0x1234…cdEF`, for where the whole address is a tap away.
    pub fn short(self) -> String {
        let text = self.to_string();
        format!("{}…{}", text.get(..6).unwrap_or_default(), text.get(38..).unwrap_or_default())
    }
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
        let digits = digits.filter(|digits| digits.len() == 40).ok_or(BadAddress)?;
        digits.parse().map(Self::Evm).map_err(|_| BadAddress)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Evm(address) = self;
        write!(f, "{address}")
    }
}

crate::serde_as_text!(Address);
