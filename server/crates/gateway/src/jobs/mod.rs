//! A durable queue. A job is a row, committed with the change that caused it, and runs at least once.

mod sweep;

use std::time::Duration;

use futures::future::join_all;
use purser_domain::{
    ids::{DeviceId, EventId, HolderId, RequestId},
    time::Timestamp,
};
use serde::{Deserialize, Serialize};

pub use crate::wakeups::Listener;
use crate::{
    Result, Workers,
    db::{Json, Rows, Table, Tx, params, sql},
    escrows,
    ledger::bars,
    merchants::webhooks,
    payments, push, wakeups,
};

/// Longer than any job runs. A job whose worker died is taken up again after this.
const LEASE: Duration = Duration::from_secs(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

static JOBS: Table<6> = Table {
    insert: "INSERT INTO jobs (id, lane, owner, task, run_at, tries)",
    on_conflict: "ON CONFLICT (id) DO UPDATE SET task = excluded.task, run_at = excluded.run_at, tries = excluded.tries",
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    /// Takes a request to its next state.
    Drive {
        holder: HolderId,
        request: RequestId,
    },
    /// Follows a locked payment until it is over.
    Escrow {
        holder: HolderId,
        request: RequestId,
    },
    Push {
        holder: HolderId,
        device: DeviceId,
        message: push::Message,
        made_at: Timestamp,
    },
    DailyTotal {
        holder: HolderId,
        day: Timestamp,
    },
    /// `day` has dropped out of the charts.
    Rechart {
        holder: HolderId,
        day: Timestamp,
    },
    Webhook {
        event: EventId,
    },
}

/// Each lane has workers of its own, so that a slow webhook holds up no payment, and a slow seller no push.
#[derive(Clone, Copy)]
pub enum Lane {
    Payments,
    Pushes,
    Webhooks,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Payments, Self::Pushes, Self::Webhooks];

    fn name(self) -> &'static str {
        match self {
            Self::Payments => "payments",
            Self::Pushes => "pushes",
            Self::Webhooks => "webhooks",
        }
    }
}

impl Task {
    fn lane(&self) -> Lane {
        match self {
            Self::Drive { .. } | Self::Escrow { .. } => Lane::Payments,
            Self::Push { .. } | Self::Rechart { .. } | Self::DailyTotal { .. } => Lane::Pushes,
            Self::Webhook { .. } => Lane::Webhooks,
        }
    }

    /// Scheduling a task again moves its job; it never makes a second.
    fn id(&self) -> String {
        match self {
            Self::Drive { request, .. } => request.to_string(),
            Self::Webhook { event } => event.to_string(),
            Self::Escrow { request, .. } => format!("{request}:escrow"),
            Self::Push { device, message, .. } => format!("{device}:{}", message.subject()),
            Self::Rechart { holder, day } => format!("{holder}:{day}:charts"),
            Self::DailyTotal { holder, day } => format!("{holder}:{day}"),
        }
    }
}

pub(crate) enum Next {
    Done,
    At(Timestamp),
    /// After a wait that doubles with each try, and is at least this long.
    Retry(Duration),
}

pub(crate) struct Schedule(Rows<6>);

impl Default for Schedule {
    fn default() -> Self {
        Self(JOBS.rows())
    }
}

impl Schedule {
    pub fn add(&mut self, task: &Task, owner: impl ToString, at: Timestamp) -> Result<()> {
        self.0.push(params![
            task.id(),
            task.lane().name(),
            owner.to_string(),
            serde_json::to_string(task)?,
            at,
            0i64
        ]);
        Ok(())
    }

    pub async fn write(self, tx: &mut Tx) -> Result<()> {
        self.0.insert(tx).await
    }
}

/// A job that this worker has claimed.
pub struct Job {
    pub owner: String,
    task: Task,
    tries: i64,
    leased_until: Timestamp,
}

impl Workers {
    pub fn listen_for_jobs(&self) -> Listener {
        self.core.wakeups.listen(wakeups::JOBS)
    }

