//! The holder's overall limits, and the switch that freezes everything.

use purser_domain::{audit::Event, ids::HolderId, intent::Intent, policy::Controls};

use super::{Holder, Proof};
use crate::{
    Error, HolderHandle, Result,
    agents::Spending,
    db::{Tx, sql},
    ledger::Locked,
};

const STILL_RESTORING: Error = Error::Conflict(
    "This server was restored from a backup, and is still finding out what was spent since. That takes about half an hour.",
);

/// The caller holds the holder's lock.
pub(crate) async fn store_controls(tx: &mut Tx, holder: &HolderId, controls: &Controls) -> Result<()> {
    sql!("UPDATE holders SET controls = $2 WHERE id = $1", holder, serde_json::to_string(controls)?)
        .execute(tx)
        .await
        .map(drop)
}

impl HolderHandle {
    /// What all the holder's agents have spent together.
    pub async fn spending(&self) -> Result<Spending> {
        self.core.usage(self.holder.id.as_str()).await
    }

    /// Freezing and lowering need nothing. Unfreezing and raising need a passkey.
    pub async fn change_controls(&self, change: impl Fn(Controls) -> Controls, proof: Proof) -> Result<()> {
        let seen = Holder::load(&self.core, &self.holder.id).await?.controls;
        if seen.restored.is_some() && !change(seen).frozen {
            return Err(STILL_RESTORING);
        }
        let mut evidence = None;
        if change(seen).widens(&seen) {
            evidence = Some(self.prove(&Intent::SetControls(&change(seen)), proof).await?);
        }
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let (current, controls) = (
            lock.holder.controls,
            Controls { restored: lock.holder.controls.restored, ..change(lock.holder.controls) },
        );
        if current != seen && controls.widens(&current) {
            return Err(Error::Conflict(
                "These settings were changed elsewhere. Reload the page to see them.",
            ));
        }
        store_controls(&mut lock.tx, &self.holder.id, &controls).await?;
        lock.record(&Event::ControlsChanged { controls: &controls, evidence: evidence.as_ref() })?;
        lock.commit().await
    }
}
