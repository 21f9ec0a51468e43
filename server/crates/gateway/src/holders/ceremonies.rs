//! WebAuthn ceremonies. Each has a single-use nonce, kept as a row so that any node can finish it.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use purser_domain::{B256, ids::HolderId, intent::Intent, time::MINUTE};
use serde::{Deserialize, Serialize};
use webauthn_rs_core::{
    WebauthnCore,
    proto::{
        AuthenticationState, Credential, PublicKeyCredential, RegisterPublicKeyCredential, RegistrationState,
        RequestChallengeResponse, UserVerificationPolicy,
    },
};

use crate::{
    Error, PublicUrl, Result,
    db::{Json, sql},
    gateway::Core,
};

const LIFETIME: Duration = MINUTE.saturating_mul(5);
const NOT_ACCEPTED: Error = Error::Denied("That passkey answer was not accepted. Try again.");

/// What the browser should pass to `navigator.credentials`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Prompt {
    Get { nonce: B256, options: serde_json::Value },
    Create { nonce: B256, options: serde_json::Value },
}

/// What the browser got back.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Get { nonce: B256, credential: serde_json::Value },
    Create { nonce: B256, credential: serde_json::Value },
}

pub(crate) struct RelyingParty(WebauthnCore);

impl RelyingParty {
    /// The core is used because the wrapper around it cannot take our challenge or require a discoverable key.
    pub fn new(url: &PublicUrl) -> Self {
        Self(WebauthnCore::new_unsafe_experts_only(
            "Purser",
            url.host(),
            vec![url.url().clone()],
            LIFETIME,
            Some(false),
            Some(false),
        ))
    }

    /// Checks an assertion from a receipt, against the public key recorded with it.
    pub fn verify_recorded(
        &self,
        challenge: B256,
        assertion: &serde_json::Value,
        credential: &serde_json::Value,
    ) -> Option<()> {
        let credential = Credential { counter: 0, ..Credential::deserialize(credential).ok()? };
        let (_, state) = self.assertion(vec![credential], challenge).ok()?;
        self.0
            .authenticate_credential(&PublicKeyCredential::deserialize(assertion).ok()?, &state)
            .ok()
            .map(drop)
    }

    /// The library draws a challenge of its own, which is replaced here in both the options and the state.
    fn assertion(
        &self,
        credentials: Vec<Credential>,
        challenge: B256,
    ) -> Result<(RequestChallengeResponse, AuthenticationState)> {
        let builder =
            self.0.new_challenge_authenticate_builder(credentials, Some(UserVerificationPolicy::Required));
        let builder = builder.map_err(Error::internal)?.allow_backup_eligible_upgrade(true);
        let (mut options, state) =
            self.0.generate_challenge_authenticate(builder).map_err(Error::internal)?;
        options.public_key.challenge = challenge.to_vec();
        let mut state = serde_json::to_value(state)?;
        *state.get_mut("challenge").ok_or_else(|| Error::internal("no challenge to replace"))? =
            BASE64_URL_SAFE_NO_PAD.encode(challenge).into();
        Ok((options, serde_json::from_value(state)?))
    }
}

#[derive(Serialize, Deserialize)]
struct Registration {
    holder: HolderId,
    state: RegistrationState,
}

impl Core {
    async fn new_nonce(&self, registration: Option<String>) -> Result<B256> {
        let nonce = B256::new(self.entropy.bytes());
        let insert = sql!(
            "INSERT INTO challenges (nonce, registration, expires_at) VALUES ($1, $2, $3)",
            nonce,
            registration,
            self.now() + LIFETIME
        );
        self.db.write(insert).await.map(|_| nonce)
    }

