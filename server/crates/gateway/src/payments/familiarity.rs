//! Whether a request is normal: what its payee was paid before, and whom it could be mistaken for.

use purser_domain::{
    address::Address,
    ids::HolderId,
    lookalike,
    money::Micros,
    policy::{Payee, Payees},
    request::Request,
    time::Timestamp,
};

use crate::{Result, agents::Agent, db::sql, gateway::Core, holders::Wallet, ledger::subject_of};

const MOST_COMPARED: u64 = 5000;

#[derive(Clone, Copy, Debug)]
pub struct PaidBefore {
    pub payments: u64,
    pub last_at: Timestamp,
    pub last_value: Micros,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Imitation {
    /// A site or a merchant that the holder trusts.
    Name(String),
    Address(Address),
    /// How the site's name is displayed where its foreign letters are not spelled out.
    Disguise(String),
}

pub(super) async fn paid_before(
    core: &Core,
    holder: &HolderId,
    request: &Request,
) -> Result<Option<PaidBefore>> {
    let Some(transfer) = request.terms().map(|terms| &terms.transfer) else { return Ok(None) };
    let query = sql!(
        "SELECT (SELECT CAST(SUM(payments) AS BIGINT) FROM outlays WHERE holder_id = $1 AND payee = $2 AND realm = $3), last_at, last_value
         FROM outlays WHERE holder_id = $1 AND payee = $2 AND realm = $3 AND payments > 0 ORDER BY last_at DESC LIMIT 1",
        holder, Payee::of(&request.ask.purpose, transfer.payee).to_string(), transfer.realm
    );
    Ok(query.optional(&core.db).await?.map(|(payments, last_at, last_value)| PaidBefore {
        payments,
        last_at,
        last_value,
    }))
}

/// Whom the holder has paid or approved, the agent's listed payees, and the holder's own wallets.
async fn trusted(core: &Core, holder: &HolderId, request: &Request) -> Result<Vec<Payee>> {
    let facts = sql!("SELECT fact FROM acquaintances WHERE holder_id = $1 LIMIT $2", holder, MOST_COMPARED);
    let mut trusted: Vec<_> =
        facts.all::<String>(&core.db).await?.iter().filter_map(|fact| subject_of(fact)).collect();
    trusted.extend(Wallet::all_of(&core.db, holder).await?.iter().flat_map(|wallet| {
        core.settings.networks.iter().map(|network| Payee::Address(wallet.addresses.on(network)))
    }));
    if let Some(agent) = &request.ask.agent
        && let Payees::Only(listed) = Agent::load(core, agent).await?.policy.payees
    {
        trusted.extend(listed);
    }
    Ok(trusted)
}

/// A site or an address that is itself trusted imitates nothing.
pub(crate) async fn imitations(core: &Core, holder: &HolderId, request: &Request) -> Result<Vec<Imitation>> {
    let Some(address) = request.terms().map(|terms| terms.transfer.payee) else { return Ok(Vec::new()) };
    let (purpose, trusted) = (&request.ask.purpose, trusted(core, holder, request).await?);
    let sites = || {
        trusted
            .iter()
            .filter_map(|payee| if let Payee::Site(site) = payee { Some(site.to_string()) } else { None })
    };
    let mut found = Vec::new();
    if let Some(site) = purpose.site().filter(|site| !trusted.contains(&Payee::Site((*site).clone()))) {
        found.extend(
            sites().find(|known| lookalike::site_imitates(site.as_str(), known)).map(Imitation::Name),
        );
        found.extend(lookalike::disguise(site.as_str()).map(Imitation::Disguise));
    }
    if let Some(sale) = purpose.merchant().filter(|sale| !sale.is_verified)
        && paid_before(core, holder, request).await?.is_none()
    {
        let names = sql!(
            "SELECT DISTINCT payee_name FROM outlays WHERE holder_id = $1 AND payee <> $3 LIMIT $2",
            holder,
            MOST_COMPARED,
            Payee::of(purpose, address).to_string()
        );
        let mut names = names.all::<String>(&core.db).await?.into_iter().chain(sites());
        found.extend(
            names.find(|known| lookalike::name_imitates(&sale.merchant_name, known)).map(Imitation::Name),
        );
    }
    if !trusted.contains(&Payee::Address(address)) {
        found.extend(trusted.iter().find_map(|payee| match payee {
            Payee::Address(known) if lookalike::address_imitates(address, *known) => {
                Some(Imitation::Address(*known))
            }
            _ => None,
        }));
    }
    Ok(found)
}
