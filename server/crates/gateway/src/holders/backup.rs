//! Showing the recovery phrase, and confirming that it has been written down.

use purser_chains::Phrase;
use purser_domain::{
    audit::Event,
    intent::Intent,
    time::{MINUTE, Timestamp},
};

use super::{Proof, wallets::unseal_phrase};
use crate::{Error, HolderHandle, Result, db::sql, ledger::Locked};

/// Counted from one. Always the same three, so that guessing can never teach a session the rest.
pub const ASKED_WORDS: [usize; 3] = [4, 13, 21];

impl HolderHandle {
    /// At most once in five minutes.
    pub async fn show_phrase(&self, proof: Proof) -> Result<Phrase> {
        self.prove(&Intent::ShowPhrase, proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let claim = sql!(
            "UPDATE holders SET phrase_shown_at = $2 WHERE id = $1 AND (phrase_shown_at IS NULL OR phrase_shown_at <= $3) RETURNING sealed_phrase",
            &self.holder.id,
            lock.now,
            lock.now - MINUTE * 5
        );
        let sealed: Vec<u8> = claim
            .optional(&mut lock.tx)
            .await?
            .ok_or(Error::SlowDown("Your phrase was shown just now. Try again in five minutes."))?;
        lock.record(&Event::PhraseShown)?;
        lock.commit().await?;
        unseal_phrase(&self.core, &self.holder.id, &sealed)
    }

    pub async fn confirm_backup(&self, typed: &[String]) -> Result<()> {
        let sealed: Vec<u8> = sql!("SELECT sealed_phrase FROM holders WHERE id = $1", &self.holder.id)
            .one(&self.core.db)
            .await?;
        let phrase = unseal_phrase(&self.core, &self.holder.id, &sealed)?;
        let asked =
            phrase.expose().split(' ').zip(1..).filter(|(_, position)| ASKED_WORDS.contains(position));
        if !asked.map(|(word, _)| word).eq(typed.iter().map(|word| word.trim().to_lowercase())) {
            return Err(Error::invalid(
                "Those are not the right words. Check them against what you wrote down.",
            ));
        }
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        sql!("UPDATE holders SET backed_up_at = $2 WHERE id = $1", &self.holder.id, lock.now)
            .execute(&mut lock.tx)
            .await?;
        lock.record(&Event::BackupConfirmed)?;
        lock.commit().await
    }

    pub async fn is_backed_up(&self) -> Result<bool> {
        let at: Option<Timestamp> = sql!("SELECT backed_up_at FROM holders WHERE id = $1", &self.holder.id)
            .one(&self.core.db)
            .await?;
        Ok(at.is_some())
    }
}
