//! Many rows in one `INSERT`.

use super::{
    Sql, Tx,
    sql::{OPAQUE, padded_length},
    values::Param,
};
use crate::Result;

const ROWS_AT_A_TIME: usize = 32;

/// The text on either side of an insert's `VALUES`, for rows of `N` columns.
pub(crate) struct Table<const N: usize> {
    pub insert: &'static str,
    pub on_conflict: &'static str,
}

pub(crate) struct Rows<const N: usize> {
    table: &'static Table<N>,
    rows: Vec<[Param; N]>,
}

impl<const N: usize> Table<N> {
    pub fn rows(&'static self) -> Rows<N> {
        Rows { table: self, rows: Vec::new() }
    }

    /// Rows of nulls fill it to one of a few lengths, and its `LIMIT` leaves them out.
    fn statement(&self, count: usize, cells: impl Iterator<Item = Param>, tx: &Tx) -> Sql {
        let (Self { insert, on_conflict }, length) = (self, padded_length(count));
        let (values, mut params) = (placeholders(length, N, tx), Vec::with_capacity(length * N + 1));
        params.extend(cells);
        if count == 1 {
            return Sql { text: format!("{insert} VALUES {values} {on_conflict}").into(), params };
        }
        let nulls: Vec<_> = params.iter().take(N).map(Param::null).collect();
        params.extend(nulls.into_iter().cycle().take((length - count) * N).chain([(count as u64).into()]));
        let limit = if tx.is_postgres() { format!("${}", params.len()) } else { OPAQUE.to_owned() };
        let text = format!("{insert} SELECT * FROM (VALUES {values}) AS given LIMIT {limit} {on_conflict}");
        Sql { text: text.into(), params }
    }
}

impl<const N: usize> Rows<N> {
    pub fn push(&mut self, row: [Param; N]) {
        self.rows.push(row);
    }

    pub async fn insert(self, tx: &mut Tx) -> Result<()> {
        let mut rows = self.rows.into_iter();
        while rows.len() > 0 {
            let count = rows.len().min(ROWS_AT_A_TIME);
            let statement = self.table.statement(count, rows.by_ref().take(count).flatten(), tx);
            // Only the last is queued, or few queues would be alike.
            if rows.len() > 0 { statement.execute(tx).await.map(drop) } else { statement.queue(tx).await }?;
        }
        Ok(())
    }
}

pub(super) fn placeholders(count: usize, columns: usize, tx: &Tx) -> String {
    // SQLite finds a numbered parameter by searching all of them, which is slow for hundreds.
    if !tx.is_postgres() {
        return vec![format!("({})", vec!["?"; columns].join(",")); count].join(",");
    }
    let row = |row| {
        (1..=columns).map(|column| format!("${}", row * columns + column)).collect::<Vec<_>>().join(",")
    };
    (0..count).map(|index| format!("({})", row(index))).collect::<Vec<_>>().join(",")
}
