//! Recomputes every holder's audit chain.

use std::sync::Arc;

use purser_domain::{B256, audit::Head, ids::HolderId, time::Timestamp};

use crate::{
    Database, Result,
    db::{Db, sql},
    seams::NoFaults,
};

const PAGE: i64 = 1000;

/// Its number, its time, its event as JSON, and its hash.
pub type AuditRow = (i64, Timestamp, String, B256);

pub struct ChainReport {
    pub holder: HolderId,
    /// As far as the chain is sound.
    pub head: Head,
    pub fault: Option<String>,
}

/// Needs no master key, and can run beside a server. `read` is shown each row in turn.
pub async fn verify_audit(
    database: &Database,
    mut read: impl FnMut(&HolderId, &AuditRow),
) -> Result<Vec<ChainReport>> {
    let db = Db::open(database, Arc::new(NoFaults)).await?;
    let mut snapshot = db.snapshot().await?;
    let mut reports = Vec::new();
    for (holder, sequence, hash) in
        sql!("SELECT id, audit_sequence, audit_hash FROM holders ORDER BY id").all(&mut snapshot).await?
    {
        let mut report = ChainReport { holder, head: Head::default(), fault: None };
        while report.fault.is_none() {
            let query = sql!(
                "SELECT sequence, at, event, hash FROM audit WHERE holder_id = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
                &report.holder,
                report.head.sequence,
                PAGE
            );
            let page: Vec<AuditRow> = query.all(&mut snapshot).await?;
            if page.is_empty() {
                break;
            }
            page.iter().for_each(|row| read(&report.holder, row));
            report.fault = page.into_iter().try_for_each(|row| extend(&mut report.head, row)).err();
        }
        if report.fault.is_none() && report.head != (Head { sequence, hash }) {
            report.fault = Some(format!(
                "it ends at row {}, and the holder's record says another row {sequence} is the last",
                report.head.sequence
            ));
        }
        reports.push(report);
    }
    drop(snapshot);
    db.close().await;
    Ok(reports)
}

fn extend(head: &mut Head, (sequence, at, event, hash): AuditRow) -> Result<(), String> {
    let expected = head.followed_by(at, &event);
    if sequence != expected.sequence {
        return Err(format!("row {} is missing", expected.sequence));
    }
    if hash != expected.hash {
        return Err(format!("row {sequence} has been changed"));
    }
    *head = expected;
    Ok(())
}
