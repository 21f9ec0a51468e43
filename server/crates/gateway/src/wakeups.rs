//! Hints, within this node, that something is worth reading again. A waiter also polls, so none is needed.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;

pub(crate) const JOBS: &str = "jobs";

#[derive(Default)]
pub(crate) struct Wakeups(Mutex<HashMap<String, watch::Sender<()>>>);

/// Hears every ring since it was made, so make it before reading.
pub struct Listener(watch::Receiver<()>);

impl Wakeups {
    pub fn listen(&self, topic: &str) -> Listener {
        let mut topics = self.0.lock();
        // Forgetting only when the map is about to grow keeps this constant time on average.
        if topics.len() == topics.capacity() {
            topics.retain(|_, sender| sender.receiver_count() > 0);
        }
        Listener(topics.entry(topic.to_owned()).or_insert_with(|| watch::Sender::new(())).subscribe())
    }

    pub fn ring(&self, topic: &str) {
        if let Some(sender) = self.0.lock().get(topic) {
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
