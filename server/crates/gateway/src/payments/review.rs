//! All that the holder is shown of a request.

use purser_domain::{
    B256,
    ids::RequestId,
    intent::Intent,
    policy::{Decision, Room, Verdict},
    reason::{Code, Reason},
    request::{Request, Status},
    terms::Purpose,
};

use super::{
    Report,
    familiarity::{Imitation, PaidBefore, imitations, paid_before},
};
use crate::{
    HolderHandle, Result,
    agents::Agent,
    ledger::{self, requests},
    registry::{self, Verification},
};

#[derive(Clone, Debug)]
pub struct Review {
    pub report: Report,
    /// `None` for a withdrawal.
    pub agent: Option<Agent>,
    /// Present while the request waits.
    pub question: Option<Question>,
    /// For one that waits, or that was refused and could be allowed.
    pub imitations: Vec<Imitation>,
    /// How many other requests wait, outside its burst.
    pub others_waiting: usize,
}

/// What the holder is being asked, judged as things stand now.
#[derive(Clone, Debug)]
pub struct Question {
    pub decision: Decision,
    pub room: Room,
    /// How many other requests of its burst wait. A lease would cover them too.
    pub siblings: usize,
    /// Names exactly what is shown. An approval must quote it.
    pub digest: B256,
    pub paid_before: Option<PaidBefore>,
    /// For a seller that claims a registry entry: what the chain shows of it, or why it could not be read.
    pub registry: Option<Result<Verification, Reason>>,
    /// The requests that can be approved together, this one among them, each with its digest. Oldest first.
    pub burst: Vec<(Request, B256)>,
}

impl HolderHandle {
    pub async fn request(&self, id: &RequestId) -> Result<Request> {
        requests::get(&self.core.db, &self.holder.id, id).await
    }

    pub async fn imitations(&self, request: &Request) -> Result<Vec<Imitation>> {
        imitations(&self.core, &self.holder.id, request).await
    }

    pub async fn review(&self, id: &RequestId) -> Result<Review> {
        let (request, mut agent) = (self.request(id).await?, None);
        if let Some(id) = &request.ask.agent {
            agent = Some(self.agent(id).await?);
        }
        let mut others = requests::waiting(&self.core.db, &self.holder.id).await?;
        others.retain(|other| other.id() != id && other.expires_at() > Some(self.now()));
        let question = self.question(&request, &others).await?;
        let others_waiting =
            others.len() - question.as_ref().map_or(0, |question| question.burst.len().saturating_sub(1));
        let is_undecided = question.is_some() || request.status() == Status::Rejected;
        let imitations = if is_undecided { self.imitations(&request).await? } else { Vec::new() };
        Ok(Review {
            report: Report::of(&self.core, request).await?,
            agent,
            question,
            imitations,
            others_waiting,
        })
    }

    async fn question(&self, request: &Request, others: &[Request]) -> Result<Option<Question>> {
        let (core, holder) = (&self.core, &self.holder);
        let Some(terms) = request.terms().filter(|_| request.expires_at() > Some(self.now())) else {
            return Ok(None);
        };
        let siblings = others.iter().filter(|other| other.is_in_burst_with(request));
        let all: Vec<_> = [request].into_iter().chain(siblings).cloned().collect();
        let burst = &all;
        let preview = |is_fresh| async move {
            ledger::preview_burst(core, &holder.id, request, burst, &self.candidate(terms, is_fresh).await?)
                .await
        };
        let (mut decisions, mut room) = preview(false).await?;
        // The balance that this node last read may be from before a deposit.
        if matches!(decisions.first(), Some(Some(Decision { verdict: Verdict::Refuse, .. }))) {
            (decisions, room) = preview(true).await?;
        }
        let digest = |request: &Request, over_limit| {
            Intent::Approve(&request.approval(holder.currency, over_limit, None)?).digest().ok()
        };
        let Some(Some(decision)) = decisions.first().cloned() else { return Ok(None) };
        let Some(own_digest) = digest(request, decision.is_over_limit()) else { return Ok(None) };

        // Going over a limit, or on after the seller changed its terms, is decided one request at a time.
        let is_plain = |decision: &Decision| {
            decision.verdict != Verdict::Refuse
                && !decision.is_over_limit()
                && decision.reasons.iter().all(|reason| reason.code != Code::TermsChanged)
        };
        let plain = all
            .into_iter()
            .zip(&decisions)
            .filter(|(_, each)| is_plain(&decision) && each.as_ref().is_some_and(is_plain));
        let mut burst: Vec<_> =
            plain.filter_map(|(each, _)| digest(&each, false).map(|digest| (each, digest))).collect();
        burst.sort_by(|(a, _), (b, _)| a.id().cmp(b.id()));

        Ok(Some(Question {
            room,
            siblings: burst.len().saturating_sub(1),
            paid_before: paid_before(core, &holder.id, request).await?,
            registry: match &request.ask.purpose {
                Purpose::X402 { url, .. } if let Ok(url) = url.parse() => {
                    registry::check_sale(core, &terms.transfer, &url).await
                }
                _ => None,
            },
            digest: own_digest,
            decision,
            burst,
        }))
    }
}
