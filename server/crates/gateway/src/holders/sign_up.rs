//! A new holder, from a one-time link.

use purser_chains::Phrase;
use purser_domain::{
    audit::{Event, Head},
    ids::HolderId,
    money::Currency,
    policy::Controls,
    sanitize,
    time::DAY,
};

use super::{Answer, Holder, Session, passkeys, sessions, wallets};
use crate::{
    Error, HolderHandle, Operator, Result, Visitor,
    db::{Tx, sql},
    gateway::Core,
    ledger::Locked,
    secrets::{Token, hash_token},
};

const LINK_IS_DEAD: Error = Error::Denied(
    "This link has been used or has expired. Purser prints a new one when it starts with no account.",
);

pub struct NewHolder<'a> {
    pub name: &'a str,
    pub currency: Currency,
}

impl NewHolder<'_> {
    fn checked_name(&self) -> Result<String> {
        Some(sanitize::line(self.name, 60))
            .filter(|name| !name.is_empty())
            .ok_or_else(|| Error::invalid("Enter a name for your account."))
    }

    /// Makes the holder, their phrase and their first wallet.
    async fn insert(&self, core: &Core, mut tx: Tx, id: &HolderId) -> Result<Locked> {
        let (phrase, head) = (Phrase::from_entropy(core.entropy.bytes()), Head::default());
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
    /// A link for the first holder, valid for a day, while there is none. It replaces any printed earlier.
    pub async fn first_run_link(&self) -> Result<Option<String>> {
        if self.newest_holder().await?.is_some() {
            return Ok(None);
        }
        let token = Token::new("pin", &*self.core.entropy);
        let mut tx = self.core.db.begin().await?;
        sql!("DELETE FROM invitations").execute(&mut tx).await?;
        sql!(
            "INSERT INTO invitations (token_hash, expires_at) VALUES ($1, $2)",
            token.hash(),
            self.now() + DAY
        )
        .execute(&mut tx)
        .await?;
        tx.commit().await?;
        Ok(Some(format!("{}/welcome/{}", self.settings().public_url, token.expose())))
    }

    /// A holder with no passkey, who can only be signed in by [`Operator::start_session`].
    pub async fn create_holder(&self, new: &NewHolder<'_>) -> Result<HolderHandle> {
        let id = HolderId::new(self.now(), self.core.entropy.bytes());
        new.insert(&self.core, self.core.db.begin().await?, &id).await?.commit().await?;
        Ok(Holder::load(&self.core, &id).await?.handle(&self.core))
    }
}

impl Visitor {
    pub async fn check_invitation(&self, token: &str) -> Result<()> {
        let query = sql!(
            "SELECT expires_at FROM invitations WHERE token_hash = $1 AND expires_at > $2",
            hash_token(token),
            self.now()
        );
        query.optional::<i64>(&self.core.db).await?.map(drop).ok_or(LINK_IS_DEAD)
    }

    /// The link is used up only when the account is made, so a cancelled prompt costs nothing.
    pub async fn sign_up(&self, token: &str, new: &NewHolder<'_>, answer: Option<Answer>) -> Result<Session> {
        let core = &self.core;
        self.check_invitation(token).await?;
        let Some(Answer::Create { nonce, credential }) = answer else {
            let id = HolderId::new(self.now(), core.entropy.bytes());
            return Err(core.prompt_registration(id, &new.checked_name()?, &[]).await?);
        };
        let (id, credential) = core.verify_registration(nonce, &credential).await?;
        let mut tx = core.db.begin().await?;
        if sql!("DELETE FROM invitations WHERE token_hash = $1", hash_token(token)).execute(&mut tx).await?
            == 0
        {
            return Err(LINK_IS_DEAD);
        }
        let mut lock = new.insert(core, tx, &id).await?;
        passkeys::insert(&mut lock, &credential).await?;
        sessions::start(core, lock).await
    }
}
