//! A holder's passkeys, and the proof that the holder is there.

use purser_domain::{
    audit::Event,
    intent::{Evidence, Intent},
    time::Timestamp,
};
use webauthn_rs_core::proto::Credential;

use super::Answer;
use crate::{
    Error, HolderHandle, Result,
    db::{Json, sql},
    ledger::Locked,
};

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
    pub created_at: Timestamp,
    /// Whether its provider copies it to the holder's other devices.
    pub is_synced: bool,
}

pub(super) async fn insert(lock: &mut Locked, credential: &Credential) -> Result<()> {
    let inserted = sql!(
        "INSERT INTO passkeys (id, holder_id, credential, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        credential.cred_id.clone(),
        &lock.holder.id,
        serde_json::to_string(credential)?,
        lock.now
    );
    if inserted.execute(&mut lock.tx).await? == 0 {
        return Err(Error::Conflict("That passkey is already in use."));
    }
    lock.record(&Event::PasskeyAdded { credential: &hex::encode(&credential.cred_id) })
}

impl HolderHandle {
    async fn credentials(&self) -> Result<Vec<(Json<Credential>, Timestamp)>> {
        sql!(
            "SELECT credential, created_at FROM passkeys WHERE holder_id = $1 ORDER BY created_at",
            &self.holder.id
        )
        .all(&self.core.db)
        .await
    }

    pub async fn passkeys(&self) -> Result<Vec<Passkey>> {
        let passkey = |(Json(credential), created_at): (Json<Credential>, _)| Passkey {
            created_at,
            is_synced: credential.backup_state,
        };
        Ok(self.credentials().await?.into_iter().map(passkey).collect())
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
                    })
                } else {
                    Err(NOT_YOURS)
                };
            }
            Proof::Passkey(Answer::Create { .. }) | Proof::Session => Evidence::Session,
            Proof::TestControl => Evidence::TestControl,
        };
        let credentials: Vec<_> =
            self.credentials().await?.into_iter().map(|(Json(credential), _)| credential).collect();
        if self.core.presence.accepts(&offered, !credentials.is_empty()) {
            return Ok(offered);
        }
        Err(self.core.prompt_assertion(intent, credentials).await?)
    }

    /// Takes two prompts: one for a passkey that the holder has, then one to make the new one.
    pub async fn add_passkey(&self, proof: Proof) -> Result<()> {
        let Proof::Passkey(Answer::Create { nonce, credential }) = proof else {
            self.prove(&Intent::AddPasskey, proof).await?;
            let existing: Vec<_> =
                self.credentials().await?.into_iter().map(|(Json(credential), _)| credential).collect();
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
        insert(&mut lock, &credential).await?;
        lock.commit().await
    }
}
