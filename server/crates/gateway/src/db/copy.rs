//! Copies a whole database. A backup is always an SQLite file, whichever database it is of or for.

use std::{path::Path, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use purser_domain::time::Timestamp;
use sqlx::AssertSqlSafe;

use super::{
    Database, Db, MIGRATIONS, Open, Sql, Tx, sql,
    values::{Column, Param, Row},
};
use crate::{Error, Result, seams::NoFaults};

const ROWS_AT_A_TIME: usize = 64;

async fn open(database: &Database, version: Option<i64>) -> Result<Db> {
    Db::at_version(database, Arc::new(NoFaults), version).await
}

/// `None` for a database that Purser has never used.
async fn version(db: &Db) -> Result<Option<i64>> {
    let has_table = if db.is_embedded() {
        sql!("SELECT COUNT(*) FROM sqlite_schema WHERE name = '_sqlx_migrations'")
    } else {
        sql!("SELECT COUNT(to_regclass('_sqlx_migrations'))")
    };
    if has_table.one(db).await? {
        sql!("SELECT MAX(version) FROM _sqlx_migrations").one(db).await
    } else {
        Ok(None)
    }
}

/// Whether opening it would migrate what it holds.
pub async fn is_outdated(database: &Database) -> Result<bool> {
    if matches!(database, Database::Sqlite(path) if !path.exists()) {
        return Ok(false);
    }
    let db = open(database, None).await?;
    let version = version(&db).await?;
    db.close().await;
    Ok(version.is_some_and(|version| MIGRATIONS.iter().any(|migration| migration.version > version)))
}

/// Each table with its columns and their types, in an order that suits their foreign keys.
async fn tables(sqlite: &Db) -> Result<Vec<(String, Vec<(String, String)>)>> {
    let mut tables = Vec::new();
    let names = sql!(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> '_sqlx_migrations' ORDER BY rowid"
    );
    for name in names.all::<String>(sqlite).await? {
        let columns = sql!("SELECT name, type FROM pragma_table_info($1)", name.as_str())
            .all::<(String, String)>(sqlite)
            .await?;
        let is_plain = |name: &String| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        if !columns.iter().map(|(column, _)| column).chain([&name]).all(is_plain) {
            return Err(Error::invalid("It has a table that is not Purser's."));
        }
        tables.push((name, columns));
    }
    Ok(tables)
}

fn cell(row: &Row, index: usize, kind: &str) -> Result<Param> {
    Ok(match kind {
        "BIGINT" => Param::Integer(Column::read(row, index)?),
        "BYTEA" => Param::Bytes(Column::read(row, index)?),
        _ => Param::Text(Column::read(row, index)?),
    })
}

/// Reads one snapshot of `from`. One of the two is SQLite.
async fn copy(from: &Db, to: &Db, tx: &mut Tx, progress: &mut impl FnMut(usize)) -> Result<()> {
    let (tables, mut snapshot) =
        (tables(if to.is_embedded() { to } else { from }).await?, from.snapshot().await?);
    snapshot.flush().await?;
    for (table, columns) in tables {
        let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(",");
        let select = AssertSqlSafe(format!("SELECT {names} FROM {table}"));
        let rows = match &mut snapshot.open {
            Open::Sqlite(from) => {
                sqlx::query(select).fetch(from.in_transaction()?).map_ok(Row::Sqlite).left_stream()
            }
            Open::Postgres(from) => {
                sqlx::query(select).fetch(&mut **from).map_ok(Row::Postgres).right_stream()
            }
        };
        let mut chunks = rows.chunks(ROWS_AT_A_TIME);
        while let Some(rows) = chunks.next().await {
            let (count, mut params) = (rows.len(), Vec::new());
            for row in rows {
                let row = row?;
                for (index, (_, kind)) in columns.iter().enumerate() {
                    params.push(cell(&row, index, kind)?);
                }
            }
            let text = format!(
                "INSERT INTO {table} ({names}) VALUES {}",
                super::rows::placeholders(count, columns.len(), tx)
            );
            Sql { text: text.into(), params }.execute(tx).await?;
            progress(count);
        }
    }
    Ok(())
}

/// It can run beside a server, and changes nothing. `file` must be new or empty.
pub async fn back_up(
    database: &Database,
    file: &Path,
    now: Timestamp,
    mut progress: impl FnMut(usize),
) -> Result<()> {
    let from = open(database, None).await?;
    let version =
        version(&from).await?.ok_or_else(|| Error::invalid("That database holds nothing of Purser's."))?;
    if MIGRATIONS.iter().all(|migration| migration.version < version) {
        return Err(Error::invalid("That database is of a later version of Purser."));
    }
    let known = MIGRATIONS.iter().map(|migration| migration.version).find(|known| *known >= version);
    let to = open(&Database::Sqlite(file.to_owned()), known).await?;
    let mut tx = to.begin().await?;
    copy(&from, &to, &mut tx, &mut progress).await?;
    sql!("UPDATE instance SET backed_up_at = $1", now).execute(&mut tx).await?;
    tx.commit().await?;
    futures::join!(from.close(), to.close());
    Ok(())
}

impl Db {
    /// When it was made, if this is a backup.
    pub async fn backed_up_at(&self) -> Result<Option<Timestamp>> {
        Ok(sql!("SELECT backed_up_at FROM instance").optional(self).await?.flatten())
    }

    /// All at once, into a database that has no holder.
    pub async fn copy_into(&self, database: &Database, mut progress: impl FnMut(usize)) -> Result<()> {
        let to = open(database, Some(i64::MAX)).await?;
        let (tables, mut tx) = (tables(self).await?, to.begin().await?);
        if sql!("SELECT COUNT(*) FROM holders").one(&mut tx).await? {
            return Err(Error::Conflict("That database has accounts in it. Restore into an empty one."));
        }
        for (table, _) in tables.iter().rev() {
            Sql { text: format!("DELETE FROM {table}").into(), params: Vec::new() }.execute(&mut tx).await?;
        }
        copy(self, &to, &mut tx, &mut progress).await?;
        sql!("UPDATE instance SET backed_up_at = NULL").execute(&mut tx).await?;
        tx.commit().await?;
        to.close().await;
        Ok(())
    }
}
