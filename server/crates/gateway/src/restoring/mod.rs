//! Restoring a backup. It knows nothing of what came after it, so it trusts no credential, and asks the chains.

mod found;
mod reckon;
mod wallets;

use std::time::Duration;

use purser_domain::{
    audit::Event,
    ids::HolderId,
    network::Family,
    policy::{Controls, Restored},
    time::{DAY, MINUTE},
};

use crate::{
    Database, Error, Operator, Result,
    db::sql,
    holders::store_controls,
    ledger::{Change, Command, Locked, requests},
};

/// Any of these may have been revoked since the backup.
const CREDENTIALS: [&str; 11] = [
    "DELETE FROM sessions",
    "DELETE FROM passkeys",
    "DELETE FROM tokens",
    "DELETE FROM payment_tokens",
    "DELETE FROM merchant_keys",
    "DELETE FROM connections",
    "DELETE FROM links",
    "DELETE FROM challenges",
    "UPDATE holders SET subject = NULL",
    "UPDATE merchants SET sealed_webhook = NULL",
    "UPDATE devices SET is_dormant = 1, problem = 'The restore paused it. If it is not yours, remove it.'
     WHERE sealed_channel IS NOT NULL",
];

impl Operator {
    /// Call it on a scratch copy of a backup. That is made safe first, so `database` is never open to old credentials.
    pub async fn restore_into(&self, database: &Database, progress: impl FnMut(usize)) -> Result<Restored> {
        let (core, settings) = (&self.core, self.settings());
        let backed_up_at = core
            .db
            .backed_up_at()
            .await?
            .ok_or_else(|| Error::invalid("That file was not made by purser backup."))?;
        // A blockhash sets its own life.
        let has_solana = settings.networks.iter().any(|network| network.family == Family::Solana);
        let life = Duration::from_secs(settings.ceilings.deadline_seconds.into())
            .max(MINUTE * 2 * u32::from(has_solana));
        let restored =
            Restored { backed_up_at, open_since: backed_up_at - DAY * 2, quiet_at: self.now() + life };
        for statement in CREDENTIALS {
            core.db.write(sql!(statement)).await?;
        }
        for holder in self.holders().await? {
            self.stop_everything(&holder.id, restored).await?;
        }
        core.db.copy_into(database, progress).await.map(|()| restored)
    }

    async fn stop_everything(&self, holder: &HolderId, restored: Restored) -> Result<()> {
        let mut lock = Locked::take(&self.core, holder).await?;
        // A backup of a server that was itself still catching up has that much more to find.
        let Restored { backed_up_at, open_since, .. } = lock.holder.controls.restored.unwrap_or(restored);
        let oldest_open = sql!(
            "SELECT document FROM requests WHERE id = (SELECT MIN(request_id) FROM (
                SELECT request_id FROM watches WHERE holder_id = $1
                UNION ALL SELECT request_id FROM transactions WHERE holder_id = $1
                UNION ALL SELECT request_id FROM expiring WHERE holder_id = $1) AS watched)",
            holder
        );
        let oldest_open = requests::select(oldest_open, &mut lock.tx).await?;
        let open_since = oldest_open.iter().map(|request| request.ask.created_at).fold(open_since, Ord::min);
        let controls = Controls {
            frozen: true,
            restored: Some(Restored { backed_up_at, open_since, ..restored }),
            ..lock.holder.controls
        };
        store_controls(&mut lock.tx, holder, &controls).await?;
        // The holder can let a client carry on as a disconnected agent, with a passkey.
        let disconnect = sql!(
            "UPDATE agents SET is_disconnected = 1 WHERE holder_id = $1 AND revoked_at IS NULL RETURNING id",
            holder
        );
        let agents = disconnect.all(&mut lock.tx).await?;
        lock.record(&Event::Restored { backed_up_at })?;
        lock.commit().await?;

        for agent in agents {
            self.core.submit(holder, Command::RevokeAgent(agent)).await?;
        }
        // What was approved and not yet signed meets the freeze at the signing gate.
        for waiting in requests::waiting(&self.core.db, holder).await? {
            self.core.change(holder, waiting.id(), Change::Cancel).await?;
        }
        Ok(())
    }
}
