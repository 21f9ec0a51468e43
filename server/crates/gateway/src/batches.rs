//! Calls of one kind that arrive while the database is busy with others go together in its next turn.
//!
//! A batch starts only after all its calls have been made, so none is ever answered from an older state.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    hash::Hash,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Error, Result, gateway::Core};

const MAX_BATCH: usize = 128;
const MOST_YIELDS: usize = 4;

pub(crate) trait Batched: Send + Sized + 'static {
    /// Calls are batched only with others of their group.
    type Group: Clone + Eq + Hash + Send + Sync;
    type Answer: Send;

    fn queues(core: &Core) -> &Queues<Self>;

    /// Answers each call, in their order.
    fn run(
        core: &Arc<Core>,
        group: &Self::Group,
        calls: Vec<Self>,
    ) -> impl Future<Output = Result<Vec<Result<Self::Answer>>>> + Send;
}

type Envelope<B> = (B, oneshot::Sender<Result<<B as Batched>::Answer>>);

/// A group has an entry exactly while a task is draining it.
pub(crate) struct Queues<B: Batched>(Mutex<HashMap<B::Group, VecDeque<Envelope<B>>>>);

impl<B: Batched> Default for Queues<B> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<B: Batched> Queues<B> {
    /// Returns whether the caller must start the task that drains this group.
    fn push(&self, group: &B::Group, envelope: Envelope<B>) -> bool {
        let mut queues = self.0.lock();
        let entry = queues.entry(group.clone());
        let was_idle = matches!(entry, Entry::Vacant(_));
        entry.or_default().push_back(envelope);
        was_idle
    }

    /// Lets tasks that are ready add their calls first. With none ready, it does not wait.
    async fn gather(&self, group: &B::Group) -> Option<Vec<Envelope<B>>> {
        let mut seen = 0;
        for _ in 0..MOST_YIELDS {
            let queued = self.0.lock().get(group).map_or(0, VecDeque::len);
            if queued == std::mem::replace(&mut seen, queued) {
                break;
            }
            tokio::task::yield_now().await;
        }
        self.next_batch(group)
    }

    fn next_batch(&self, group: &B::Group) -> Option<Vec<Envelope<B>>> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(group)?;
        if queue.is_empty() {
            queues.remove(group);
            return None;
        }
        Some(queue.drain(..queue.len().min(MAX_BATCH)).collect())
    }
}

impl Core {
    /// Queues the call at once, and resolves when its batch is done.
    pub(crate) fn batched<B: Batched>(
        self: &Arc<Self>,
        group: &B::Group,
        call: B,
    ) -> impl Future<Output = Result<B::Answer>> + use<B> {
        let (reply, answer) = oneshot::channel();
        if B::queues(self).push(group, (call, reply)) {
            self.tasks.spawn(drain::<B>(self.clone(), group.clone()));
        }
        async { answer.await.map_err(Error::internal)? }
    }
}

async fn drain<B: Batched>(core: Arc<Core>, group: B::Group) {
    while let Some(batch) = B::queues(&core).gather(&group).await {
        let (calls, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        // A caller that has gone away is not told; its call stands all the same.
        match B::run(&core, &group, calls).await {
            Ok(answers) => {
                replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(answer)))
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
    }
}
