//! What only the operator can do with a holder's money: bring a phrase in, take one out, and remove an account.

use purser_chains::{Phrase, WalletKeys};
use purser_domain::{audit::Event, ids::HolderId, money::Units};

use super::{NewHolder, wallets::unseal_phrase};
use crate::{
    Error, Operator, Result,
    db::sql,
    ledger::{Locked, holdings},
};

/// Those that name others come before what they name.
const REMOVALS: &[&str] = &[
    "DELETE FROM request_keys WHERE request_id IN (SELECT id FROM requests WHERE holder_id = $1)",
    "DELETE FROM calls WHERE request_id IN (SELECT id FROM requests WHERE holder_id = $1)",
    "DELETE FROM responses WHERE request_id IN (SELECT id FROM requests WHERE holder_id = $1)",
    "DELETE FROM tokens WHERE agent_id IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM payment_tokens WHERE agent_id IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM policy_revisions WHERE agent_id IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM agent_uses WHERE agent_id IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM announcements WHERE asker IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM budget_marks WHERE scope IN (SELECT id FROM agents WHERE holder_id = $1 UNION SELECT id FROM passes WHERE holder_id = $1 UNION SELECT $1)",
    "DELETE FROM budgets WHERE scope IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM jobs WHERE owner IN (SELECT id FROM agents WHERE holder_id = $1)",
    "DELETE FROM jobs WHERE owner = $1",
    "DELETE FROM announcements WHERE asker = $1",
    "DELETE FROM budgets WHERE scope IN (SELECT id FROM passes WHERE holder_id = $1)",
    "DELETE FROM replays WHERE EXISTS (SELECT 1 FROM merchants m WHERE m.holder_id = $1 AND replays.id LIKE m.id || ':%')",
    "DELETE FROM replays WHERE object_id IN (SELECT s.id FROM sales s JOIN merchants m ON m.id = s.merchant_id WHERE m.holder_id = $1)",
    "DELETE FROM accounts WHERE holder_id = $1",
    "DELETE FROM claims WHERE holder_id = $1",
    "DELETE FROM budgets WHERE scope = $1",
    "DELETE FROM merchant_keys WHERE merchant_id IN (SELECT id FROM merchants WHERE holder_id = $1)",
    "DELETE FROM terminals WHERE merchant_id IN (SELECT id FROM merchants WHERE holder_id = $1)",
    "DELETE FROM events WHERE merchant_id IN (SELECT id FROM merchants WHERE holder_id = $1)",
    "DELETE FROM sales WHERE merchant_id IN (SELECT id FROM merchants WHERE holder_id = $1)",
    "DELETE FROM connections WHERE holder_id = $1",
    "DELETE FROM agents WHERE holder_id = $1",
    "DELETE FROM passes WHERE holder_id = $1",
    "DELETE FROM merchants WHERE holder_id = $1",
    "DELETE FROM wallets WHERE holder_id = $1",
    "DELETE FROM passkeys WHERE holder_id = $1",
    "DELETE FROM sessions WHERE holder_id = $1",
    "DELETE FROM devices WHERE holder_id = $1",
    "DELETE FROM news WHERE holder_id = $1",
    "DELETE FROM requests WHERE holder_id = $1",
    "DELETE FROM refusals WHERE holder_id = $1",
    "DELETE FROM holdings WHERE holder_id = $1",
    "DELETE FROM acquaintances WHERE holder_id = $1",
    "DELETE FROM outlays WHERE holder_id = $1",
    "DELETE FROM bars WHERE holder_id = $1",
    "DELETE FROM leases WHERE holder_id = $1",
    "DELETE FROM lease_grants WHERE holder_id = $1",
    "DELETE FROM watches WHERE holder_id = $1",
    "DELETE FROM transactions WHERE holder_id = $1",
    "DELETE FROM expiring WHERE holder_id = $1",
    "DELETE FROM audit WHERE holder_id = $1",
    "DELETE FROM holders WHERE id = $1",
];

impl Operator {
    /// The account has no passkey until its recovery link is used.
    pub async fn import_holder(&self, new: &NewHolder<'_>, typed: &str) -> Result<HolderId> {
        let phrase = Phrase::read(typed)
            .ok_or_else(|| Error::invalid("That is not a phrase of 24 words with a right checksum."))?;
        let (id, mut tx) =
            (HolderId::new(self.now(), self.core.entropy.bytes()), self.core.db.begin().await?);
        if sql!(
            "SELECT COUNT(*) FROM wallets WHERE evm_address = $1",
            WalletKeys::derive(&phrase, 0)?.evm_address()
        )
        .one(&mut tx)
        .await?
        {
            return Err(Error::Conflict("An account here already has that phrase."));
        }
        super::Link::FirstHolder.withdraw(&mut tx).await?;
        let mut lock = new.insert(&self.core, tx, &id, Some(phrase)).await?;
        sql!("UPDATE holders SET backed_up_at = $2 WHERE id = $1", &id, lock.now)
            .execute(&mut lock.tx)
            .await?;
        lock.commit().await.map(|()| id)
    }

    pub async fn export_phrase(&self, holder: &HolderId) -> Result<Phrase> {
        let mut lock = Locked::take(&self.core, holder).await?;
        let sealed: Vec<u8> =
            sql!("SELECT sealed_phrase FROM holders WHERE id = $1", holder).one(&mut lock.tx).await?;
        lock.record(&Event::PhraseExported)?;
        lock.commit().await?;
        unseal_phrase(&self.core, holder, &sealed)
    }

    /// Deletes the account, its phrase and all its records.
    pub async fn remove_holder(&self, id: &HolderId) -> Result<()> {
        let holder = self.holder(id).await?;
        if !holder.is_backed_up().await? {
            let balances = holder.balances().await?;
            if !balances.unread.is_empty()
                || balances.read.iter().any(|balance| balance.amount.units > Units::ZERO)
            {
                return Err(Error::Conflict(
                    "Its wallets hold money, or could not be read, and its holder has not confirmed a backup of the phrase.",
                ));
            }
        }
        let mut lock = Locked::take(&self.core, id).await?;
        let is_paying =
            holdings::load(&mut lock.tx, id).await?.values().any(|holding| holding.reserved > Units::ZERO);
        let following = sql!(
            "SELECT COUNT(*) FROM jobs WHERE owner = $1 AND lane = 'payments' AND id LIKE '%:escrow'",
            id
        );
        if is_paying || lock.holder.controls.restored.is_some() || following.one(&mut lock.tx).await? {
            return Err(Error::Conflict(
                "It has payments, bridges, escrows or a restore under way. Freeze it, and try again once they are over.",
            ));
        }
        for &removal in REMOVALS {
            sql!(removal, id).execute(&mut lock.tx).await?;
        }
        lock.commit().await
    }
}
