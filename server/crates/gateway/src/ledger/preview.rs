//! What the policy would say now, with nothing locked or recorded.

use purser_domain::{
    ids::HolderId,
    policy::{Decision, Room, Verdict},
    reason::Reason,
    request::{Ask, Request},
};

use super::{
    Candidate,
    books::Books,
    loading::{Needs, terms_of},
    memory::Memory,
};
use crate::{Result, gateway::Core, holders::Holder};

/// The books as they stand, with nothing locked.
async fn glance<'a>(
    core: &'a Core,
    holder: &HolderId,
    ask: &Ask,
    candidates: &[Candidate],
) -> Result<Books<'a>> {
    let mut books = Books::new(core, Holder::load(core, holder).await?, core.now(), Memory::default());
    let mut needs = Needs::default();
    needs.judging(&ask.agent, &ask.purpose, terms_of(candidates));
    books.load_standing(&mut core.db.snapshot().await?, needs).await.map(|()| books)
}

/// What the policy would say to each candidate now.
pub(crate) async fn preview(
    core: &Core,
    holder: &HolderId,
    ask: &Ask,
    candidates: &[Candidate],
) -> Result<Vec<Decision>> {
    let books = glance(core, holder, ask, candidates).await?;
    candidates.iter().map(|candidate| books.judge(ask, candidate, None)).collect()
}

/// Every rule that `candidate` would break now, if it would be refused.
pub(crate) async fn refusals(
    core: &Core,
    holder: &HolderId,
    ask: &Ask,
    candidate: &Candidate,
) -> Result<Vec<Reason>> {
    let decision =
        glance(core, holder, ask, std::slice::from_ref(candidate)).await?.judge(ask, candidate, None)?;
    Ok(if decision.verdict == Verdict::Refuse { decision.reasons } else { Vec::new() })
}

/// What the policy would say to each request of one burst, taken alone, and the room that there is for them all.
pub(crate) async fn preview_burst(
    core: &Core,
    holder: &HolderId,
    first: &Request,
    burst: &[Request],
    read: &Candidate,
) -> Result<(Vec<Option<Decision>>, Room)> {
    let books = glance(core, holder, &first.ask, std::slice::from_ref(read)).await?;
    let judge = |request: &Request| {
        let candidate = request.terms().and_then(|terms| read.for_sibling(terms));
        candidate.map(|candidate| books.judge(&request.ask, &candidate, Some(request))).transpose()
    };
    Ok((burst.iter().map(judge).collect::<Result<_>>()?, books.situation(&first.ask, read, None)?.room()))
}

/// Why the request's agent no longer stands, if it does not.
pub(crate) async fn objections(core: &Core, holder: &HolderId, request: &Request) -> Result<Vec<Reason>> {
    glance(core, holder, &request.ask, &[]).await?.objections(request)
}
