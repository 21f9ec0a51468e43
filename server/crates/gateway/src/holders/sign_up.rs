//! A new holder, from a one-time link.

use purser_chains::Phrase;
use purser_domain::{
    audit::{Event, Head, SignInMethod},
    ids::HolderId,
    money::Currency,
    policy::Controls,
    sanitize,
};

use super::{
    Answer, Session,
    links::{DEAD, Link},
    openid, passkeys, sessions, wallets,
};
use crate::{
    Caller, Error, HolderHandle, Operator, Result, Visitor,
    db::{Tx, sql},
    gateway::Core,
    ledger::Locked,
};

pub struct NewHolder<'a> {
    pub name: &'a str,
    pub currency: Currency,
}

impl NewHolder<'_> {
    fn checked_name(&self) -> Result<String> {
        sanitize::name(self.name, 60).ok_or_else(|| Error::invalid("Enter a name for your account."))
    }

    /// Makes the holder, their phrase and their first wallet.
    pub(super) async fn insert(
        &self,
        core: &Core,
        mut tx: Tx,
        id: &HolderId,
        phrase: Option<Phrase>,
    ) -> Result<Locked> {
        let (phrase, head) =
            (phrase.unwrap_or_else(|| Phrase::from_entropy(core.entropy.bytes())), Head::default());
        sql!(
            "INSERT INTO holders (id, name, currency, sealed_phrase, audit_sequence, audit_hash, created_at, controls)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            id, self.checked_name()?, self.currency, wallets::seal_phrase(core, id, &phrase)?, head.sequence, head.hash, core.now(), serde_json::to_string(&Controls::default())?
        ).execute(&mut tx).await?;
        let mut lock = Locked::within(core, tx, id).await?;
        lock.record(&Event::HolderCreated)?;
        wallets::insert(core, &mut lock, "Main wallet").await?;
        Ok(lock)
    }
}

impl Operator {
    /// A holder with no passkey, who can only be signed in by [`Operator::start_session`].
    pub async fn create_holder(&self, new: &NewHolder<'_>) -> Result<HolderHandle> {
        let id = HolderId::new(self.now(), self.core.entropy.bytes());
        new.insert(&self.core, self.core.db.begin().await?, &id, None).await?.commit().await?;
        self.holder(&id).await
    }
}

impl Visitor {
    pub async fn check_invitation(&self, token: &str) -> Result<()> {
        self.invitation(token).await.map(drop)
    }

    async fn invitation(&self, token: &str) -> Result<Link> {
        Some(Link::find(&self.core, token).await?)
            .filter(|link| matches!(link, Link::FirstHolder | Link::Invitation | Link::Allowlisted(_)))
            .ok_or(DEAD)
    }

    /// The link is used up only when the account is made, so a cancelled prompt costs nothing.
    pub async fn sign_up(
        &self,
        token: &str,
        new: &NewHolder<'_>,
        answer: Option<Answer>,
        caller: &Caller,
    ) -> Result<Session> {
        let (core, link) = (&self.core, self.invitation(token).await?);
        let Some(Answer::Create { nonce, credential }) = answer else {
            let id = HolderId::new(self.now(), core.entropy.bytes());
            return Err(core.prompt_registration(id, &new.checked_name()?, &[]).await?);
        };
        let (id, credential) = core.verify_registration(nonce, &credential).await?;
        let mut tx = core.db.begin().await?;
        Link::spend(&mut tx, token).await?;
        // That link is in the server's log, and is only for while there is no account.
        Link::FirstHolder.withdraw(&mut tx).await?;
        let mut lock = new.insert(core, tx, &id, None).await?;
        if let Link::Allowlisted(identity) = &link {
            openid::link(&mut lock, identity).await?;
        }
        passkeys::note_host(core, &mut lock).await?;
        passkeys::insert(&mut lock, &credential, caller).await?;
        sessions::start(core, lock, SignInMethod::Passkey, caller).await
    }
}
