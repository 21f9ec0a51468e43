//! News that needs no answer. The holder chooses its topics, and hears of one subject at most once a day.

use std::{collections::BTreeSet, time::Duration};

use purser_domain::{
    audit::Event,
    ids::HolderId,
    money::Micros,
    network::Realm,
    news::Topic,
    time::{DAY, HOUR, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::{Message, devices, queue};
use crate::{
    HolderHandle, Result,
    db::{Conn, Json, sql},
    gateway::Core,
    jobs::Next,
    ledger::Locked,
};

/// Short of a day, so that news which comes daily is never taken for a repeat.
const QUIET_FOR: Duration = DAY.saturating_sub(HOUR);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct News {
    topic: Topic,
    pub(super) subject: String,
    pub(super) title: String,
    pub(super) body: String,
    pub(super) path: String,
}

impl News {
    /// `about` is what makes two pieces of news on a topic the same. `path` is the page that it opens.
    pub fn new(
        topic: Topic,
        about: impl std::fmt::Display,
        title: impl Into<String>,
        body: String,
        path: impl Into<String>,
    ) -> Self {
        Self { topic, subject: format!("{topic:?} {about}"), title: title.into(), body, path: path.into() }
    }

    pub(super) fn is_urgent(&self) -> bool {
        self.topic != Topic::DailyTotal
    }
}

async fn muted<'a>(conn: impl Into<Conn<'a>>, holder: &HolderId) -> Result<BTreeSet<Topic>> {
    Ok(sql!("SELECT muted FROM holders WHERE id = $1", holder).one::<Json<_>>(conn).await?.0)
}

/// Returns whether any push is now due.
pub(crate) async fn tell(lock: &mut Locked, mut news: Vec<News>) -> Result<bool> {
    if news.is_empty() {
        return Ok(false);
    }
    let (holder, mut messages) = (&lock.holder.id, Vec::new());
    let muted = muted(&mut lock.tx, holder).await?;
    let mut subjects = BTreeSet::new();
    news.retain(|news| !muted.contains(&news.topic) && subjects.insert(news.subject.clone()));
    for news in news {
        let claim = sql!(
            "INSERT INTO news (holder_id, subject, quiet_until) VALUES ($1, $2, $3)
             ON CONFLICT (holder_id, subject) DO UPDATE SET quiet_until = excluded.quiet_until WHERE news.quiet_until <= $4",
            holder, news.subject.as_str(), lock.now + QUIET_FOR, lock.now
        );
        if claim.execute(&mut lock.tx).await? > 0 {
            messages.push(Message::News(news));
        }
    }
    queue(&mut lock.tx, holder, &messages, lock.now).await
}

/// The job that runs as `day` ends.
pub(crate) async fn tell_daily_total(core: &Core, holder: &HolderId, day: Timestamp) -> Result<Next> {
    if core.now() < day + DAY {
        return Ok(Next::At(day + DAY));
    }
    let mut lock = Locked::take(core, holder).await?;
    let totals = sql!(
        "SELECT realm, CAST(SUM(unasked_value) AS BIGINT) FROM outlays WHERE holder_id = $1 AND day = $2 GROUP BY realm HAVING SUM(unasked_value) > 0 ORDER BY realm",
        holder,
        day
    );
    let currency = lock.holder.currency;
    let show = |(realm, total): (Realm, Micros)| {
        format!("{}{}", currency.show(total), if realm == Realm::Test { " of test money" } else { "" })
    };
    let totals: Vec<_> = totals.all(&mut lock.tx).await?.into_iter().map(show).collect();
    let body = format!("On {} (UTC), your agents spent {} without asking.", day.date(), totals.join(" and "));
    let news = (!totals.is_empty())
        .then(|| News::new(Topic::DailyTotal, day, "Your daily total", body, "/activity/spending"));
    tell(&mut lock, news.into_iter().collect()).await?;
    devices::commit(core, lock).await.map(|()| Next::Done)
}

impl HolderHandle {
    pub async fn muted_topics(&self) -> Result<BTreeSet<Topic>> {
        muted(&self.core.db, &self.holder.id).await
    }

    pub async fn mute_topics(&self, topics: &BTreeSet<Topic>) -> Result<()> {
        let mut lock = Locked::take(&self.core, &self.holder.id).await?;
        sql!("UPDATE holders SET muted = $2 WHERE id = $1", &self.holder.id, serde_json::to_string(topics)?)
            .execute(&mut lock.tx)
            .await?;
        lock.record(&Event::NewsMuted { topics })?;
        lock.commit().await
    }
}
