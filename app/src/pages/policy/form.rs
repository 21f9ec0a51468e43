//! Reads the policy form as people fill it in.

use std::collections::BTreeSet;

use purser_domain::{
    ids::WalletId,
    money::Currency,
    network::NetworkId,
    policy::{Mode, OverLimit, Payee, Payees, Policy, Protocol},
};
use purser_gateway::Error;
use serde::Deserialize;

use crate::ui::{read_amount, read_last_day, read_optional_amount};

#[derive(Deserialize)]
pub struct PolicyForm {
    pub revision: i64,
    #[serde(default)]
    spending: bool,
    mode: Mode,
    per_payment: String,
    per_day: String,
    per_month: String,
    per_minute: String,
    ask_above: String,
    #[serde(default)]
    ask_new_payee: bool,
    #[serde(default)]
    ask_over_limit: bool,
    any_payee: bool,
    payees: String,
    last_day: String,
    #[serde(default)]
    protocols: BTreeSet<Protocol>,
    #[serde(default)]
    wallets: BTreeSet<WalletId>,
    #[serde(default)]
    networks: BTreeSet<NetworkId>,
}

impl PolicyForm {
    /// What the form does not show is carried over from `current`.
    pub fn apply_to(&self, current: &Policy, currency: Currency) -> Result<Policy, Error> {
        Ok(Policy {
            spending: self.spending,
            mode: self.mode,
            per_payment: read_amount("Per payment", &self.per_payment, currency)?,
            per_day: read_amount("Per 24 hours", &self.per_day, currency)?,
            per_month: read_amount("Per 30 days", &self.per_month, currency)?,
            per_minute: self
                .per_minute
                .trim()
                .parse()
                .map_err(|_| Error::invalid("Payments a minute: expected a whole number such as 60."))?,
            ask_above: read_optional_amount("But ask above", &self.ask_above, currency)?,
            ask_new_payee: self.ask_new_payee,
            over_limit: if self.ask_over_limit { OverLimit::Ask } else { OverLimit::Deny },
            payees: self.payees()?,
            protocols: self.protocols.clone(),
            wallets: self.wallets.clone(),
            networks: self.networks.clone(),
            expires_at: read_last_day(&self.last_day, current.expires_at)?,
            ..current.clone()
        })
    }

    fn payees(&self) -> Result<Payees, Error> {
        let entries = self
            .payees
            .split(|c: char| c.is_whitespace() || c == ',' || c == ';')
            .filter(|entry| !entry.is_empty());
        let listed = entries.map(str::parse::<Payee>).collect::<Result<BTreeSet<_>, _>>();
        match listed.map_err(|why| Error::Invalid(format!("Payees: {why}.")))? {
            listed if !self.any_payee => Ok(Payees::Only(listed)),
            listed if listed.is_empty() => Ok(Payees::Any),
            _ => Err(Error::invalid(
                "Payees: you chose “Anyone” and also listed some. Choose “Only these”, or clear the list.",
            )),
        }
    }
}
