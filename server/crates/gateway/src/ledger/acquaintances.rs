//! Which payees and sites a holder already knows.

use std::collections::BTreeSet;

use purser_domain::{
    address::Address,
    policy::Familiarity,
    terms::{Purpose, Transfer},
};

use crate::db::Table;

pub(super) static ACQUAINTANCES: Table<2> =
    Table { insert: "INSERT INTO acquaintances (holder_id, fact)", on_conflict: "ON CONFLICT DO NOTHING" };

/// What a payment would show to be known, each per network.
pub(super) struct Facts {
    payee: String,
    /// The site, and the site at this address.
    site: Option<[String; 2]>,
}

impl Facts {
    pub fn of(purpose: &Purpose, transfer: &Transfer) -> Self {
        let (network, Address::Evm(payee)) = (&transfer.network, transfer.payee);
        let site = purpose
            .site()
            .map(|site| [format!("{network} site {site}"), format!("{network} site {site} at {payee:#x}")]);
        Self { payee: format!("{network} payee {payee:#x}"), site }
    }

    pub fn into_all(self) -> impl Iterator<Item = String> {
        self.site.into_iter().flatten().chain([self.payee])
    }

    pub fn familiarity(&self, known: &BTreeSet<String>) -> Familiarity {
        match &self.site {
            Some([site, pair]) if known.contains(site) && !known.contains(pair) => Familiarity::Changed,
            _ if known.contains(&self.payee) => Familiarity::Known,
            _ => Familiarity::New,
        }
    }
}
