//! Which payees and sites a holder already knows.

use std::collections::BTreeSet;

use purser_domain::{
    policy::{Familiarity, Payee},
    terms::{Purpose, Transfer},
};

use crate::db::Table;

pub(super) static ACQUAINTANCES: Table<2> =
    Table { insert: "INSERT INTO acquaintances (holder_id, fact)", on_conflict: "ON CONFLICT DO NOTHING" };

/// What a payment would show to be known, each per network.
pub(super) struct Facts {
    /// `None` for a merchant: several can share a payout address, and each is new until it has been paid.
    payee: Option<String>,
    /// The site or merchant, and it at this address.
    site: Option<[String; 2]>,
}

/// The site or address that a stored fact is about, unless it pairs the two.
pub(crate) fn subject_of(fact: &str) -> Option<Payee> {
    match fact.split(' ').collect::<Vec<_>>().as_slice() {
        [_, "site" | "payee", subject] => subject.parse().ok(),
        _ => None,
    }
}

impl Facts {
    pub fn of(purpose: &Purpose, transfer: &Transfer) -> Self {
        let (network, payee) = (&transfer.network, transfer.payee.key());
        let merchant = purpose.merchant().map(|sale| format!("{network} merchant {}", sale.merchant));
        let payee_fact = merchant.is_none().then(|| format!("{network} payee {payee}"));
        let seller = merchant.or_else(|| purpose.site().map(|site| format!("{network} site {site}")));
        Self {
            payee: payee_fact,
            site: seller.map(|seller| [seller.clone(), format!("{seller} at {payee}")]),
        }
    }

    pub fn into_all(self) -> impl Iterator<Item = String> {
        self.site.into_iter().flatten().chain(self.payee)
    }

    pub fn familiarity(&self, known: &BTreeSet<String>) -> Familiarity {
        match &self.site {
            Some([site, pair]) if known.contains(site) && !known.contains(pair) => Familiarity::Changed,
            Some([_, pair]) if known.contains(pair) => Familiarity::Known,
            _ if self.payee.as_ref().is_some_and(|payee| known.contains(payee)) => Familiarity::Known,
            _ => Familiarity::New,
        }
    }
}
