//! A holder who has lost their passkeys gets a new one through a link that only the operator can print.

use purser_domain::{
    audit::{Event, SignInMethod},
    ids::HolderId,
};

use super::{
    Answer, Session,
    links::{DEAD, Link},
    passkeys, sessions,
};
use crate::{Caller, Operator, Result, Visitor, db::sql, ledger::Locked};

impl Operator {
    /// Nothing changes for the holder until the link is used.
    pub async fn recovery_link(&self, holder: &HolderId) -> Result<String> {
        let mut lock = Locked::take(&self.core, holder).await?;
        let url = Link::Recovery(holder.clone()).issue(&self.core, &mut lock.tx).await?;
        lock.record(&Event::RecoveryLinkIssued)?;
        lock.commit().await.map(|()| url)
    }
}

impl Visitor {
    /// The account that the link recovers, and its name.
    pub async fn check_recovery(&self, token: &str) -> Result<(HolderId, String)> {
        let Link::Recovery(holder) = Link::find(&self.core, token).await? else { return Err(DEAD) };
        sql!("SELECT id, name FROM holders WHERE id = $1", &holder).one(&self.core.db).await
    }

    /// The lost passkeys may be in someone else's hands, so they end here, with every other way to sign in.
    pub async fn recover(&self, token: &str, answer: Option<Answer>, caller: &Caller) -> Result<Session> {
        let (core, (holder, name)) = (&self.core, self.check_recovery(token).await?);
        let Some(Answer::Create { nonce, credential }) = answer else {
            return Err(core.prompt_registration(holder, &name, &[]).await?);
        };
        let (prompted, credential) = core.verify_registration(nonce, &credential).await?;
        if prompted != holder {
            return Err(DEAD);
        }
        let mut lock = Locked::take(core, &holder).await?;
        Link::spend(&mut lock.tx, token).await?;
        let lost = sql!("DELETE FROM passkeys WHERE holder_id = $1", &holder).execute(&mut lock.tx).await?;
        passkeys::note_host(core, &mut lock).await?;
        sql!("UPDATE holders SET subject = NULL WHERE id = $1", &holder).execute(&mut lock.tx).await?;
        lock.record(&Event::Recovered)?;
        // After a restore there is no passkey and no session, and the devices wait for the holder's word.
        if lost > 0 {
            sessions::end_all(&mut lock).await?;
        }
        passkeys::insert(&mut lock, &credential, caller).await?;
        sessions::start(core, lock, SignInMethod::Link, caller).await
    }
}
