//! One statement with its parameters, runnable on either database.

use std::borrow::Cow;

use sqlx::AssertSqlSafe;

use super::{
    Conn, Open, Pools, Tx,
    values::{FromRow, Param, Row},
};
use crate::{Error, Result};

pub(super) const MOST_QUEUED_PARAMS: usize = 24;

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

pub(crate) use {params, sql};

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

    /// Fills the first `(..)` with `values`. The last is repeated up to a power of two, so that few
    /// distinct statements are ever prepared.
    pub fn list<P: Into<Param>>(mut self, values: impl IntoIterator<Item = P>) -> Self {
        let first = self.params.len();
        self.params.extend(values.into_iter().map(Into::into));
        let count = self.params.len() - first;
        let placeholders = match self.params.last().cloned() {
            Some(last) if count > 0 => {
                self.params.resize(first + count.next_power_of_two(), last);
                (first + 1..=self.params.len()).map(|n| format!("${n}")).collect::<Vec<_>>().join(",")
            }
            _ => "NULL".to_owned(),
        };
        self.text = self.text.replacen("(..)", &format!("({placeholders})"), 1).into();
        self
    }

    /// As [`Self::execute`], but a small statement may wait and go with the next ones. SQLite runs on a thread of
    /// its own, and for a small statement the hand-over costs more than the work.
    pub async fn queue(self, tx: &mut Tx) -> Result<()> {
        if tx.is_postgres() || self.params.len() > MOST_QUEUED_PARAMS {
            return self.execute(tx).await.map(drop);
        }
        let Some(queued) = &mut tx.queued else {
            tx.queued = Some(self);
            return Ok(());
        };
        let (text, mut pieces) = (queued.text.to_mut(), self.text.split('$'));
        text.extend([";", pieces.next().unwrap_or_default()]);
        for piece in pieces {
            let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let number: usize =
                piece.strip_suffix(rest).unwrap_or_default().parse().map_err(Error::internal)?;
            text.extend(["$", &(number + queued.params.len()).to_string(), rest]);
        }
        queued.params.extend(self.params);
        Ok(())
    }

    pub async fn execute(self, tx: &mut Tx) -> Result<u64> {
        tx.flush().await?;
        self.run(tx).await
    }

    pub(super) async fn run(self, tx: &mut Tx) -> Result<u64> {
        Ok(match &mut tx.open {
            Open::Sqlite(tx) => query!(self).execute(&mut **tx).await?.rows_affected(),
            Open::Postgres(tx) => query!(self).execute(&mut **tx).await?.rows_affected(),
        })
    }

    pub async fn all<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<Vec<T>> {
        macro_rules! fetch {
            ($executor:expr, $row:path) => {
                query!(self)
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
                    Pools::Sqlite { readers, .. } => fetch!(readers, Row::Sqlite),
                    Pools::Postgres(pool) => fetch!(pool, Row::Postgres),
                }
            }
            Conn::Tx(tx) => {
                tx.flush().await?;
                match &mut tx.open {
                    Open::Sqlite(tx) => fetch!(&mut **tx, Row::Sqlite),
                    Open::Postgres(tx) => fetch!(&mut **tx, Row::Postgres),
                }
            }
        }
    }

    pub async fn optional<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<Option<T>> {
        Ok(self.all(conn).await?.into_iter().next())
    }

    pub async fn one<'a, T: FromRow>(self, conn: impl Into<Conn<'a>>) -> Result<T> {
        self.optional(conn).await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }
}
