//! The job that an escrow is for, as its seller commits to it.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{B256, hex};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{Fault, digest, require};
use crate::{sanitize, sha256};

const MALFORMED: Fault = "has a malformed inputCommitment";

/// Written out again, it is the manifest that the input hash covers.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Commitment {
    version: String,
    algorithm: String,
    parts: Vec<Part>,
    #[serde(skip_serializing)]
    digest: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Part {
    name: String,
    canonicalization: Form,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    #[serde(skip_serializing)]
    content: Option<Value>,
    digest: String,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    Jcs,
    Raw,
}

/// A part that the seller left out because the buyer sent it.
#[derive(Clone, Debug)]
pub struct Unechoed(Form, String);

impl Unechoed {
    /// Whether it is the request's body or, as JSON, its query.
    pub fn is_of(&self, url: &Url, body: &str) -> bool {
        let query = serde_json::to_value(url.query_pairs().collect::<BTreeMap<_, _>>());
        let digests = match self.0 {
            Form::Raw => vec![sha256(body)],
            Form::Jcs => [serde_json::from_str(body), query]
                .iter()
                .flatten()
                .flat_map(|json| digest("", json))
                .collect(),
        };
        digests.iter().any(|digest| hex::encode(digest) == self.1)
    }
}

pub(super) struct Job {
    pub input_hash: B256,
    /// For the holder to read.
    pub echoed: Option<String>,
    pub unechoed: Vec<Unechoed>,
}

pub(super) fn read(commitment: &Value) -> Result<Job, Fault> {
    let commitment = Commitment::deserialize(commitment).map_err(|_| MALFORMED)?;
    let names: BTreeSet<_> =
        commitment.parts.iter().map(|part| &part.name).filter(|name| !name.is_empty()).collect();
    require(
        commitment.version == "1"
            && commitment.algorithm == "sha256"
            && names.len() == commitment.parts.len(),
        MALFORMED,
    )?;

    let (mut echoed, mut unechoed) = (Vec::new(), Vec::new());
    for part in &commitment.parts {
        let content = match (&part.content, part.canonicalization) {
            (None, form) => {
                unechoed.push(Unechoed(form, part.digest.clone()));
                continue;
            }
            (Some(json), Form::Jcs) => serde_jcs::to_vec(json).ok(),
            (Some(text), Form::Raw) => {
                text.as_str().and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok())
            }
        };
        let content = content.ok_or(MALFORMED)?;
        require(
            hex::encode(sha256(&content)) == part.digest,
            "commits to a job other than the one that it shows",
        )?;
        echoed.push(format!("{}: {}", part.name, String::from_utf8_lossy(&content)));
    }
    let input_hash = digest("masumi:x402:input:v1\n", &commitment)?;
    require(hex::encode(input_hash) == commitment.digest, "has an inputCommitment whose digest is wrong")?;
    Ok(Job { input_hash, echoed: sanitize::name(&echoed.join("; "), 500), unechoed })
}
