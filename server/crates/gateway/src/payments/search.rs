//! The holder's search through their requests.

use purser_domain::{
    ids::{AgentId, RequestId},
    money::Currency,
    reason::Code,
    request::{Delivery, Request, Status},
    time::Timestamp,
};

use super::{
    Listed, Page,
    history::{listed, start},
};
use crate::{HolderHandle, Result, db::sql};

/// One call reads no more than this, so that a search which finds nothing still answers quickly.
const MOST_READ: usize = 2000;
const READ_AT_A_TIME: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Paid,
    Open,
    Undelivered,
    Refused,
    Unpaid,
}

impl Outcome {
    fn includes(self, request: &Request) -> bool {
        let status = request.status();
        match self {
            Self::Paid => status == Status::Settled,
            Self::Open => matches!(
                status,
                Status::PendingApproval | Status::Approved | Status::Submitted | Status::Stuck
            ),
            Self::Undelivered => {
                status == Status::Partial
                    || (status == Status::Settled && request.delivery() == Delivery::NotDelivered)
            }
            Self::Refused => status == Status::Rejected && !request.is_because(Code::Declined),
            Self::Unpaid => ![Self::Paid, Self::Open, Self::Undelivered, Self::Refused]
                .iter()
                .any(|other| other.includes(request)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Every word must be somewhere in the request, in any letter case.
    pub words: String,
    pub agent: Option<AgentId>,
    pub outcome: Option<Outcome>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

fn text_of(Listed { request, agent_name }: &Listed, currency: Currency) -> String {
    let (ask, transfer) = (&request.ask, request.payment().map(|(transfer, _)| transfer));
    let url = ask.purpose.url();
    let merchant = ask.purpose.sale().map(|sale| sale.merchant_name.as_str());
    let figures = transfer
        .map(|transfer| format!("{} {} {}", request.price(currency), transfer.amount, transfer.payee));
    let parts = [
        Some(ask.id.as_str()),
        url,
        merchant,
        agent_name.as_deref(),
        ask.reason.as_deref(),
        ask.description.as_deref(),
        request.transaction(),
        figures.as_deref(),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Filter {
    fn admits(&self, listed: &Listed, currency: Currency) -> bool {
        let has_words = || {
            let (text, words) = (text_of(listed, currency), self.words.to_lowercase());
            words.split_whitespace().all(|word| text.contains(word) || text.contains(&word.replace(',', ".")))
        };
        self.outcome.is_none_or(|outcome| outcome.includes(&listed.request))
            && (self.words.trim().is_empty() || has_words())
    }
}

impl HolderHandle {
    /// Newest first. A short page, even an empty one, may still have a next.
    pub async fn search(&self, filter: &Filter, limit: usize, cursor: Option<&str>) -> Result<Page<Listed>> {
        // An id begins with its time.
        let (from, mut items) = (RequestId::first_at(filter.from.unwrap_or_default()), Vec::new());
        let mut before = start(cursor)?.min(RequestId::first_at(filter.until.unwrap_or(Timestamp::NEVER)));
        let mut count = limit + 1;
        for _ in 0..=MOST_READ / READ_AT_A_TIME {
            let query = match &filter.agent {
                Some(agent) => sql!(
                    "SELECT r.document, a.name FROM agents a JOIN requests r ON r.agent_id = a.id
                     WHERE a.holder_id = $1 AND a.id = $5 AND r.id >= $2 AND r.id < $3 ORDER BY r.id DESC LIMIT $4",
                    &self.holder.id, &from, &before, count as u64, agent
                ),
                None => sql!(
                    "SELECT r.document, a.name FROM requests r LEFT JOIN agents a ON a.id = r.agent_id
                     WHERE r.holder_id = $1 AND r.id >= $2 AND r.id < $3 ORDER BY r.id DESC LIMIT $4",
                    &self.holder.id, &from, &before, count as u64
                ),
            };
            let read = listed(&self.core, query).await?;
            let is_last = read.len() < count;
            for each in read {
                let (id, is_wanted) = (each.request.id().clone(), filter.admits(&each, self.holder.currency));
                if is_wanted && items.len() == limit {
                    return Ok(Page { items, next: Some(before) });
                }
                items.extend(is_wanted.then_some(each));
                before = id;
            }
            if is_last {
                return Ok(Page { items, next: None });
            }
            count = READ_AT_A_TIME;
        }
        Ok(Page { items, next: Some(before) })
    }
}
