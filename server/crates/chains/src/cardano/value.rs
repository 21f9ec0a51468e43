//! What an output holds.

use std::collections::BTreeMap;

use pallas_txbuilder::Input;
use purser_domain::network::Asset;
use serde::Deserialize;

pub(super) const LOVELACE: &str = "lovelace";

/// As Blockfrost names it: a token is its policy and its name, in hexadecimal.
pub(super) fn unit(asset: &Asset) -> String {
    asset.mint.unwrap_or(LOVELACE).replace('.', "")
}

/// By unit. No quantity is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Value(BTreeMap<String, u64>);

impl Value {
    pub fn only(unit: impl Into<String>, quantity: u64) -> Self {
        Self::default().with(unit, quantity)
    }

    pub fn with(mut self, unit: impl Into<String>, quantity: u64) -> Self {
        self.0.insert(unit.into(), quantity);
        self.0.retain(|_, quantity| *quantity > 0);
        self
    }

    pub fn of(&self, unit: &str) -> u64 {
        self.0.get(unit).copied().unwrap_or_default()
    }

    pub fn lovelace(&self) -> u64 {
        self.of(LOVELACE)
    }

    pub fn tokens(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().filter(|(unit, _)| *unit != LOVELACE).map(|(unit, quantity)| (unit.as_str(), *quantity))
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens().next().is_some()
    }

    /// A sum that overflows makes a transaction that the ledger refuses.
    pub fn plus(mut self, other: &Self) -> Self {
        for (unit, quantity) in &other.0 {
            let total = self.0.entry(unit.clone()).or_default();
            *total = total.saturating_add(*quantity);
        }
        self
    }

    /// Or else a unit that there is too little of, and by how much. Tokens come first, since they bring ADA with them.
    pub fn minus(&self, other: &Self) -> Result<Self, (String, u64)> {
        other.0.iter().try_fold(self.clone(), |rest, (unit, quantity)| {
            match rest.of(unit).checked_sub(*quantity) {
                Some(left) => Ok(rest.with(unit, left)),
                None => Err((unit.clone(), quantity - rest.of(unit))),
            }
        })
    }

    /// One of so many equal shares, rounded down.
    pub fn share(&self, shares: u64) -> Self {
        self.0.iter().fold(Self::default(), |share, (unit, quantity)| share.with(unit, quantity / shares))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Utxo {
    /// `hash#index`.
    pub reference: String,
    pub input: Input,
    pub value: Value,
}

#[derive(Deserialize)]
struct Quantity {
    unit: String,
    quantity: String,
}

/// An output, in an address's list or a transaction's.
#[derive(Deserialize)]
pub(super) struct Listed {
    tx_hash: Option<String>,
    pub output_index: u64,
    pub address: String,
    amount: Vec<Quantity>,
    /// What would have come back had a script failed. It is listed, but never exists.
    #[serde(default)]
    pub collateral: bool,
    pub inline_datum: Option<String>,
    pub reference_script_hash: Option<String>,
    /// The outer `None` is an endpoint that does not say.
    #[serde(default, deserialize_with = "present")]
    pub consumed_by_tx: Option<Option<String>>,
}

fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl Listed {
    /// A transaction's own list leaves its hash out.
    pub fn read(&self, transaction: Option<&str>) -> Option<Utxo> {
        let hash = self.tx_hash.as_deref().or(transaction)?;
        let value = self
            .amount
            .iter()
            .map(|each| Some((each.unit.clone(), each.quantity.parse().ok()?)))
            .collect::<Option<_>>()?;
        Some(Utxo {
            reference: format!("{hash}#{}", self.output_index),
            input: Input::new(hash.parse().ok()?, self.output_index),
            value: Value(value),
        })
    }
}
