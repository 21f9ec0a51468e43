//! The loops around the gateway's background work.

use std::{collections::BTreeMap, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use purser_domain::network::Network;
use purser_gateway::{
    Workers,
    jobs::Lane,
    networks::{Backlog, WatchError},
};
use tokio::time::sleep;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const PARALLEL_JOBS: usize = 128;
/// The most that one agent or merchant may have running.
const PARALLEL_FOR_ONE: usize = 32;
/// So that a busy node sends wake-ups in batches.
const WAKEUP_GAP: Duration = Duration::from_millis(2);
/// A job that falls due rings no bell.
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
    tasks.spawn(stop.clone().run_until_cancelled_owned(reckon(workers.clone())));
    tasks.spawn(stop.clone().run_until_cancelled_owned(share_wakeups(workers.clone())));
    for network in workers.settings().networks.iter() {
        tasks.spawn(stop.clone().run_until_cancelled_owned(watch(workers.clone(), network.clone())));
    }
    for network in workers.settings().networks.evm() {
        tasks.spawn(stop.clone().run_until_cancelled_owned(relay(workers.clone(), network.clone())));
    }
    tasks.close();
    Ok(tasks)
}

/// Each job has a task of its own, and nobody gets all the slots, so that a slow seller or webhook holds up no other.
async fn run_jobs(workers: Workers, lane: Lane, tasks: TaskTracker) {
    let (mut running, mut wakeups) = (FuturesUnordered::new(), workers.listen_for_jobs());
    let mut counts = BTreeMap::<String, usize>::new();
    loop {
        let busy: Vec<_> = counts
            .iter()
            .filter(|(_, count)| **count >= PARALLEL_FOR_ONE)
            .map(|(owner, _)| owner.as_str())
            .collect();
        let room = (PARALLEL_JOBS - running.len()).min(PARALLEL_FOR_ONE / 2);
        // A storage error is logged where it arises.
        let jobs = if room == 0 {
            Vec::new()
        } else {
            workers.claim_jobs(lane, room, &busy).await.unwrap_or_default()
        };
        let pause = if jobs.len() == room && room > 0 { Duration::ZERO } else { JOB_POLL };
        for job in jobs {
            let (workers, owner) = (workers.clone(), job.owner.clone());
            *counts.entry(owner.clone()).or_default() += 1;
            let task = tasks.spawn(async move {
                if let Err(error) = workers.run_job(job).await {
                    tracing::warn!(%error, "a job failed and will be tried again");
                }
            });
            running.push(task.map(|_| owner));
        }
        let mut ended = tokio::select! {
        Some(owner) = running.next() => Some(owner),
        () = wakeups.wait(pause) => None,
        };
        while let Some(owner) = ended {
            counts.entry(owner).and_modify(|count| *count -= 1);
            ended = running.next().now_or_never().flatten();
        }
        counts.retain(|_, count| *count > 0);
    }
}

async fn share_wakeups(workers: Workers) {
    let telling = async {
        loop {
            drop(workers.tell_peers_once().await);
            sleep(WAKEUP_GAP).await;
        }
    };
    let hearing = async {
        loop {
            drop(workers.hear_peers().await);
            sleep(JOB_POLL).await;
        }
    };
    let ((), ()) = futures::future::join(telling, hearing).await;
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

/// Ends at once unless the database has been restored, which happens only while no node runs.
async fn reckon(workers: Workers) {
    while workers.reckon_once().await.unwrap_or(true) {
        sleep(IDLE_POLL / 3).await;
    }
}
