//! Signing in with an OpenID provider. It gives a session and no more: it can never add a passkey to an account.

mod provider;

use std::time::Duration;

use provider::Binding;
pub(crate) use provider::Provider;
pub use provider::ProviderSettings;
use purser_domain::{
    audit::{Event, SignInMethod},
    ids::HolderId,
    intent::Intent,
    sanitize,
    time::{MINUTE, Timestamp},
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Proof, Session, links::Link, sessions};
use crate::{
    Caller, Error, HolderHandle, Result, Visitor, db::sql, gateway::Core, ledger::Locked, secrets::hash_token,
};

const COOKIE: &str = "openid";
const LIFETIME: Duration = MINUTE.saturating_mul(10);
/// It travels in the cookie.
const MAX_NEXT_BYTES: usize = 512;
const NOT_BEGUN_HERE: Error =
    Error::Denied("This sign-in did not begin in this browser, or took over 10 minutes. Start again.");
const TAKEN: Error = Error::Conflict("That address already belongs to an account here.");

/// An account at the provider, with a verified address.
#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The issuer, a space, and its name for the account.
    subject: String,
    email: String,
}

#[derive(Serialize, Deserialize)]
enum Errand {
    SignIn {
        next: String,
    },
    /// The holder has shown a passkey for this.
    Link(HolderId),
}

/// Sealed into a cookie, so that only the browser that began can finish, and a stranger adds no row.
#[derive(Serialize, Deserialize)]
struct Flight {
    binding: Binding,
    errand: Errand,
    expires_at: Timestamp,
}

pub struct Departure {
    pub to: Url,
    pub set_cookie: String,
}

/// What the provider sends the browser back with.
#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
}

pub enum Arrival {
    SignedIn {
        session: Session,
        next: String,
    },
    /// The address is on the allowlist and has no account yet. This link makes one.
    Newcomer(String),
    Linked,
}

fn provider(core: &Core) -> Result<&Provider> {
    core.provider.as_ref().ok_or(Error::NotFound("sign-in provider"))
}

async fn depart(core: &Core, errand: Errand) -> Result<Departure> {
    let flight = Flight { binding: Binding::new(&*core.entropy), errand, expires_at: core.now() + LIFETIME };
    let sealed = core.vault.seal_text(COOKIE, &flight)?;
    Ok(Departure {
        to: provider(core)?.authorize_url(&flight.binding).await?,
        set_cookie: core.settings.public_url.set_cookie(COOKIE, &sealed, LIFETIME),
    })
}

/// From here on, the holder and their agents get in only while this address is on the allowlist.
pub(super) async fn link(lock: &mut Locked, identity: &Identity) -> Result<()> {
    let Identity { subject, email } = identity;
    let update = sql!(
        "UPDATE holders SET subject = $2, email = $3
         WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM holders WHERE id <> $1 AND (subject = $2 OR email = $3))",
        &lock.holder.id,
        subject.as_str(),
        email.as_str()
    );
    if update.execute(&mut lock.tx).await? == 0 {
        return Err(TAKEN);
    }
    lock.holder.email = Some(email.clone());
    lock.record(&Event::ProviderLinked { email })
}

impl Visitor {
    pub async fn begin_openid(&self, next: &str) -> Result<Departure> {
        let next = if next.len() <= MAX_NEXT_BYTES { next } else { "" };
        depart(&self.core, Errand::SignIn { next: next.to_owned() }).await
    }

    pub async fn finish_openid(&self, callback: Callback, caller: &Caller) -> Result<Arrival> {
        let core = &self.core;
        let unseal = |sealed: String| core.vault.unseal_text(COOKIE, &sealed);
        let flight = core.settings.public_url.read_cookie(COOKIE, &caller.headers).and_then(unseal);
        let is_ours = |flight: &Flight| {
            flight.expires_at > self.now()
                && callback.state.as_deref().map(hash_token) == Some(hash_token(&flight.binding.state))
        };
        let Flight { binding, errand, .. } = flight.filter(is_ours).ok_or(NOT_BEGUN_HERE)?;
        let code =
            callback.code.ok_or(Error::Denied("The sign-in was cancelled or refused at the provider."))?;
        let identity = provider(core)?.identity(&code, binding, self.now()).await?;
        if !core.settings.allowed_emails.contains(&identity.email) {
            return Err(Error::Invalid(format!(
                "{} is not on this server's list of addresses. Its operator can add it.",
                sanitize::line(&identity.email, 120)
            )));
        }
        match errand {
            Errand::SignIn { next } => self.admit(identity, next, caller).await,
            Errand::Link(holder) => {
                self.authenticate_holder(&caller.headers)
                    .await?
                    .filter(|signed_in| signed_in.holder.id == holder)
                    .ok_or(NOT_BEGUN_HERE)?;
                let mut lock = Locked::take(core, &holder).await?;
                link(&mut lock, &identity).await?;
                lock.commit().await.map(|()| Arrival::Linked)
            }
        }
    }

    /// An address can be given to someone else, so an account opens only to the subject that was linked.
    async fn admit(&self, identity: Identity, next: String, caller: &Caller) -> Result<Arrival> {
        let (core, subject) = (&self.core, identity.subject.as_str());
        let query = sql!(
            "SELECT id, subject FROM holders WHERE subject = $1 OR email = $2",
            subject,
            identity.email.as_str()
        );
        let known: Vec<(HolderId, Option<String>)> = query.all(&core.db).await?;
        match known.iter().find(|(_, linked)| linked.as_deref() == Some(subject)) {
            Some((holder, _)) => {
                let mut lock = Locked::take(core, holder).await?;
                if lock.holder.email.as_ref() != Some(&identity.email) {
                    link(&mut lock, &identity).await?;
                }
                Ok(Arrival::SignedIn {
                    session: sessions::start(core, lock, SignInMethod::Provider, caller).await?,
                    next,
                })
            }
            None if known.is_empty() => Link::Allowlisted(identity).commit(core).await.map(Arrival::Newcomer),
            None => Err(Error::Denied(
                "The account with that address does not sign in this way. Use its passkey, and link the provider in Settings.",
            )),
        }
    }
}

impl HolderHandle {
    pub async fn is_linked_to_provider(&self) -> Result<bool> {
        let subject: Option<String> =
            sql!("SELECT subject FROM holders WHERE id = $1", &self.holder.id).one(&self.core.db).await?;
        Ok(subject.is_some())
    }

    pub async fn link_provider(&self, proof: Proof) -> Result<Departure> {
        provider(&self.core)?;
        self.prove(&Intent::LinkProvider, proof).await?;
        depart(&self.core, Errand::Link(self.holder.id.clone())).await
    }

    /// The sessions that the provider began end too. The address stays, or a holder could slip the allowlist.
    pub async fn unlink_provider(&self) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        let method = serde_json::to_string(&SignInMethod::Provider)?;
        let begun = sql!(
            "DELETE FROM sessions WHERE holder_id = $1 AND method = $2 RETURNING id",
            &self.holder.id,
            method
        );
        sessions::end(&mut lock, begun).await?;
        if sql!("UPDATE holders SET subject = NULL WHERE id = $1 AND subject IS NOT NULL", &self.holder.id)
            .execute(&mut lock.tx)
            .await?
            > 0
        {
            lock.record(&Event::ProviderUnlinked)?;
        }
        lock.commit().await
    }
}
