//! What a passkey assertion can be asked to vouch for, and the challenge that binds it.

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    audit::MerchantChange,
    ids::{AgentId, ConnectionId, MerchantId, PassId, RequestId, SessionId},
    money::Currency,
    policy::{Controls, LeaseTerms, PassRules, Policy, Tightening},
    terms::{Purpose, Terms},
    time::Timestamp,
};

/// Everything that a holder agrees to when they approve a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub request: RequestId,
    pub agent: Option<AgentId>,
    pub purpose: Purpose,
    pub terms: Terms,
    pub currency: Currency,
    pub expires_at: Timestamp,
    /// The holder lets this request pass the agent's own limits.
    pub over_limit: bool,
    pub lease: Option<LeaseTerms>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Intent<'a> {
    SignIn,
    Approve(&'a Approval),
    /// The digest of `Approve` for each request of a burst.
    ApproveAll(&'a [B256]),
    /// A keyed digest of its address.
    AddTopic(B256),
    PairApp,
    SetPolicy {
        agent: &'a AgentId,
        policy: &'a Policy,
    },
    Connect {
        connection: &'a ConnectionId,
        policy: &'a Policy,
    },
    Attach {
        connection: &'a ConnectionId,
        agent: &'a AgentId,
        policy: &'a Policy,
    },
    CreateAgent {
        name: &'a str,
        policy: &'a Policy,
        seconds: u64,
    },
    ReplaceToken {
        agent: &'a AgentId,
        seconds: u64,
    },
    CreateKey {
        pass: &'a PassId,
        name: &'a str,
        policy: &'a Policy,
    },
    SetPass {
        pass: &'a PassId,
        rules: &'a PassRules,
    },
    Merchant {
        merchant: Option<MerchantId>,
        change: &'a MerchantChange<'a>,
    },
    AddPasskey,
    RemovePasskey {
        credential: &'a str,
    },
    LinkProvider,
    /// One, or else all.
    EndSessions(Option<&'a SessionId>),
    ShowPhrase,
    SetControls(&'a Controls),
    LiftTightening {
        agent: &'a AgentId,
        tightening: &'a Tightening,
    },
}

impl Intent<'_> {
    /// SHA-256 of the intent's compact JSON, whose fields come in the order declared.
    pub fn digest(&self) -> Result<B256, serde_json::Error> {
        Ok(crate::sha256(serde_json::to_vec(self)?))
    }

    /// The WebAuthn challenge: SHA-256 of the digest and a single-use nonce.
    pub fn challenge(&self, nonce: B256) -> Result<B256, serde_json::Error> {
        Ok(B256::new(Sha256::new().chain_update(self.digest()?).chain_update(nonce).finalize().into()))
    }
}

/// How the holder showed that they were there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Evidence {
    /// With the public key that it was checked against, so that a receipt can check it again.
    Passkey {
        nonce: B256,
        assertion: serde_json::Value,
        credential: serde_json::Value,
        /// Set when the assertion is over `ApproveAll` of these.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        burst: Vec<B256>,
    },
    /// A signed-in session with no passkey. Only the sandbox accepts it.
    Session,
    /// A test control. Only the sandbox accepts it.
    TestControl,
}
