//! A transaction that holds a holder's lock and extends their audit chain.

use purser_domain::{
    audit::{Event, Head},
    ids::HolderId,
    time::Timestamp,
};

use crate::{
    Error, Result,
    db::{Rows, Table, Tx, params, sql},
    gateway::Core,
    holders::Holder,
};

static AUDIT: Table<5> =
    Table { insert: "INSERT INTO audit (holder_id, sequence, at, event, hash)", on_conflict: "" };

pub(crate) struct Locked {
    pub tx: Tx,
    pub holder: Holder,
    /// Read once the lock was held.
    pub now: Timestamp,
    /// As it was found, and as a commit will leave it.
    pub(super) revisions: [i64; 2],
    head: Head,
    events: Rows<5>,
}

impl Locked {
    pub async fn take(core: &Core, holder: &HolderId) -> Result<Self> {
        Self::within(core, core.db.begin().await?, holder).await
    }

    pub async fn within(core: &Core, mut tx: Tx, holder: &HolderId) -> Result<Self> {
        let select = if tx.is_postgres() {
            "SELECT currency, controls, leases_until, email, audit_sequence, audit_hash, revision FROM holders WHERE id = $1 FOR NO KEY UPDATE"
        } else {
            "SELECT currency, controls, leases_until, email, audit_sequence, audit_hash, revision FROM holders WHERE id = $1"
        };
        let (currency, controls, leases_until, email, sequence, hash, revision) =
            sql!(select, holder).optional(&mut tx).await?.ok_or(Error::NotFound("holder"))?;
        Ok(Self {
            tx,
            holder: Holder::from((holder.clone(), currency, controls, leases_until, email)),
            now: core.now(),
            revisions: [revision, i64::from_le_bytes(core.entropy.bytes())],
            head: Head { sequence, hash },
            events: AUDIT.rows(),
        })
    }

    pub fn record(&mut self, event: &Event<'_>) -> Result<()> {
        self.record_json(serde_json::to_string(event)?);
        Ok(())
    }

    pub(super) fn record_json(&mut self, event: String) {
        self.head = self.head.followed_by(self.now, &event);
        self.events.push(params![&self.holder.id, self.head.sequence, self.now, event, self.head.hash]);
    }

    pub async fn commit(mut self) -> Result<()> {
        self.events.insert(&mut self.tx).await?;
        let (id, Head { sequence, hash }, [_, revision]) = (&self.holder.id, self.head, self.revisions);
        sql!(
            "UPDATE holders SET audit_sequence = $2, audit_hash = $3, revision = $4 WHERE id = $1",
            id,
            sequence,
            hash,
            revision
        )
        .queue(&mut self.tx)
        .await?;
        self.tx.commit().await
    }
}
