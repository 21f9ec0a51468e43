//! The HTTP request that an agent wants to buy the answer to.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use purser_domain::{ids::RequestId, policy::Site, request::Ask, sanitize, terms::Purpose, x402::Lock};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Error, Result,
    db::sql,
    gateway::Core,
    outbound::{Bounds, Outgoing},
    secrets::Vault,
};

const MAX_URL_BYTES: usize = 4096;
const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 16 * 1024;
const MAX_BODY_BYTES: usize = 256 * 1024;
const METHODS: [Method; 5] = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
/// These describe the connection or carry the payment, so only Purser sets them.
const RESERVED_HEADERS: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "payment-signature",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-payment",
];

/// The part of a call that may hold secrets. It is stored only sealed, and never shown or logged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Private {
    headers: BTreeMap<String, String>,
    body: Option<String>,
}

#[derive(Clone)]
pub struct Call {
    method: Method,
    url: Url,
    site: Site,
    private: Private,
    /// The agent wants the money locked until the job is done.
    pub(super) escrow: bool,
}

impl Call {
    pub fn new(
        url: &str,
        method: Option<&str>,
        headers: BTreeMap<String, String>,
        body: Option<String>,
    ) -> Result<Self> {
        let (url, site) = parse_url(url)?;
        let wanted = method.map(str::trim).filter(|method| !method.is_empty()).unwrap_or("GET");
        let method = METHODS.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(wanted));
        let method =
            method.ok_or_else(|| Error::invalid("method must be GET, POST, PUT, PATCH or DELETE."))?;
        let body = body.filter(|body| !body.is_empty());
        match &body {
            Some(_) if method == Method::GET => {
                return Err(Error::invalid("A GET has no body. Set method to POST to send one."));
            }
            Some(body) if body.len() > MAX_BODY_BYTES => {
                return Err(Error::invalid("body can be at most 256 KiB."));
            }
            _ => {}
        }
        if headers.len() > MAX_HEADERS
            || headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES
        {
            return Err(Error::invalid("headers can number at most 32 and total at most 16 KiB."));
        }
        let headers = headers
            .iter()
            .map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().to_owned()))
            .collect();
        let call = Self { method, url, site, private: Private { headers, body }, escrow: false };
        call.header_map()?;
        Ok(call)
    }

    pub(super) async fn load(core: &Core, ask: &Ask) -> Result<Self> {
        let Purpose::X402 { method, url, escrow, .. } = &ask.purpose else {
            return Err(Error::internal("a transfer has no call"));
        };
        let sealed = sql!("SELECT sealed_call FROM calls WHERE request_id = $1", &ask.id)
            .optional::<Vec<u8>>(&core.db)
            .await?;
        let Private { headers, body } = match sealed {
            Some(sealed) => core.vault.unseal_json(&format!("call {}", ask.id), &sealed)?,
            None => Private::default(),
        };
        let call = Self::new(url, Some(method), headers, body)?.in_escrow(*escrow);
        // Only the very call that was approved is made. Its secrets are gone if another worker has just finished.
        if call.purpose(&core.vault)? == ask.purpose {
            Ok(call)
        } else {
            Err(Error::Conflict("The request is already over."))
        }
    }

    pub(super) fn seal(&self, vault: &Vault, request: &RequestId) -> Result<Option<Vec<u8>>> {
        if self.private == Private::default() {
            return Ok(None);
        }
        vault.seal_json(&format!("call {request}"), &self.private).map(Some)
    }

    pub(super) fn purpose(&self, vault: &Vault) -> Result<Purpose> {
        let call_digest =
            vault.digest("call", &serde_json::to_vec(&(self.method.as_str(), &self.url, &self.private))?);
        Ok(Purpose::X402 {
            method: self.method.to_string(),
            url: self.url.to_string(),
            site: self.site.clone(),
            call_digest,
            escrow: self.escrow,
        })
    }

    pub fn in_escrow(self, escrow: bool) -> Self {
        Self { escrow, ..self }
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Whether what the seller committed to without showing it is what this call sends.
    pub(super) fn is_job_of(&self, lock: &Lock) -> bool {
        lock.unechoed
            .iter()
            .all(|part| part.is_of(&self.url, self.private.body.as_deref().unwrap_or_default()))
    }

    pub(super) fn site(&self) -> &Site {
        &self.site
    }

    pub(super) fn outgoing(&self, bounds: Bounds) -> Result<Outgoing> {
        let body = self
            .private
            .body
            .clone()
            .map(Bytes::from)
            .or_else(|| (self.method != Method::GET).then(Bytes::new));
        Ok(Outgoing {
            method: self.method.clone(),
            url: self.url.clone(),
            headers: self.header_map()?,
            body,
            bounds,
        })
    }

    fn header_map(&self) -> Result<HeaderMap> {
        let mut map = HeaderMap::new();
        for (name, value) in &self.private.headers {
            let refuse = |why| Error::Invalid(format!("The header “{}” {why}.", sanitize::line(name, 60)));
            if RESERVED_HEADERS.contains(&name.as_str()) {
                return Err(refuse("is set by Purser; leave it out"));
            }
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| refuse("has a value with a line break or a control character"))?;
            value.set_sensitive(true);
            map.insert(HeaderName::try_from(name).map_err(|_| refuse("does not have a valid name"))?, value);
        }
        if let Some(body) = &self.private.body {
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok();
            let content_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
            map.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        }
        Ok(map)
    }
}

fn parse_url(text: &str) -> Result<(Url, Site)> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let (site, mut url) = url.and_then(|url| Some((Site::of(&url)?, url))).ok_or_else(|| {
        Error::invalid("url must be a full address, such as https://api.example.com/report.")
    })?;
    url.set_fragment(None);
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(Error::invalid("url can be at most 4,096 bytes."));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::invalid(
            "url cannot hold a user name or password. Send an Authorization header instead.",
        ));
    }
    Ok((url, site))
}
