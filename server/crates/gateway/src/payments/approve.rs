//! The holder reviews a request, and approves or declines it.

use purser_domain::{
    B256,
    budget::Usage,
    ids::{LeaseId, RequestId},
    intent::Intent,
    policy::{Decision, LeaseTerms},
    request::Request,
    terms::Terms,
};

use super::Report;
use crate::{
    Error, HolderHandle, Result,
    agents::Agent,
    holders::Proof,
    ledger::{self, Approving, Candidate, Change, requests},
};

#[derive(Clone, Debug)]
pub struct Review {
    pub report: Report,
    /// `None` for a withdrawal.
    pub agent: Option<Agent>,
    /// Present while the request waits.
    pub question: Option<Question>,
}

/// What the holder is being asked, judged as things stand now.
#[derive(Clone, Debug)]
pub struct Question {
    pub decision: Decision,
    pub usage: Usage,
    /// Names exactly what is shown. An approval must quote it.
    pub digest: B256,
}

impl HolderHandle {
    pub async fn request(&self, id: &RequestId) -> Result<Request> {
        requests::get(&self.core.db, &self.holder.id, id).await
    }

    pub async fn review(&self, id: &RequestId) -> Result<Review> {
        let request = self.request(id).await?;
        let (mut agent, mut question) = (None, None);
        if let Some(id) = &request.ask.agent {
            agent = Some(self.agent(id).await?);
        }
        if let Some(terms) =
            request.terms().filter(|_| request.expires_at().is_some_and(|expiry| expiry > self.now()))
        {
            let candidate = self.candidate(terms, false).await?;
            let decision =
                ledger::preview(&self.core, &self.holder.id, &request.ask, Some(&request), &[candidate])
                    .await?
                    .pop();
            let approval = request.approval(
                self.holder.currency,
                decision.as_ref().is_some_and(Decision::is_over_limit),
                None,
            );
            if let Some((decision, approval)) = decision.zip(approval) {
                let scope =
                    request.ask.agent.as_ref().map_or(self.holder.id.as_str(), |agent| agent.as_str());
                let usage = self.core.usage(scope).await?.of(terms.transfer.realm);
                question = Some(Question { decision, usage, digest: Intent::Approve(&approval).digest()? });
            }
        }
        Ok(Review { report: Report::of(&self.core, request).await?, agent, question })
    }

    /// Approves what was shown under `digest`. Limits are checked again, so the result may still be a refusal.
    pub async fn approve(
        &self,
        id: &RequestId,
        digest: B256,
        lease: Option<LeaseTerms>,
        proof: Proof,
    ) -> Result<Request> {
        let request = self.request(id).await?;
        let mut shown = [false, true]
            .into_iter()
            .filter_map(|over_limit| request.approval(self.holder.currency, over_limit, None))
            .peekable();
        shown.peek().ok_or(ledger::ALREADY_ANSWERED)?;
        let approval =
            shown.find(|approval| Intent::Approve(approval).digest().is_ok_and(|ours| ours == digest));
        let mut approval = approval.ok_or(ledger::CHANGED_SINCE)?;
        lease
            .map_or(Ok(()), |lease| lease.check(&approval.purpose, &approval.terms))
            .map_err(Error::invalid)?;
        approval.lease = lease;

        let evidence = self.prove(&Intent::Approve(&approval), proof).await?;
        self.core.catch_up(&approval.terms.transfer.network).await;
        let candidate = self.candidate(&approval.terms, true).await?;
        // An endpoint's hiccup should not use up the request.
        if let Err(reason) = &candidate.sight {
            return Err(Error::Unavailable(reason.message.clone()));
        }
        if approval.agent.is_some() && candidate.terms.total().is_none() {
            return Err(Error::Unavailable(
                "There is no current price for this payment. Try again shortly.".into(),
            ));
        }
        self.core
            .change(
                &self.holder.id,
                id,
                Change::Approve(Box::new(Approving {
                    lease_id: LeaseId::new(self.now(), self.core.entropy.bytes()),
                    approval,
                    evidence,
                    candidate,
                })),
            )
            .await?
            .into_request()
    }

    pub async fn decline(&self, id: &RequestId) -> Result<Request> {
        self.core.change(&self.holder.id, id, Change::Decline).await?.into_request()
    }

    /// The same terms, at today's prices and balances.
    async fn candidate(&self, terms: &Terms, is_fresh: bool) -> Result<Candidate> {
        Candidate::read(&self.core, &self.holder, terms.transfer.clone(), terms.fee.clone(), is_fresh).await
    }
}
