//! Stored leases.

use purser_domain::{ids::HolderId, policy::Lease, time::Timestamp};

use crate::{
    Result,
    db::{Conn, Json, Table, sql},
};

pub(super) static LEASES: Table<4> = Table {
    insert: "INSERT INTO leases (id, holder_id, expires_at, document)",
    on_conflict: "ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, document = excluded.document",
};

pub(super) static LEASE_GRANTS: Table<3> =
    Table { insert: "INSERT INTO lease_grants (id, holder_id, granted_by)", on_conflict: "" };

pub(crate) async fn current<'a>(
    conn: impl Into<Conn<'a>>,
    holder: &HolderId,
    now: Timestamp,
) -> Result<Vec<Lease>> {
    let query = sql!("SELECT document FROM leases WHERE holder_id = $1 AND expires_at > $2", holder, now);
    Ok(query.all(conn).await?.into_iter().map(|Json(lease)| lease).collect())
}
