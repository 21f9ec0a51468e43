//! Parks every query and every network call, so that only the seed decides which runs next.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use purser_gateway::{
    Error, Result,
    seams::{CommitHooks, Entropy, Turn},
};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use tokio::sync::oneshot;

use crate::world::Gate;

pub struct Dice(Mutex<StdRng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(StdRng::seed_from_u64(seed)))
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.lock().random_range(0..bound)
    }

    pub fn one_in(&self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())].clone())
    }
}

impl Entropy for Dice {
    fn fill(&self, bytes: &mut [u8]) {
        self.0.lock().fill_bytes(bytes);
    }
}

/// One life of the gateway process. Once it has crashed, nothing that it began ever runs again.
pub struct Process {
    dice: Arc<Dice>,
    parked: Mutex<Vec<oneshot::Sender<Turn>>>,
    /// While false, calls run at once and no commit crashes.
    pub is_scheduled: AtomicBool,
    pub may_crash: AtomicBool,
    pub has_crashed: AtomicBool,
}

/// Fails if a task that has ended panicked or met an internal error.
pub async fn check_ended<T>(tasks: Vec<tokio::task::JoinHandle<Result<T>>>) -> Result<(), String> {
    for task in tasks.into_iter().filter(|task| task.is_finished()) {
        if let Err(Error::Internal(cause)) = task.await.map_err(|panic| panic.to_string())? {
            return Err(format!("an internal error: {cause}"));
        }
    }
    Ok(())
}

impl Process {
    /// Runs what is parked without crashing, and fails if a task panicked or met an internal error.
    pub async fn wind_down<T>(&self, tasks: Vec<tokio::task::JoinHandle<Result<T>>>) -> Result<(), String> {
        self.may_crash.store(false, SeqCst);
        while self.step().await {}
        self.is_scheduled.store(false, SeqCst);
        check_ended(tasks).await
    }

    pub fn new(dice: Arc<Dice>) -> Self {
        Self {
            dice,
            parked: Mutex::default(),
            is_scheduled: false.into(),
            may_crash: true.into(),
            has_crashed: false.into(),
        }
    }

    /// Lets one parked call run, and returns once everything is parked again. False if none was.
    pub async fn step(&self) -> bool {
        settle().await;
        let chosen = {
            let mut parked = self.parked.lock();
            let index = (!parked.is_empty()).then(|| self.dice.below(parked.len()));
            index.map(|index| parked.remove(index))
        };
        let Some(call) = chosen else { return false };
        let (turn, turn_ended) = oneshot::channel::<()>();
        drop(call.send(Box::new(turn)));
        drop(
            tokio::time::timeout(Duration::from_secs(60), turn_ended)
                .await
                .expect("a transaction spans a network call or another query"),
        );
        settle().await;
        true
    }

    fn commit_point(&self) -> Result<()> {
        if self.is_scheduled.load(SeqCst) && self.may_crash.load(SeqCst) && self.dice.one_in(120) {
            self.has_crashed.store(true, SeqCst);
            return Err(Error::Unavailable("crashed".into()));
        }
        Ok(())
    }
}

/// On a single thread, a yield returns only when every other task is waiting.
async fn settle() {
    tokio::task::yield_now().await;
    tokio::task::yield_now().await;
}

#[async_trait]
impl CommitHooks for Process {
    async fn turn(&self) -> Option<Turn> {
        if !self.is_scheduled.load(SeqCst) {
            return None;
        }
        let (sender, turn) = oneshot::channel();
        self.parked.lock().push(sender);
        turn.await.ok()
    }

    async fn before(&self) -> Result<()> {
        self.commit_point()
    }

    async fn after(&self) -> Result<()> {
        self.commit_point()
    }
}

#[async_trait]
impl Gate for Process {
    async fn pass(&self) {
        drop(self.turn().await);
    }
}
