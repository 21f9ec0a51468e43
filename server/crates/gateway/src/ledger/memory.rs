//! What a holder's last batch knew, for the next to start from.
//!
//! It is used only if the holder's row, read under its lock, still has the revision that the batch left.
//! Every change to these things is made under that lock, on any node, and gives the row a new revision.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;
use purser_domain::{
    budget::{Budget, Holding},
    ids::{AgentId, HolderId, RequestId},
    request::Request,
};

use super::{Locked, books::Books, budgets::BudgetKey, holdings::HoldingKey};
use crate::agents::Agent;

const MOST_HOLDERS: usize = 64;
const MOST_ENTRIES: usize = 2048;

#[derive(Default)]
pub(super) struct Memory {
    pub agents: BTreeMap<AgentId, Agent>,
    pub budgets: BTreeMap<BudgetKey, Budget>,
    pub holdings: Option<BTreeMap<HoldingKey, Holding>>,
    pub waiting: Option<BTreeMap<Option<AgentId>, u32>>,
    pub known: BTreeSet<String>,
    /// Those whose seller has yet to answer.
    pub requests: BTreeMap<RequestId, Request>,
}

/// A revision, and the minute, since a budget's windows move with that.
type AsOf = (i64, i64);

#[derive(Default)]
pub(crate) struct Memories(Mutex<HashMap<HolderId, (AsOf, Memory)>>);

impl Memories {
    pub(super) fn take(&self, lock: &Locked) -> Memory {
        let ([revision, _], kept) = (lock.revisions, self.0.lock().remove(&lock.holder.id));
        kept.filter(|(as_of, _)| *as_of == (revision, lock.now.minutes()))
            .map(|(_, memory)| memory)
            .unwrap_or_default()
    }

    /// Call it only once the books have been committed.
    pub(super) fn keep(&self, revision: i64, books: Books<'_>) {
        let Books {
            holder,
            now,
            agents,
            budgets,
            holdings,
            waiting,
            known,
            requests,
            mut unanswered,
            has_holdings,
            has_waiting,
            ..
        } = books;
        for (id, request) in requests {
            if request.is_answered() || request.is_unsigned() {
                unanswered.remove(&id)
            } else {
                unanswered.insert(id, request)
            };
        }
        if agents.len() + known.len() + unanswered.len() > MOST_ENTRIES {
            return;
        }
        let memory = Memory {
            agents,
            budgets,
            holdings: has_holdings.then_some(holdings),
            waiting: has_waiting.then_some(waiting),
            known,
            requests: unanswered,
        };
        let mut memories = self.0.lock();
        if memories.len() >= MOST_HOLDERS {
            memories.clear();
        }
        memories.insert(holder.id, ((revision, now.minutes()), memory));
    }
}
