//! Many rows in one `INSERT`.

use super::{Sql, Tx, values::Param};
use crate::Result;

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
}

impl<const N: usize> Rows<N> {
    pub fn push(&mut self, row: [Param; N]) {
        self.rows.push(row);
    }

    pub async fn insert(self, tx: &mut Tx) -> Result<()> {
        let mut rows = self.rows.into_iter();
        while rows.len() > 0 {
            // Only a dozen lengths, so that each statement stays prepared.
            let count = if rows.len() < 8 { rows.len() } else { (rows.len() / 8 * 8).min(32) };
            let text = format!(
                "{} VALUES {} {}",
                self.table.insert,
                placeholders(count, N, tx),
                self.table.on_conflict
            );
            Sql { text: text.into(), params: rows.by_ref().take(count).flatten().collect() }
                .queue(tx)
                .await?;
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
