//! Leave to sign, which only a commit gives.

use purser_chains::evm;
use purser_domain::{ids::HolderId, request::Request, x402::SignedAuthorization};

use crate::{Error, Result, gateway::Core};

/// Shows that a request's attempt is on disk. No authorization is signed, and no payment goes to a seller, without one.
pub(crate) struct Permit(pub(super) Box<Request>);

impl Permit {
    /// For a request read from the database, if it has a signature that the seller has yet to answer.
    pub fn resume(stored: Request) -> Result<Self, Box<Request>> {
        let is_due = stored
            .steps()
            .last()
            .is_some_and(|step| step.authorization().is_some() || step.expiring().is_some())
            && !stored.is_answered();
        if is_due { Ok(Self(Box::new(stored))) } else { Err(Box::new(stored)) }
    }

    /// It reaches the caller only once this batch has committed.
    pub(super) fn for_committed(request: Request) -> Self {
        Self(Box::new(request))
    }

    pub fn request(&self) -> &Request {
        &self.0
    }

    /// The same permit always gives the same signature.
    pub async fn sign(&self, core: &Core, holder: &HolderId) -> Result<SignedAuthorization> {
        let signed_step =
            self.0.steps().last().and_then(|step| Some((&step.transfer, step.authorization()?)));
        let (transfer, attempt) =
            signed_step.ok_or_else(|| Error::internal("a permit has no authorization"))?;
        let network = core.settings.networks.get(&transfer.network).ok_or(Error::NotFound("network"))?;
        let wallet = core.open_wallet(holder, &transfer.wallet).await?;
        Ok(evm::authorization::sign(&wallet.keys, network, transfer, attempt.nonce, attempt.valid_before)?)
    }
}
