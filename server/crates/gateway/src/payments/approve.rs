//! The holder approves or declines a request, or a burst of them.

use futures::future::join_all;
use purser_domain::{
    B256,
    ids::{LeaseId, RequestId},
    intent::{Approval, Evidence, Intent},
    policy::LeaseTerms,
    request::Request,
    sanitize,
    terms::Terms,
};

use crate::{
    Error, HolderHandle, Result,
    holders::Proof,
    ledger::{self, Approving, Candidate, Change},
};

const MAX_BURST: usize = 50;
const MAX_NOTE_CHARS: usize = 300;

impl HolderHandle {
    /// Approves what was shown under `digest`. Limits are checked again, so the result may still be a refusal.
    pub async fn approve(
        &self,
        id: &RequestId,
        digest: B256,
        lease: Option<LeaseTerms>,
        proof: Proof,
    ) -> Result<Request> {
        let approval = Approval { lease, ..self.shown(&self.request(id).await?, digest)? };
        lease
            .map_or(Ok(()), |lease| lease.check(&approval.purpose, &approval.terms))
            .map_err(Error::invalid)?;
        let evidence = self.prove(&Intent::Approve(&approval), proof).await?;
        let candidate = self.fresh_candidate(&approval).await?;
        self.submit_approval(approval, evidence, candidate).await
    }

    /// One proof covers them all. They are reserved in order, so those that no longer fit a limit are not paid.
    pub async fn approve_burst(&self, shown: &[(RequestId, B256)], proof: Proof) -> Result<()> {
        let Some((first, _)) = shown.first().filter(|_| shown.len() <= MAX_BURST) else {
            return Err(Error::invalid("From 1 to 50 requests can be approved together."));
        };
        let (first, mut approvals) = (self.request(first).await?, Vec::new());
        for (id, digest) in shown {
            let request = self.request(id).await?;
            if !request.is_in_burst_with(&first) {
                return Err(ledger::CHANGED_SINCE);
            }
            approvals.push(self.shown(&request, *digest).map_err(|_| ledger::CHANGED_SINCE)?);
        }
        let digests: Vec<_> = shown.iter().map(|(_, digest)| *digest).collect();
        let evidence = self.prove(&Intent::ApproveAll(&digests), proof).await?;
        let read = self.fresh_candidate(approvals.first().ok_or(ledger::CHANGED_SINCE)?).await?;
        let submit = |approval: Approval| {
            read.for_sibling(&approval.terms)
                .map(|candidate| self.submit_approval(approval, evidence.clone(), candidate))
        };
        for outcome in join_all(approvals.into_iter().filter_map(submit).collect::<Vec<_>>()).await {
            match outcome {
                // It has been answered since, or would now go over a limit and stays in the inbox.
                Ok(_) | Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The agent is given `note`, unless it is blank.
    pub async fn decline(&self, id: &RequestId, note: &str) -> Result<Request> {
        if note.trim().chars().count() > MAX_NOTE_CHARS {
            return Err(Error::invalid("A note can be at most 300 characters."));
        }
        self.core
            .change(&self.holder.id, id, Change::Decline(sanitize::name(note, MAX_NOTE_CHARS)))
            .await?
            .into_request()
    }

    /// Those that no longer wait are passed over.
    pub async fn decline_burst(&self, ids: &[RequestId], note: &str) -> Result<()> {
        let outcomes = join_all(ids.iter().take(MAX_BURST).map(|id| self.decline(id, note))).await;
        outcomes
            .into_iter()
            .filter(|outcome| !matches!(outcome, Err(Error::Conflict(_))))
            .try_for_each(|outcome| outcome.map(drop))
    }

    fn shown(&self, request: &Request, digest: B256) -> Result<Approval> {
        request.expires_at().ok_or(ledger::ALREADY_ANSWERED)?;
        let mut ways = [false, true]
            .into_iter()
            .filter_map(|over_limit| request.approval(self.holder.currency, over_limit, None));
        ways.find(|approval| Intent::Approve(approval).digest().is_ok_and(|ours| ours == digest))
            .ok_or(ledger::CHANGED_SINCE)
    }

    async fn fresh_candidate(&self, approval: &Approval) -> Result<Candidate> {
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
        Ok(candidate)
    }

    /// Queues it at once, so that several keep their order.
    fn submit_approval(
        &self,
        approval: Approval,
        evidence: Evidence,
        candidate: Candidate,
    ) -> impl Future<Output = Result<Request>> + use<> {
        let (id, lease_id) = (approval.request.clone(), LeaseId::new(self.now(), self.core.entropy.bytes()));
        let outcome = self.core.change(
            &self.holder.id,
            &id,
            Change::Approve(Box::new(Approving { lease_id, approval, evidence, candidate })),
        );
        async { outcome.await?.into_request() }
    }

    /// The same terms, at today's prices and balances.
    pub(super) async fn candidate(&self, terms: &Terms, is_fresh: bool) -> Result<Candidate> {
        Candidate::read_terms(&self.core, &self.holder, terms, is_fresh).await
    }
}