    /// Uses the nonce up whether or not the answer then verifies.
    async fn spend_nonce(&self, nonce: B256) -> Result<Option<Registration>> {
        let mut tx = self.db.begin().await?;
        let delete = sql!(
            "DELETE FROM challenges WHERE nonce = $1 AND expires_at > $2 RETURNING registration",
            nonce,
            self.now()
        );
        let spent: Option<Option<Json<Registration>>> = delete.optional(&mut tx).await?;
        tx.commit().await?;
        Ok(spent.ok_or(NOT_ACCEPTED)?.map(|Json(registration)| registration))
    }

    /// With no `credentials`, the browser offers whichever passkeys it has for this site.
    pub(super) async fn prompt_assertion(
        &self,
        intent: &Intent<'_>,
        credentials: Vec<Credential>,
    ) -> Result<Error> {
        let nonce = self.new_nonce(None).await?;
        let (options, _) = self.relying_party.assertion(credentials, intent.challenge(nonce)?)?;
        Ok(Error::PasskeyNeeded(Box::new(Prompt::Get { nonce, options: serde_json::to_value(options)? })))
    }

    /// The challenge is worked out again from `intent`, so an assertion made for anything else fails.
    /// Returns the passkey, and whose it is.
    pub(super) async fn verify_assertion(
        &self,
        intent: &Intent<'_>,
        nonce: B256,
        assertion: &serde_json::Value,
    ) -> Result<(HolderId, Credential)> {
        self.spend_nonce(nonce).await?;
        let assertion = PublicKeyCredential::deserialize(assertion).map_err(|_| NOT_ACCEPTED)?;
        let stored =
            sql!("SELECT holder_id, credential FROM passkeys WHERE id = $1", assertion.raw_id.clone());
        let (holder, Json(mut credential)): (HolderId, Json<Credential>) =
            stored.optional(&self.db).await?.ok_or(Error::Denied("That passkey is not known here."))?;

        let (_, state) = self.relying_party.assertion(vec![credential.clone()], intent.challenge(nonce)?)?;
        let result =
            self.relying_party.0.authenticate_credential(&assertion, &state).map_err(|_| NOT_ACCEPTED)?;
        if result.needs_update() {
            credential.counter = result.counter();
            credential.backup_state = result.backup_state();
            credential.backup_eligible |= result.backup_eligible();
            self.db
                .write(sql!(
                    "UPDATE passkeys SET credential = $2 WHERE id = $1",
                    assertion.raw_id,
                    serde_json::to_string(&credential)?
                ))
                .await?;
        }
        Ok((holder, credential))
    }

    /// The caller has shown that `holder` may be given a passkey.
    pub(super) async fn prompt_registration(
        &self,
        holder: HolderId,
        name: &str,
        existing: &[Credential],
    ) -> Result<Error> {
        let webauthn = &self.relying_party.0;
        let builder = webauthn
            .new_challenge_register_builder(holder.as_str().as_bytes(), name, name)
            .map_err(Error::internal)?
            .require_resident_key(true)
            .user_verification_policy(UserVerificationPolicy::Required)
            .exclude_credentials(Some(
                existing.iter().map(|credential| credential.cred_id.clone()).collect(),
            ));
        let (options, state) = webauthn.generate_challenge_register(builder).map_err(Error::internal)?;
        let nonce = self.new_nonce(Some(serde_json::to_string(&Registration { holder, state })?)).await?;
        Ok(Error::PasskeyNeeded(Box::new(Prompt::Create { nonce, options: serde_json::to_value(options)? })))
    }

    /// Returns the new passkey, and the holder whom it was prompted for.
    pub(super) async fn verify_registration(
        &self,
        nonce: B256,
        attestation: &serde_json::Value,
    ) -> Result<(HolderId, Credential)> {
        let Registration { holder, state } = self.spend_nonce(nonce).await?.ok_or(NOT_ACCEPTED)?;
        let attestation = RegisterPublicKeyCredential::deserialize(attestation).map_err(|_| NOT_ACCEPTED)?;
        Ok((
            holder,
            self.relying_party.0.register_credential(&attestation, &state, None).map_err(|_| NOT_ACCEPTED)?,
        ))
    }
}
