//! SQLite or PostgreSQL behind one set of queries.

mod copy;
mod embedded;
mod migrations;
mod rows;
mod sql;
mod values;

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

pub use copy::{back_up, is_outdated};
use embedded::{Connections, Loan};
use migrations::{MIGRATIONS, unmigrated};
pub(crate) use rows::{Rows, Table};
pub(crate) use sql::{Sql, params, sql};
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres, Transaction,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
pub(crate) use values::Json;

use crate::{
    Result,
    seams::{CommitHooks, Turn},
};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// sqlx tests each connection that it takes back, so one that goes out again within this needs no test.
const TRUSTED_IDLE: Duration = Duration::from_millis(100);
/// Room for every length of multi-row statement, so that none is prepared twice.
const CACHED_STATEMENTS: usize = 256;

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

/// Leaves out the URL, which may hold a password.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "SQLite at {}", path.display()),
            Self::Postgres(_) => f.write_str("PostgreSQL"),
        }
    }
}

enum Pools {
    Sqlite { writer: Arc<Connections>, readers: Arc<Connections> },
    Postgres(PgPool),
}

pub(crate) struct Db {
    pools: Pools,
    hooks: Arc<dyn CommitHooks>,
}

enum Open {
    Sqlite(Loan),
    Postgres(Transaction<'static, Postgres>),
}

/// Rolls back when dropped. None is ever held across a network call.
pub(crate) struct Tx {
    open: Open,
    /// Statements that have yet to be run, as one.
    queued: Option<Sql>,
    hooks: Arc<dyn CommitHooks>,
    _turn: Option<Turn>,
}

/// Where a query runs: on any reading connection, or inside a transaction.
pub(crate) enum Conn<'a> {
    Reader(&'a Db),
    Tx(&'a mut Tx),
}

impl<'a> From<&'a Db> for Conn<'a> {
    fn from(db: &'a Db) -> Self {
        Self::Reader(db)
    }
}

impl<'a> From<&'a mut Tx> for Conn<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(tx)
    }
}

impl Db {
    pub async fn open(database: &Database, hooks: Arc<dyn CommitHooks>) -> Result<Self> {
        Self::at_version(database, hooks, Some(i64::MAX)).await
    }