    /// Makes payments and interrupted jobs due, if no other node can be running one. Call it before serving.
    /// A longer wait, which a push service may have asked for, is kept.
    pub async fn resume_jobs(&self) -> Result<()> {
        if self.core.db.is_embedded() {
            let resume = sql!(
                "UPDATE jobs SET run_at = $1 WHERE run_at > $1 AND (run_at <= $2 OR lane = $3)",
                self.now(),
                self.now() + LEASE,
                Lane::Payments.name()
            );
            self.core.db.write(resume).await?;
        }
        Ok(())
    }

    /// Passes over the jobs of the owners that are `busy`.
    pub async fn claim_jobs(&self, lane: Lane, limit: usize, busy: &[&str]) -> Result<Vec<Job>> {
        let now = self.now();
        // An empty list would match nothing.
        let busy = || busy.iter().copied().chain([""]);
        let is_due = sql!(
            "SELECT id FROM jobs WHERE lane = $2 AND run_at <= $1 AND owner NOT IN (..) LIMIT 1",
            now,
            lane.name()
        )
        .list(busy());
        if is_due.optional::<String>(&self.core.db).await?.is_none() {
            return Ok(Vec::new());
        }
        let mut tx = self.core.db.begin().await?;
        let claim = if tx.is_postgres() {
            "WITH due AS MATERIALIZED (SELECT id FROM jobs WHERE lane = $4 AND run_at <= $1 AND owner NOT IN (..) ORDER BY run_at LIMIT $3 FOR UPDATE SKIP LOCKED)
             UPDATE jobs SET run_at = $2, tries = tries + 1 WHERE id IN (SELECT id FROM due) RETURNING task, tries, owner"
        } else {
            "UPDATE jobs SET run_at = $2, tries = tries + 1
             WHERE id IN (SELECT id FROM jobs WHERE lane = $4 AND run_at <= $1 AND owner NOT IN (..) ORDER BY run_at LIMIT $3) RETURNING task, tries, owner"
        };
        let leased_until = now + LEASE;
        let claimed =
            sql!(claim, now, leased_until, limit as u64, lane.name()).list(busy()).all(&mut tx).await?;
        tx.commit().await?;
        Ok(claimed
            .into_iter()
            .map(|(Json(task), tries, owner)| Job { owner, task, tries, leased_until })
            .collect())
    }

    pub async fn run_job(&self, job: Job) -> Result<()> {
        let next = match &job.task {
            Task::Drive { holder, request } => payments::drive(&self.core, holder, request).await,
            Task::Escrow { holder, request } => escrows::follow(&self.core, holder, request).await,
            Task::Webhook { event } => webhooks::deliver(&self.core, event).await,
            Task::Push { holder, device, message, made_at } => {
                push::deliver(&self.core, holder, device, message, *made_at).await
            }
            Task::Rechart { holder, day } => bars::rechart(&self.core, holder, *day).await,
            Task::DailyTotal { holder, day } => push::tell_daily_total(&self.core, holder, *day).await,
        };
        let run_at = match next.as_ref().unwrap_or(&Next::Retry(Duration::ZERO)) {
            Next::Done => None,
            Next::At(at) => Some(*at),
            Next::Retry(at_least) => {
                let backoff = Duration::from_secs(1 << job.tries.clamp(0, 16));
                Some(self.now() + backoff.min(LONGEST_BACKOFF).max(*at_least))
            }
        };
        // If the job was scheduled again while it ran, that stands.
        let (id, lease) = (job.task.id(), job.leased_until);
        self.core
            .db
            .write(match run_at {
                None => sql!("DELETE FROM jobs WHERE id = $1 AND run_at = $2", id, lease),
                Some(at) => sql!("UPDATE jobs SET run_at = $3 WHERE id = $1 AND run_at = $2", id, lease, at),
            })
            .await?;
        next.map(drop)
    }

    /// Runs the jobs that are due to their end, and returns how many there were.
    pub async fn run_jobs_once(&self) -> Result<usize> {
        let mut jobs = Vec::new();
        for lane in Lane::ALL {
            jobs.extend(self.claim_jobs(lane, 128, &[]).await?);
        }
        join_all(jobs.into_iter().map(|job| self.run_job(job)))
            .await
            .into_iter()
            .collect::<Result<Vec<()>>>()
            .map(|ran| ran.len())
    }
}
