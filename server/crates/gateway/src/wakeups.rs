//! Hints that something is worth reading again. A waiter also polls, so none is needed.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::{Result, Workers, db::sql};

pub(crate) const JOBS: &str = "jobs";

const CHANNEL: &str = "purser";
/// PostgreSQL takes under 8,000 bytes in one notification.
const TOPICS_AT_A_TIME: usize = 100;
const MOST_UNSENT: usize = 10_000;

pub(crate) struct Wakeups {
    topics: Mutex<HashMap<String, watch::Sender<()>>>,
    /// What has been rung here and not yet on the other nodes, if there can be any.
    unsent: Option<Mutex<BTreeSet<String>>>,
    has_unsent: Notify,
}

/// Hears every ring since it was made, so make it before reading.
pub struct Listener(watch::Receiver<()>);

impl Wakeups {
    pub fn new(has_peers: bool) -> Self {
        Self { topics: Mutex::default(), unsent: has_peers.then(Mutex::default), has_unsent: Notify::new() }
    }

    pub fn listen(&self, topic: &str) -> Listener {
        let mut topics = self.topics.lock();
        // Forgetting only when the map is about to grow keeps this constant time on average.
        if topics.len() == topics.capacity() {
            topics.retain(|_, sender| sender.receiver_count() > 0);
        }
        Listener(topics.entry(topic.to_owned()).or_insert_with(|| watch::Sender::new(())).subscribe())
    }

    /// A topic has no spaces, which part those that go to other nodes.
    pub fn ring(&self, topic: &str) {
        self.ring_here(topic);
        if let Some(mut unsent) =
            self.unsent.as_ref().map(Mutex::lock).filter(|unsent| unsent.len() < MOST_UNSENT)
        {
            unsent.insert(topic.to_owned());
            self.has_unsent.notify_one();
        }
    }

    fn ring_here(&self, topic: &str) {
        if let Some(sender) = self.topics.lock().get(topic) {
            sender.send_replace(());
        }
    }
}

impl Listener {
    /// Returns at the next ring, or after `at_most`.
    pub async fn wait(&mut self, at_most: Duration) {
        let _ = tokio::time::timeout(at_most, self.0.changed()).await;
    }
}

impl Workers {
    /// Waits until something has been rung here, and rings it on the other nodes.
    pub async fn tell_peers_once(&self) -> Result<()> {
        let wakeups = &self.core.wakeups;
        wakeups.has_unsent.notified().await;
        let topics: Vec<_> =
            wakeups.unsent.iter().flat_map(|unsent| std::mem::take(&mut *unsent.lock())).collect();
        for topics in topics.chunks(TOPICS_AT_A_TIME) {
            sql!("SELECT CAST(1 AS BIGINT) FROM pg_notify($1, $2)", CHANNEL, topics.join(" "))
                .one::<i64>(&self.core.db)
                .await?;
        }
        Ok(())
    }

    /// Rings here what any node rings, until the database is lost. With SQLite it never returns.
    pub async fn hear_peers(&self) -> Result<()> {
        let Some(mut listener) = self.core.db.listen(CHANNEL).await? else {
            return std::future::pending().await;
        };
        loop {
            listener.recv().await?.payload().split(' ').for_each(|topic| self.core.wakeups.ring_here(topic));
        }
    }
}