    /// Migrates it as far as `version`, if one is given.
    async fn at_version(
        database: &Database,
        hooks: Arc<dyn CommitHooks>,
        version: Option<i64>,
    ) -> Result<Self> {
        let pools = match database {
            Database::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Full)
                    .statement_cache_capacity(CACHED_STATEMENTS)
                    .disable_statement_logging();
                let writing = options
                    .clone()
                    .create_if_missing(true)
                    .pragma("cache_size", "-4000")
                    .pragma("wal_autocheckpoint", "2000")
                    // A multi-row statement keeps the pages that it changes, which would spill to a file.
                    .pragma("temp_store", "MEMORY");
                let writer = Connections::new(writing, 1);
                let mut first = writer.lend().await?;
                if let Some(version) = version {
                    migrations::for_sqlite()
                        .run_to(version, first.connection()?)
                        .await
                        .map_err(unmigrated)?;
                }
                Pools::Sqlite { writer, readers: Connections::new(options.read_only(true), 4) }
            }
            Database::Postgres(url) => {
                let options = url
                    .parse::<PgConnectOptions>()?
                    .statement_cache_capacity(CACHED_STATEMENTS)
                    .disable_statement_logging();
                let pool = PgPoolOptions::new()
                    .max_connections(16)
                    .acquire_timeout(ACQUIRE_TIMEOUT)
                    .test_before_acquire(false)
                    .before_acquire(|connection, lent| {
                        Box::pin(async move {
                            if lent.idle_for > TRUSTED_IDLE {
                                connection.ping().await?;
                            }
                            Ok(true)
                        })
                    })
                    .connect_with(options)
                    .await?;
                if let Some(version) = version {
                    MIGRATIONS.run_to(version, &pool).await.map_err(unmigrated)?;
                }
                Pools::Postgres(pool)
            }
        };
        Ok(Self { pools, hooks })
    }

    /// Whether no other node can be using this database.
    pub fn is_embedded(&self) -> bool {
        matches!(self.pools, Pools::Sqlite { .. })
    }

    /// On SQLite this excludes every other writer. On PostgreSQL the caller locks the rows that it depends on.
    pub async fn begin(&self) -> Result<Tx> {
        let turn = self.hooks.turn().await;
        let (open, queued) = match &self.pools {
            Pools::Sqlite { writer, .. } => {
                (Open::Sqlite(writer.lend().await?), Some(sql!("BEGIN IMMEDIATE;")))
            }
            Pools::Postgres(pool) => (Open::Postgres(pool.begin().await?), None),
        };
        Ok(Tx { open, queued, hooks: self.hooks.clone(), _turn: turn })
    }

    /// For several reads that must agree with each other.
    pub async fn snapshot(&self) -> Result<Tx> {
        let turn = self.hooks.turn().await;
        let (open, queued) = match &self.pools {
            Pools::Sqlite { readers, .. } => (Open::Sqlite(readers.lend().await?), Some(sql!("BEGIN;"))),
            Pools::Postgres(pool) => (
                Open::Postgres(pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?),
                None,
            ),
        };
        Ok(Tx { open, queued, hooks: self.hooks.clone(), _turn: turn })
    }

    /// `None` on SQLite.
    pub async fn listen(&self, channel: &str) -> Result<Option<PgListener>> {
        let Pools::Postgres(pool) = &self.pools else { return Ok(None) };
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(channel).await?;
        Ok(Some(listener))
    }

    /// Commits one statement, and returns how many rows it changed.
    pub async fn write(&self, sql: Sql) -> Result<u64> {
        let mut tx = self.begin().await?;
        let changed = sql.execute(&mut tx).await?;
        tx.commit().await?;
        Ok(changed)
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.close().await,
        }
    }
}

impl Tx {
    pub fn is_postgres(&self) -> bool {
        matches!(self.open, Open::Postgres(_))
    }

    async fn flush(&mut self) -> Result<()> {
        match self.queued.take() {
            Some(queued) => queued.run(self).await.map(drop),
            None => Ok(()),
        }
    }

    /// Every commit passes through here. After an error it may or may not have taken effect.
    pub async fn commit(mut self) -> Result<()> {
        self.hooks.before().await?;
        if !self.is_postgres() {
            // sqlx stops at the first statement that fails, so this is not reached after one.
            sql!("COMMIT").after(self.queued.take())?.run(&mut self).await?;
        }
        match self.open {
            Open::Sqlite(loan) => loan.committed(),
            Open::Postgres(tx) => tx.commit().await?,
        }
        self.hooks.after().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, seams::NoFaults};

    #[tokio::test]
    async fn a_transaction_that_fails_or_is_dropped_leaves_nothing() -> Result<()> {
        let folder = tempfile::tempdir().map_err(Error::internal)?;
        let db = Db::open(&Database::Sqlite(folder.path().join("db")), Arc::new(NoFaults)).await?;
        let insert = |name: &str| sql!("INSERT INTO relayer_locks (network) VALUES ($1)", name);

        let mut failing = db.begin().await?;
        for name in ["first", "twin", "twin", "last"] {
            insert(name).queue(&mut failing).await?;
        }
        assert!(failing.commit().await.is_err());
        let mut dropped = db.begin().await?;
        insert("dropped").execute(&mut dropped).await?;
        drop(dropped);

        assert_eq!(db.write(insert("kept")).await?, 1);
        assert_eq!(sql!("SELECT network FROM relayer_locks").all::<String>(&db).await?, ["kept"]);
        Ok(())
    }
}
