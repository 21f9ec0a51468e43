//! Stored relays. Each is written in the commit that promises it, and deleted once its nonce is final.

use std::{collections::BTreeSet, time::Duration};

use purser_domain::{
    B256,
    address::Address,
    ids::{HolderId, RequestId},
    money::Micros,
    network::NetworkId,
    request::Transaction,
    time::{MINUTE, Timestamp},
    x402::{SETTLEMENT_SECONDS, SignedAuthorization},
};
use serde::{Deserialize, Serialize};

use super::{Sponsor, topic};
use crate::{
    Result,
    db::{Db, Json, Rows, Sql, Table, Tx, params, sql},
};

pub(super) const PER_ROUND: usize = 64;
/// How soon a relay that is not done is looked at again.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
const LONGEST_QUEUED: Duration = MINUTE.saturating_mul(10);

static RELAYS: Table<5> = Table {
    insert: "INSERT INTO relays (id, network, due_at, revision, document)",
    on_conflict: "ON CONFLICT DO NOTHING",
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Cargo {
    /// Signed only as it is sent, from the request's committed attempt.
    Own(HolderId, RequestId),
    Foreign(Box<SignedAuthorization>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Relay {
    pub id: String,
    /// Another node may be looking at the same row, so every change names the revision that it saw.
    pub revision: i64,
    pub cargo: Cargo,
    pub sponsor: Sponsor,
    pub send_by: Timestamp,
    /// The last obstacle that its request was told of.
    pub problem: Option<String>,
    pub sending: Option<Sending>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sending {
    pub authorization: SignedAuthorization,
    pub estimated_gas: u64,
    /// What it counts for in its sponsor's budget, and from when.
    pub counted: (Micros, Timestamp),
    /// They share one nonce.
    pub attempts: Vec<Transaction>,
}

/// Names an authorization as the token does.
pub(crate) fn claim_id(network: &NetworkId, payer: Address, nonce: B256) -> String {
    format!("{network} {payer} {nonce}")
}

async fn find(db: &Db, id: &str) -> Result<Option<Relay>> {
    Ok(sql!("SELECT document FROM relays WHERE id = $1", id).optional(db).await?.map(|Json(relay)| relay))
}

pub(crate) async fn is_carrying(db: &Db, id: &str) -> Result<bool> {
    Ok(find(db, id).await?.is_some())
}

pub(crate) async fn latest_transaction(db: &Db, id: &str) -> Result<Option<String>> {
    Ok(find(db, id).await?.and_then(|relay| Some(relay.latest()?.hash.to_string())))
}

/// New relays, for the transaction that promises them.
pub(crate) struct Queue {
    rows: Rows<5>,
    topics: BTreeSet<String>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { rows: RELAYS.rows(), topics: BTreeSet::new() }
    }
}

impl Queue {
    pub fn add(
        &mut self,
        (network, id): (&NetworkId, String),
        cargo: Cargo,
        sponsor: Sponsor,
        valid_before: Timestamp,
        now: Timestamp,
    ) -> Result<()> {
        let send_by = (valid_before - Duration::from_secs(SETTLEMENT_SECONDS / 2)).min(now + LONGEST_QUEUED);
        let relay =
            Relay { id: id.clone(), revision: 0, cargo, sponsor, send_by, problem: None, sending: None };
        self.rows.push(params![id, network, Timestamp::default(), 0i64, serde_json::to_string(&relay)?]);
        self.topics.insert(topic(network));
        Ok(())
    }

    /// Returns the topics to ring after the commit.
    pub async fn write(self, tx: &mut Tx) -> Result<BTreeSet<String>> {
        self.rows.insert(tx).await.map(|()| self.topics)
    }
}

/// `None` if the network has no relays at all. New ones come first.
pub(super) async fn due(db: &Db, network: &NetworkId, now: Timestamp) -> Result<Option<Vec<Relay>>> {
    let query = sql!(
        "SELECT due_at, document FROM relays WHERE network = $1 ORDER BY due_at LIMIT $2",
        network,
        PER_ROUND as u64
    );
    let rows: Vec<(Timestamp, Json<Relay>)> = query.all(db).await?;
    // One that is due far ahead was stored before the clock was set back.
    let is_due = |at: Timestamp| at <= now || at > now + MINUTE * 2;
    Ok((!rows.is_empty())
        .then(|| rows.into_iter().filter(|(at, _)| is_due(*at)).map(|(_, Json(relay))| relay).collect()))
}

impl Relay {
    pub fn latest(&self) -> Option<&Transaction> {
        self.sending.as_ref()?.attempts.last()
    }

    /// Changes no row if another node got there first.
    pub fn update(&self, now: Timestamp) -> Result<Sql> {
        Ok(sql!(
            "UPDATE relays SET revision = revision + 1, nonce = $3, due_at = $4, document = $5 WHERE id = $1 AND revision = $2",
            self.id.as_str(),
            self.revision,
            self.latest().map(|sent| sent.nonce),
            now + LOOK_AGAIN,
            serde_json::to_string(&Self { revision: self.revision + 1, ..self.clone() })?
        ))
    }

    pub fn delete(&self) -> Sql {
        sql!("DELETE FROM relays WHERE id = $1 AND revision = $2", self.id.as_str(), self.revision)
    }
}

/// Guards the account's nonces and its sponsors' budgets on one network. It is the last lock ever taken.
pub(super) async fn lock(db: &Db, network: &NetworkId) -> Result<Tx> {
    let mut tx = db.begin().await?;
    sql!("INSERT INTO relayer_locks (network) VALUES ($1) ON CONFLICT (network) DO UPDATE SET network = excluded.network", network).execute(&mut tx).await?;
    Ok(tx)
}
