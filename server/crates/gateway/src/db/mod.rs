//! SQLite or PostgreSQL behind one set of queries.

mod copy;
mod rows;
mod sql;
mod values;

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

pub use copy::{back_up, is_outdated};
pub(crate) use rows::{Rows, Table};
pub(crate) use sql::{Sql, params, sql};
use sqlx::{
    ConnectOptions, PgPool, Postgres, Sqlite, SqlitePool, Transaction,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
pub(crate) use values::Json;

use crate::{
    Error, Result,
    seams::{CommitHooks, Turn},
};

static MIGRATIONS: Migrator = sqlx::migrate!();
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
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

fn unmigrated(error: MigrateError) -> Error {
    match error {
        MigrateError::VersionMissing(_) | MigrateError::VersionMismatch(_) => Error::Conflict(
            "It was last used by another version of Purser. Run that one, or restore a backup from before it.",
        ),
        error => Error::internal(error),
    }
}

enum Pools {
    Sqlite { writer: SqlitePool, readers: SqlitePool },
    Postgres(PgPool),
}

pub(crate) struct Db {
    pools: Pools,
    hooks: Arc<dyn CommitHooks>,
}

enum Open {
    Sqlite(Transaction<'static, Sqlite>),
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
                let pool = |size| {
                    SqlitePoolOptions::new()
                        .max_connections(size)
                        .acquire_timeout(ACQUIRE_TIMEOUT)
                        .test_before_acquire(false)
                };
                let writer = pool(1)
                    .connect_with(
                        options
                            .clone()
                            .create_if_missing(true)
                            .pragma("cache_size", "-8000")
                            .pragma("wal_autocheckpoint", "2000"),
                    )
                    .await?;
                if let Some(version) = version {
                    MIGRATIONS.run_to(version, &writer).await.map_err(unmigrated)?;
                }
                Pools::Sqlite { writer, readers: pool(4).connect_lazy_with(options.read_only(true)) }
            }
            Database::Postgres(url) => {
                let options = url
                    .parse::<PgConnectOptions>()?
                    .statement_cache_capacity(CACHED_STATEMENTS)
                    .disable_statement_logging();
                let pool = PgPoolOptions::new()
                    .max_connections(16)
                    .acquire_timeout(ACQUIRE_TIMEOUT)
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
        let open = match &self.pools {
            Pools::Sqlite { writer, .. } => Open::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Pools::Postgres(pool) => Open::Postgres(pool.begin().await?),
        };
        Ok(Tx { open, queued: None, hooks: self.hooks.clone(), _turn: turn })
    }

    /// For several reads that must agree with each other.
    pub async fn snapshot(&self) -> Result<Tx> {
        let turn = self.hooks.turn().await;
        let open = match &self.pools {
            Pools::Sqlite { readers, .. } => Open::Sqlite(readers.begin().await?),
            Pools::Postgres(pool) => {
                Open::Postgres(pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?)
            }
        };
        Ok(Tx { open, queued: None, hooks: self.hooks.clone(), _turn: turn })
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
        self.flush().await?;
        self.hooks.before().await?;
        match self.open {
            Open::Sqlite(tx) => tx.commit().await?,
            Open::Postgres(tx) => tx.commit().await?,
        }
        self.hooks.after().await
    }
}
