//! A request's receipt and content, as files.

use axum::{
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use purser_domain::ids::RequestId;
use purser_gateway::{Error, payments};

use crate::web::{Result, SignedIn};

/// Types that are safe to name by their extension. Anything else, a web page included, is plain data.
const EXTENSIONS: [(&str, &str); 6] = [
    ("application/json", "json"),
    ("application/pdf", "pdf"),
    ("image/png", "png"),
    ("image/jpeg", "jpg"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
];

const INERT: &str = "sandbox; default-src 'none'";

/// Never rendered, so that a seller's content cannot run in this origin.
fn attachment(name: String, body: Vec<u8>) -> Response {
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_SECURITY_POLICY, INERT)];
    (headers, [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))], body)
        .into_response()
}

pub async fn receipt(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Response> {
    let receipt = holder.receipt(&id).await?;
    Ok(attachment(format!("{id}.receipt.json"), format!("{receipt:#}\n").into_bytes()))
}

pub async fn content(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Response> {
    let response = holder.review(&id).await?.report.response.ok_or(Error::NotFound("content"))?;
    let known = EXTENSIONS
        .into_iter()
        .find(|(kind, _)| response.media_type() == *kind)
        .map(|(_, extension)| extension);
    let extension = known.unwrap_or(if response.text().is_some() { "txt" } else { "bin" });
    Ok(attachment(format!("{id}.{extension}"), response.body))
}

/// Only kinds of picture that cannot hold a script.
pub(super) fn picture_type(response: &payments::Response) -> Option<&'static str> {
    EXTENSIONS
        .into_iter()
        .map(|(kind, _)| kind)
        .find(|kind| kind.starts_with("image/") && response.media_type() == *kind)
}

pub async fn image(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Response> {
    let response = holder.review(&id).await?.report.response.ok_or(Error::NotFound("content"))?;
    let kind = picture_type(&response).ok_or(Error::NotFound("picture"))?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, INERT)], response.body)
        .into_response())
}
