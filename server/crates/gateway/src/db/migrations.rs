//! The schema, which is the same on both databases but for how SQLite lays out some tables.

use sqlx::{
    AssertSqlSafe, SqlSafeStr,
    migrate::{MigrateError, Migration, Migrator},
};

use crate::Error;

pub(super) static MIGRATIONS: Migrator = sqlx::migrate!();

/// With each `/* WITHOUT ROWID */` in force.
pub(super) fn for_sqlite() -> Migrator {
    let uncommented = |migration: &Migration| {
        let text = migration.sql.as_str().replace("/* WITHOUT ROWID */", "WITHOUT ROWID");
        Migration { sql: AssertSqlSafe(text).into_sql_str(), ..migration.clone() }
    };
    Migrator::with_migrations(MIGRATIONS.iter().map(uncommented).collect())
}

pub(super) fn unmigrated(error: MigrateError) -> Error {
    match error {
        MigrateError::VersionMissing(_) | MigrateError::VersionMismatch(_) => Error::Conflict(
            "It was last used by another version of Purser. Run that one, or restore a backup from before it.",
        ),
        error => Error::internal(error),
    }
}
