//! The holder reviews a request, and approves or declines it.

use purser_domain::{
    B256, budget::Usage, ids::RequestId, intent::Intent, policy::Decision, request::Request, terms::Terms,
};

use super::Report;
use crate::{
    Error, HolderHandle, Result,
    agents::Agent,
    holders::Proof,
    ledger::{self, Candidate, Change, Outcome, requests},
};

#[derive(Clone, Debug)]
pub struct Review {
    pub report: Report,
    pub agent: Agent,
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
        let agent = self.agent(&request.ask.agent).await?;
        let mut question = None;
        if let Some(terms) =
            request.terms().filter(|_| request.expires_at().is_some_and(|expiry| expiry > self.now()))
        {
            let candidate = self.candidate(terms, false).await?;
            let decision =
                ledger::preview(&self.core, &self.holder, &request.ask, Some(&request), &[candidate])
                    .await?
                    .pop();
            let approval = request
                .approval(self.holder.currency, decision.as_ref().is_some_and(Decision::is_over_limit));
            if let Some((decision, approval)) = decision.zip(approval) {
                let usage = self.core.usage(agent.id.as_str()).await?.of(terms.transfer.realm);
                question = Some(Question { decision, usage, digest: Intent::Approve(&approval).digest()? });
            }
        }
        Ok(Review { report: Report::of(&self.core, request).await?, agent, question })
    }

    /// Approves what was shown under `digest`. Limits are checked again, so the result may still be a refusal.
    pub async fn approve(&self, id: &RequestId, digest: B256, proof: Proof) -> Result<Request> {
        let request = self.request(id).await?;
        let mut shown = [false, true]
            .into_iter()
            .filter_map(|over_limit| request.approval(self.holder.currency, over_limit))
            .peekable();
        shown.peek().ok_or(ledger::ALREADY_ANSWERED)?;
        let approval =
            shown.find(|approval| Intent::Approve(approval).digest().is_ok_and(|ours| ours == digest));
        let approval = approval.ok_or(ledger::CHANGED_SINCE)?;

        let evidence = self.prove(&Intent::Approve(&approval), proof).await?;
        let candidate = self.candidate(&approval.terms, true).await?;
        if let Err(reason) = &candidate.sight {
            // An endpoint's hiccup should not use up the request.
            return Err(Error::Unavailable(reason.message.clone()));
        }
        self.answer(id, Change::Approve { approval: approval.into(), evidence, candidate: candidate.into() })
            .await
    }

    pub async fn decline(&self, id: &RequestId) -> Result<Request> {
        self.answer(id, Change::Decline).await
    }

    async fn answer(&self, id: &RequestId, change: Change) -> Result<Request> {
        match self.core.change(&self.holder.id, id, change).await? {
            Outcome::Request(request) => Ok(*request),
            _ => Err(Error::internal("a holder's answer gave no request")),
        }
    }

    async fn candidate(&self, terms: &Terms, is_fresh: bool) -> Result<Candidate> {
        let transfer = &terms.transfer;
        let owner = &self.core.open_wallet(&self.holder.id, &transfer.wallet).await?.owner;
        let sight = self
            .core
            .monitors
            .sight(&self.core, owner, &transfer.network, &transfer.amount.symbol, is_fresh)
            .await?;
        Ok(Candidate { terms: terms.clone(), sight, signable: None })
    }
}
