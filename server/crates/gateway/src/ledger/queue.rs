//! Gathers each holder's commands into batches.

use std::sync::Arc;

use purser_domain::ids::{HolderId, RequestId};

use super::{Change, Command, Locked, Outcome, books::Books};
use crate::{
    Error, Result,
    batches::{Batched, Queues},
    gateway::Core,
};

impl Core {
    /// Queues the command at once, and resolves when its batch has committed.
    pub(crate) fn submit(
        self: &Arc<Self>,
        holder: &HolderId,
        command: Command,
    ) -> impl Future<Output = Result<Outcome>> + use<> {
        self.batched(holder, command)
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

impl Batched for Command {
    type Group = HolderId;
    type Answer = Outcome;

    fn queues(core: &Core) -> &Queues<Self> {
        &core.commands
    }

    async fn run(core: &Arc<Core>, holder: &HolderId, commands: Vec<Self>) -> Result<Vec<Result<Outcome>>> {
        let mut lock = Locked::take(core, holder).await?;
        let (memory, [_, revision]) = (core.memories.take(&lock), lock.revisions);
        let mut books = Books::for_commands(core, &mut lock, memory, &commands).await?;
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
        core.memories.keep(revision, books);
        topics.iter().for_each(|topic| core.wakeups.ring(topic));
        Ok(outcomes)
    }
}
