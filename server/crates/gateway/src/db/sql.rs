//! One statement with its parameters, runnable on either database.

use std::borrow::Cow;

use sqlx::AssertSqlSafe;

use super::{
    Conn, Open, Pools, Tx,
    values::{FromRow, Param, Row},
};
use crate::{Error, Result};

/// A parameter that SQLite's planner cannot see into. When it can, it may plan the statement anew for each value.
pub(super) const OPAQUE: &str = "+?";

/// Statements sent together are prepared together, so lists of values come in only a few lengths.
pub(super) fn padded_length(count: usize) -> usize {
    [1, 4, 16].into_iter().find(|length| *length >= count).unwrap_or(count.next_power_of_two())
}

/// Only text that is part of the program can become SQL; every value is a parameter.
pub(crate) struct Sql {
    pub(super) text: Cow<'static, str>,
    pub(super) params: Vec<Param>,
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { [$($value.into()),*] };
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => { $crate::db::Sql::new($text, vec![$($value.into()),*]) };
}

pub(crate) use params;
pub(crate) use sql;

macro_rules! query {
    ($sql:expr) => {
        $sql.params.into_iter().fold(sqlx::query(AssertSqlSafe($sql.text)), |query, param| match param {
            Param::Integer(value) => query.bind(value),
            Param::Text(value) => query.bind(value),
            Param::Bytes(value) => query.bind(value),
        })
    };
}

impl Sql {
    pub fn new(text: &'static str, params: Vec<Param>) -> Self {
        Self { text: text.into(), params }
    }

    /// Fills the first `(..)` with `values`, the last repeated as padding.
    pub fn list<P: Into<Param>>(mut self, values: impl IntoIterator<Item = P>) -> Self {
        let first = self.params.len();
        self.params.extend(values.into_iter().map(Into::into));
        let count = self.params.len() - first;
        let placeholders = match self.params.last().cloned() {
            Some(last) if count > 0 => {
                self.params.resize(first + padded_length(count), last);
                (first + 1..=self.params.len()).map(|n| format!("${n}")).collect::<Vec<_>>().join(",")
            }
            _ => "NULL".to_owned(),
        };
        self.text = self.text.replacen("(..)", &format!("({placeholders})"), 1).into();
        self
    }

    /// One text that runs `earlier` and then this. Its parameters have no numbers, which would clash.
    pub(super) fn after(self, earlier: Option<Self>) -> Result<Self> {
        let mut both = earlier.unwrap_or_else(|| Self::new("", Vec::new()));
        let (text, mut pieces) = (both.text.to_mut(), self.text.split('$'));
        text.push_str(pieces.next().unwrap_or_default());
        for piece in pieces {
            let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let number = piece.strip_suffix(rest).and_then(|number| number.parse::<usize>().ok());
            let param = number.and_then(|number| self.params.get(number.checked_sub(1)?));
            both.params.push(param.ok_or_else(|| Error::internal("a statement lacks a parameter"))?.clone());
            text.extend([OPAQUE, rest]);
        }
        text.push(';');
        if !self.text.contains('$') {
            both.params.extend(self.params);
        }
        Ok(both)
    }

    /// As [`Self::execute`], but on SQLite it waits and goes with the next ones. Never call it once for each of many things.
    pub async fn queue(self, tx: &mut Tx) -> Result<()> {
        if tx.is_postgres() {
            return self.execute(tx).await.map(drop);
        }
        tx.queued = Some(self.after(tx.queued.take())?);
        Ok(())
    }

    pub async fn execute(self, tx: &mut Tx) -> Result<u64> {
        tx.flush().await?;
        self.run(tx).await
    }

    pub(super) async fn run(self, tx: &mut Tx) -> Result<u64> {
        Ok(match &mut tx.open {
            Open::Sqlite(loan) => query!(self).execute(loan.in_transaction()?).await?.rows_affected(),
            Open::Postgres(tx) => query!(self).execute(&mut **tx).await?.rows_affected(),
        })
    }

    pub async fn all<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<Vec<T>> {
        macro_rules! fetch {
            ($sql:expr, $executor:expr, $row:path) => {
                query!($sql)
                    .fetch_all($executor)
                    .await?
                    .into_iter()
                    .map(|row| T::from_row(&$row(row)))
                    .collect()
            };
        }
        match conn.into() {
            Conn::Reader(db) => {
                let _turn = db.hooks.turn().await;
                match &db.pools {
                    Pools::Sqlite { readers, .. } => {
                        let (sql, mut loan) = (self.after(None)?, readers.lend().await?);
                        fetch!(sql, loan.connection()?, Row::Sqlite)
                    }
                    Pools::Postgres(pool) => fetch!(self, pool, Row::Postgres),
                }
            }
            Conn::Tx(tx) => match &mut tx.open {
                Open::Sqlite(loan) => {
                    let sql = self.after(tx.queued.take())?;
                    fetch!(sql, loan.in_transaction()?, Row::Sqlite)
                }
                Open::Postgres(tx) => fetch!(self, &mut **tx, Row::Postgres),
            },
        }
    }

    pub async fn optional<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<Option<T>> {
        Ok(self.all(conn).await?.into_iter().next())
    }

    pub async fn one<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<T> {
        self.optional(conn).await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }
}
