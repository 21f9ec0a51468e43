//! Amounts: base units of an asset, and millionths of the account currency.

use std::{fmt, str::FromStr};

use alloy_primitives::U256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decimal::{self, DecimalError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a running total left its range")]
pub struct OutOfRange;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Currency {
    Usd,
    Eur,
}

impl Currency {
    pub fn code(self) -> &'static str {
        match self {
            Self::Usd => "USD",
            Self::Eur => "EUR",
        }
    }

    pub fn sign(self) -> char {
        match self {
            Self::Usd => '$',
            Self::Eur => '€',
        }
    }

    /// For estimates and market values, where millionths would be noise.
    pub fn show_rounded(self, value: Micros) -> String {
        match value.0 {
            1..5_000 => format!("under {}0.01", self.sign()),
            millionths => self.show(Micros(millionths.saturating_add(5_000) / 10_000 * 10_000)),
        }
    }

    /// For people: `$1,250.00`.
    pub fn show(self, value: Micros) -> String {
        format!("{}{}", self.sign(), decimal::format_grouped(value.wide(), Micros::DECIMALS))
    }
}

/// Millionths of the account currency. Never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Micros(i64);

impl Micros {
    pub const ZERO: Self = Self(0);
    /// A trillion. Values stop here, and a payment worth this much fits no limit.
    pub const ABSURD: Self = Self(10i64.pow(18));
    const DECIMALS: u8 = 6;

    pub const fn whole(units: u32) -> Self {
        Self(units as i64 * 1_000_000)
    }

    pub fn new(millionths: i64) -> Result<Self, OutOfRange> {
        if millionths < 0 { Err(OutOfRange) } else { Ok(Self(millionths)) }
    }

    pub fn millionths(self) -> i64 {
        self.0
    }

    fn wide(self) -> u128 {
        self.0.unsigned_abs().into()
    }

    pub fn checked_add(self, other: Self) -> Result<Self, OutOfRange> {
        self.0.checked_add(other.0).map(Self).ok_or(OutOfRange)
    }

    pub fn checked_sub(self, other: Self) -> Result<Self, OutOfRange> {
        Self::new(self.0 - other.0)
    }

    /// For totals that are only compared with limits: too much stays too much.
    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0)).min(Self::ABSURD)
    }

    pub(crate) fn saturating(millionths: alloy_primitives::U256) -> Self {
        Self(millionths.saturating_to()).min(Self::ABSURD)
    }

    /// What is left of this limit once `used` is taken.
    pub fn left_after(self, used: Self) -> Self {
        self.checked_sub(used).unwrap_or(Self::ZERO)
    }
}

/// Saturates, as [`Micros::saturating_add`] does.
impl std::iter::Sum for Micros {
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        values.fold(Self::ZERO, Self::saturating_add)
    }
}

impl FromStr for Micros {
    type Err = DecimalError;

    fn from_str(text: &str) -> Result<Self, DecimalError> {
        let scaled = decimal::parse(text, Self::DECIMALS)?;
        let value = i64::try_from(scaled).map(Self).ok();
        value.filter(|value| *value <= Self::ABSURD).ok_or(DecimalError::TooLarge)
    }
}

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&decimal::format(self.wide(), Self::DECIMALS, 0))
    }
}

crate::serde_as_text!(Micros);

/// An asset's smallest units. Stored as text, because wei overflows a 64-bit column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Units(pub u128);

impl Units {
    pub const ZERO: Self = Self(0);

    pub fn checked_add(self, other: Self) -> Result<Self, OutOfRange> {
        self.0.checked_add(other.0).map(Self).ok_or(OutOfRange)
    }

    pub fn checked_sub(self, other: Self) -> Result<Self, OutOfRange> {
        self.0.checked_sub(other.0).map(Self).ok_or(OutOfRange)
    }

    /// This times a fraction, rounded up.
    pub fn scaled(self, times: u128, over: u128) -> Self {
        Self((U256::from(self.0) * U256::from(times)).div_ceil(U256::from(over.max(1))).saturating_to())
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl FromStr for Units {
    type Err = DecimalError;

    fn from_str(text: &str) -> Result<Self, DecimalError> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(DecimalError::Malformed);
        }
        text.parse().map(Self).map_err(|_| DecimalError::TooLarge)
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::serde_as_text!(Units);

/// Base units together with what they are units of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    pub units: Units,
    pub symbol: String,
    pub decimals: u8,
}

impl Amount {
    /// For programs: `0.25`.
    pub fn decimal(&self) -> String {
        decimal::format(self.units.0, self.decimals, 0)
    }

    pub fn with_units(&self, units: Units) -> Self {
        Self { units, ..self.clone() }
    }
}

/// For people: `0.25 USDC`.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", decimal::format_grouped(self.units.0, self.decimals), self.symbol)
    }
}
