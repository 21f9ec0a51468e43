//! A holder's passkeys, and the proof that the holder is there.

use purser_domain::{
    audit::Event,
    intent::{Evidence, Intent},
    news::Topic,
    sha256,
    time::Timestamp,
};
use webauthn_rs_core::proto::Credential;

use super::{Answer, sessions};
use crate::{
    Caller, Error, HolderHandle, Result,
    db::{Json, sql},
    ledger::Locked,
    push::{self, News},
};

const LAST: Error = Error::Conflict("This is your only passkey. Add another before you remove it.");
const NOT_YOURS: Error = Error::Denied("That passkey belongs to another account.");

/// What a caller offers for a change that needs the holder's presence.
#[derive(Clone, Debug)]
pub enum Proof {
    /// Only the session. The usual reply is [`Error::PasskeyNeeded`].
    Session,
    Passkey(Answer),
    TestControl,
}

#[derive(Clone, Debug)]
pub struct Passkey {
    /// In hexadecimal.
    pub id: String,
    /// Where it was made.
    pub browser: String,
    pub created_at: Timestamp,
    /// Whether its provider copies it to the holder's other devices.
    pub is_synced: bool,
}

pub(super) async fn insert(lock: &mut Locked, credential: &Credential, caller: &Caller) -> Result<()> {
    let inserted = sql!(
        "INSERT INTO passkeys (id, holder_id, credential, browser, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        credential.cred_id.clone(),
        &lock.holder.id,
        serde_json::to_string(credential)?,
        caller.browser(),
        lock.now
    );
    if inserted.execute(&mut lock.tx).await? == 0 {
        return Err(Error::Conflict("That passkey is already in use."));
    }
    let body = format!("It was made in {}. If that was not you, remove it now.", caller.browser());
    let news = News::new(
        Topic::Access,
        hex::encode(sha256(&credential.cred_id)),
        "A passkey was added",
        body,
        "/settings/sign-in",
    );
    push::tell(lock, vec![news]).await?;
    lock.record(&Event::PasskeyAdded { credential: &hex::encode(&credential.cred_id) })
}

impl HolderHandle {
    async fn credentials(&self) -> Result<Vec<Credential>> {
        let rows = sql!("SELECT credential FROM passkeys WHERE holder_id = $1", &self.holder.id)
            .all(&self.core.db)
            .await?;
        Ok(rows.into_iter().map(|Json(credential)| credential).collect())
    }

    pub async fn passkeys(&self) -> Result<Vec<Passkey>> {
        let query = sql!(
            "SELECT credential, browser, created_at FROM passkeys WHERE holder_id = $1 ORDER BY created_at",
            &self.holder.id
        );
        let passkey = |(Json(credential), browser, created_at): (Json<Credential>, _, _)| Passkey {
            id: hex::encode(&credential.cred_id),
            browser,
            created_at,
            is_synced: credential.backup_state,
        };
        Ok(query.all(&self.core.db).await?.into_iter().map(passkey).collect())
    }

    /// Shows that this holder is there and means `intent`, or fails with the prompt that would.
    pub(crate) async fn prove(&self, intent: &Intent<'_>, proof: Proof) -> Result<Evidence> {
        let offered = match proof {
            Proof::Passkey(Answer::Get { nonce, credential }) => {
                let (signer, passkey) = self.core.verify_assertion(intent, nonce, &credential).await?;
                return if signer == self.holder.id {
                    Ok(Evidence::Passkey {
                        nonce,
                        assertion: credential,
                        credential: serde_json::to_value(passkey)?,
                        burst: if let Intent::ApproveAll(digests) = intent {
                            digests.to_vec()
                        } else {
                            Vec::new()
                        },
                    })
                } else {
                    Err(NOT_YOURS)
                };
            }
            Proof::Passkey(Answer::Create { .. }) | Proof::Session => Evidence::Session,
            Proof::TestControl => Evidence::TestControl,
        };
        let credentials = self.credentials().await?;
        if self.core.presence.accepts(&offered, !credentials.is_empty()) {
            return Ok(offered);
        }
        Err(self.core.prompt_assertion(intent, credentials).await?)
    }

    /// Takes two prompts: one for a passkey that the holder has, then one to make the new one.
    pub async fn add_passkey(&self, proof: Proof, caller: &Caller) -> Result<()> {
        let Proof::Passkey(Answer::Create { nonce, credential }) = proof else {
            self.prove(&Intent::AddPasskey, proof).await?;
            let existing = self.credentials().await?;
            return Err(self
                .core
                .prompt_registration(self.holder.id.clone(), &self.name().await?, &existing)
                .await?);
        };
        let (holder, credential) = self.core.verify_registration(nonce, &credential).await?;
        if holder != self.holder.id {
            return Err(NOT_YOURS);
        }
        let mut lock = Locked::take(&self.core, &holder).await?;
        insert(&mut lock, &credential, caller).await?;
        lock.commit().await
    }

    /// Its device may be in someone else's hands, so notifications and every session but the caller's end too.
    pub async fn remove_passkey(&self, id: &str, proof: Proof, caller: &Caller) -> Result<()> {
        let passkeys = self.passkeys().await?;
        let raw_id = hex::decode(id)
            .ok()
            .filter(|_| passkeys.iter().any(|passkey| passkey.id == id))
            .ok_or(Error::NotFound("passkey"))?;
        if passkeys.len() == 1 {
            return Err(LAST);
        }
        let evidence = self.prove(&Intent::RemovePasskey { credential: id }, proof).await?;
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let remove = sql!(
            "DELETE FROM passkeys WHERE holder_id = $1 AND id = $2 AND EXISTS (SELECT 1 FROM passkeys WHERE holder_id = $1 AND id <> $2)",
            &self.holder.id,
            raw_id
        );
        if remove.execute(&mut lock.tx).await? == 0 {
            return Err(LAST);
        }
        let current = sessions::presented(&self.core, &caller.headers).unwrap_or_default();
        sql!("DELETE FROM sessions WHERE holder_id = $1 AND token_hash <> $2", &self.holder.id, current)
            .execute(&mut lock.tx)
            .await?;
        push::remove_all_devices(&mut lock).await?;
        lock.record(&Event::PasskeyRemoved { credential: id, evidence: &evidence })?;
        lock.commit().await
    }
}

/// So that `purser doctor` can tell when the public URL has moved away from the passkeys.
pub(super) async fn note_host(core: &crate::gateway::Core, lock: &mut Locked) -> Result<()> {
    sql!("UPDATE instance SET passkey_host = $1", core.settings.public_url.host())
        .execute(&mut lock.tx)
        .await
        .map(drop)
}
