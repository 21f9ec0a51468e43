//! CSV downloads, streamed, that are safe to open in a spreadsheet.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, stream};
use purser_gateway::{Error, Result};

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{cell}")
    } else {
        cell
    }
}

fn encode<const N: usize>(rows: Vec<[String; N]>) -> Result<Vec<u8>> {
    // Quoted always, so that a program that splits on semicolons still sees one cell.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row.map(as_text))).map_err(Error::internal)?;
    writer.into_inner().map_err(|error| Error::internal(error.into_error()))
}

pub fn download<const N: usize>(
    name: &str,
    columns: [&str; N],
    pages: impl Stream<Item = Result<Vec<[String; N]>>> + Send + 'static,
) -> Response {
    // Without the byte order mark, Excel does not take it for UTF-8.
    let head = stream::iter([Ok("\u{feff}".into()), encode(vec![columns.map(str::to_owned)])]);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, Body::from_stream(head.chain(pages.map(|rows| encode(rows?))))).into_response()
}
