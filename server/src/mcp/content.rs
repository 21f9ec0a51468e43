//! How a seller's response is shown to an agent.

use base64::{Engine, prelude::BASE64_STANDARD};
use purser_domain::request::Delivery;
use purser_gateway::{Error, Result, payments::Response};
use rmcp::model::{ContentBlock, ResourceContents};
use schemars::JsonSchema;
use serde::Serialize;

use super::envelope::{MAX_STRING, Output};

/// A larger file is paged as base64, since clients refuse a larger message.
const MAX_ATTACHMENT: usize = 3 * 1024 * 1024;
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    status: u16,
    content_type: Option<String>,
    body: String,
    /// For a file: "attachment" if it comes beside this result, or else "base64".
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<String>,
    /// Pass it as offset to get_approval_status to read on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_bytes: Option<usize>,
    /// The seller sent more than was kept.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Free {
    /// The resource asked for no payment, so there is no request.
    free: bool,
    delivery: Delivery,
    response: Page,
    next: &'static str,
}

/// What a tool gives, unless the resource turns out to be free.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum OrFree<T> {
    Priced(T),
    Free(Free),
}

fn is_attached(response: &Response) -> bool {
    response.text().is_none() && response.body.len() <= MAX_ATTACHMENT
}

/// A file goes beside the data, as an image if a model can look at it.
pub fn attachment(response: &Response, name: &str) -> Option<ContentBlock> {
    let (kind, bytes) =
        is_attached(response).then(|| (response.media_type(), BASE64_STANDARD.encode(&response.body)))?;
    Some(if IMAGES.contains(&kind.as_str()) && !response.is_truncated {
        ContentBlock::image(bytes, kind)
    } else {
        ContentBlock::resource(
            ResourceContents::blob(bytes, format!("purser://responses/{name}")).with_mime_type(kind),
        )
    })
}

/// Nothing is stored, so all that was read is given at once.
pub fn free<T>(response: &Response) -> Result<Output<OrFree<T>>> {
    let mut shown = page(response, 0)?;
    shown.truncated |= shown.next_offset.take().is_some();
    let next = "This resource is free: no money moved and no idempotencyKey was used up. If the body is truncated, fetch the url yourself.";
    let data = OrFree::Free(Free { free: true, delivery: Delivery::Delivered, response: shown, next });
    Ok(Output { data, attachment: attachment(response, "free") })
}

/// One page of a body, from a byte offset. Text stays text; a file is attached, or paged as base64.
pub fn page(response: &Response, offset: usize) -> Result<Page> {
    let (bytes, text) = (&response.body, response.text());
    let total = text.map_or(bytes.len(), str::len);
    if offset > total {
        return Err(Error::Invalid(format!(
            "offset is past the end of the response, which has {total} bytes."
        )));
    }
    let (body, end, encoding) = match text {
        Some(text) => {
            let (start, end) =
                (text.floor_char_boundary(offset), text.floor_char_boundary(offset + MAX_STRING - 4));
            (text.get(start..end).unwrap_or_default().to_owned(), end, None)
        }
        None if is_attached(response) => (String::new(), total, Some("attachment")),
        None => {
            let end = total.min(offset + MAX_STRING / 4 * 3);
            (BASE64_STANDARD.encode(bytes.get(offset..end).unwrap_or_default()), end, Some("base64"))
        }
    };
    Ok(Page {
        status: response.status,
        content_type: response.content_type.clone(),
        body,
        encoding,
        location: response.location.clone(),
        next_offset: (end < total).then_some(end),
        total_bytes: (end - offset.min(end) < total).then_some(total),
        truncated: response.is_truncated,
    })
}
