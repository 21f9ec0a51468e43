//! Gathers each holder's commands into batches.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;
use purser_domain::ids::{HolderId, RequestId};
use tokio::sync::oneshot;

use super::{Change, Command, Locked, Outcome, books::Books};
use crate::{Error, Result, gateway::Core};

const MAX_BATCH: usize = 128;

type Envelope = (Command, oneshot::Sender<Result<Outcome>>);

/// A holder has an entry exactly while a task is draining it.
#[derive(Default)]
pub(crate) struct Queues(Mutex<HashMap<HolderId, VecDeque<Envelope>>>);

impl Queues {
    /// Returns whether the caller must start the task that drains this holder.
    fn push(&self, holder: &HolderId, envelope: Envelope) -> bool {
        let mut queues = self.0.lock();
        let entry = queues.entry(holder.clone());
        let was_idle = matches!(entry, Entry::Vacant(_));
        entry.or_default().push_back(envelope);
        was_idle
    }

    fn next_batch(&self, holder: &HolderId) -> Option<Vec<Envelope>> {
        let mut queues = self.0.lock();
        let queue = queues.get_mut(holder)?;
        if queue.is_empty() {
            queues.remove(holder);
            return None;
        }
        Some(queue.drain(..queue.len().min(MAX_BATCH)).collect())
    }
}

impl Core {
    /// Queues the command at once, and resolves when its batch has committed.
    pub(crate) fn submit(
        self: &Arc<Self>,
        holder: &HolderId,
        command: Command,
    ) -> impl Future<Output = Result<Outcome>> + use<> {
        let (reply, outcome) = oneshot::channel();
        if self.queues.push(holder, (command, reply)) {
            self.tasks.spawn(drain(self.clone(), holder.clone()));
        }
        async { outcome.await.map_err(Error::internal)? }
    }

    pub(crate) fn change(
        self: &Arc<Self>,
        holder: &HolderId,
        request: &RequestId,
        change: Change,
    ) -> impl Future<Output = Result<Outcome>> + use<> {
        self.submit(holder, Command::Change(request.clone(), Box::new(change)))
    }
}

async fn drain(core: Arc<Core>, holder: HolderId) {
    while let Some(batch) = core.queues.next_batch(&holder) {
        let (commands, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        // A caller that has gone away is not told; its command stands all the same.
        match apply(&core, &holder, commands).await {
            Ok(outcomes) => {
                replies.into_iter().zip(outcomes).for_each(|(reply, outcome)| drop(reply.send(outcome)))
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
    }
}

async fn apply(core: &Core, holder: &HolderId, commands: Vec<Command>) -> Result<Vec<Result<Outcome>>> {
    let mut lock = Locked::take(core, holder).await?;
    let mut books = Books::for_commands(core, &mut lock, &commands).await?;
    let mut outcomes = Vec::with_capacity(commands.len());
    for command in commands {
        match books.apply(command) {
            // The books may be half changed, so none of the batch can be kept.
            Err(error @ Error::Internal(_)) => return Err(error),
            outcome => outcomes.push(outcome),
        }
    }
    let topics = books.write(core, &mut lock).await?;
    lock.commit().await?;
    topics.iter().for_each(|topic| core.wakeups.ring(topic));
    Ok(outcomes)
}
