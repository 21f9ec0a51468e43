//! The loops around the gateway's background work.

use std::{sync::Arc, time::Duration};

use purser_domain::network::Network;
use purser_gateway::{
    Workers,
    jobs::Lane,
    networks::{Backlog, WatchError},
};
use tokio::{sync::Semaphore, time::sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const PARALLEL_JOBS: usize = 128;
/// A job that falls due, or that another node made, rings no bell.
const JOB_POLL: Duration = Duration::from_millis(500);
/// With nothing open, only finality and warm balances are left to look after.
const IDLE_POLL: Duration = Duration::from_secs(15);
const SWEEP_EVERY: Duration = Duration::from_secs(600);

/// The tracker is done once `stop` is cancelled and the jobs under way have ended.
pub async fn start(workers: Workers, stop: CancellationToken) -> purser_gateway::Result<TaskTracker> {
    workers.resume_jobs().await?;
    let tasks = TaskTracker::new();
    for lane in Lane::ALL {
        tasks.spawn(stop.clone().run_until_cancelled_owned(run_jobs(workers.clone(), lane, tasks.clone())));
    }
    tasks.spawn(stop.clone().run_until_cancelled_owned(sweep(workers.clone())));
    for network in workers.settings().networks.iter() {
        tasks.spawn(stop.clone().run_until_cancelled_owned(watch(workers.clone(), network.clone())));
    }
    for network in workers.settings().networks.evm() {
        tasks.spawn(stop.clone().run_until_cancelled_owned(relay(workers.clone(), network.clone())));
    }
    tasks.close();
    Ok(tasks)
}

/// Each job has a task of its own, so that a slow seller holds up no other.
async fn run_jobs(workers: Workers, lane: Lane, tasks: TaskTracker) {
    let (slots, mut wakeups) = (Arc::new(Semaphore::new(PARALLEL_JOBS)), workers.listen_for_jobs());
    loop {
        drop(slots.acquire().await);
        // A storage error is logged where it arises.
        let jobs = workers.claim_jobs(lane, slots.available_permits()).await.unwrap_or_default();
        if jobs.is_empty() {
            wakeups.wait(JOB_POLL).await;
        }
        for job in jobs {
            let (workers, slot) = (workers.clone(), slots.clone().acquire_owned().await);
            tasks.spawn(async move {
                if let Err(error) = workers.run_job(job).await {
                    tracing::warn!(%error, "a job failed and will be tried again");
                }
                drop(slot);
            });
        }
    }
}

/// Logs when a worker starts to fail and when it recovers, and nothing in between.
fn report(was_failing: &mut bool, pass: &Result<Backlog, WatchError>, network: &Network, work: &str) {
    match pass {
        Err(error) if !*was_failing => {
            tracing::warn!(network = network.slug, "payments cannot be {work}: {error}")
        }
        Ok(_) if *was_failing => tracing::info!(network = network.slug, "payments are being {work} again"),
        _ => {}
    }
    *was_failing = pass.is_err();
}

async fn watch(workers: Workers, network: Network) {
    let (mut signatures, mut was_failing) = (workers.listen_to_network(&network.id), false);
    loop {
        let pass = workers.watch_once(&network.id).await;
        report(&mut was_failing, &pass, &network, "followed");
        match pass {
            Ok(Backlog::Behind) => continue,
            Ok(Backlog::Idle) => signatures.wait(IDLE_POLL).await,
            Ok(Backlog::Open) | Err(_) => {}
        }
        sleep(network.poll_every).await;
    }
}

/// A seller is waiting for each, so new work is taken up at once.
async fn relay(workers: Workers, network: Network) {
    let (mut work, mut was_failing) = (workers.listen_for_relays(&network.id), false);
    loop {
        let pass = workers.relay_once(&network.id).await;
        report(&mut was_failing, &pass, &network, "relayed");
        match pass {
            Ok(Backlog::Behind) => {}
            Ok(Backlog::Idle) => work.wait(IDLE_POLL).await,
            Ok(Backlog::Open) => work.wait(network.poll_every).await,
            Err(_) => sleep(network.poll_every).await,
        }
    }
}

async fn sweep(workers: Workers) {
    loop {
        drop(workers.sweep_once().await);
        sleep(SWEEP_EVERY).await;
    }
}
