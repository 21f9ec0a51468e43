//! Deletes rows that have outlived their use. Every reader checks expiry itself, so this only saves space.

use purser_domain::{
    budget::Windows,
    ids::{EventId, RequestId},
    time::DAY,
};

use crate::{Result, Workers, db::sql, payments::Response};

impl Workers {
    pub async fn sweep_once(&self) -> Result<()> {
        let now = self.now();
        for statement in [
            sql!("DELETE FROM challenges WHERE expires_at <= $1", now),
            sql!("DELETE FROM links WHERE expires_at <= $1", now),
            sql!("DELETE FROM claims WHERE expires_at <= $1", now),
            sql!("DELETE FROM news WHERE quiet_until <= $1", now),
            sql!("DELETE FROM sessions WHERE expires_at <= $1", now),
            sql!("DELETE FROM leases WHERE expires_at <= $1", now),
            sql!("DELETE FROM tokens WHERE expires_at <= $1", now),
            sql!("DELETE FROM payment_tokens WHERE expires_at <= $1", now),
            // An id begins with its time.
            sql!("DELETE FROM events WHERE id < $1", &EventId::first_at(now - DAY * 30)),
            sql!("DELETE FROM tallies WHERE minute < $1", (now - DAY * 31).minutes()),
            sql!(
                "DELETE FROM responses WHERE request_id < $2 AND expires_at <= $1",
                now,
                &RequestId::first_at(now - Response::KEPT_FOR)
            ),
            // Kept for a while, so that a code used twice is still recognised.
            sql!("DELETE FROM connections WHERE expires_at <= $1", now - DAY),
            sql!(
                "DELETE FROM clients WHERE stored_at <= $1
                 AND NOT EXISTS (SELECT 1 FROM agents WHERE client_id = clients.id)
                 AND id NOT IN (SELECT client_id FROM connections)",
                now - DAY * 7
            ),
            sql!("DELETE FROM budget_marks WHERE minute < $1", Windows::at(now - DAY).month_from_minute),
        ] {
            self.core.db.write(statement).await?;
        }
        Ok(())
    }
}
