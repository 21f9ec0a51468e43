//! The audit trail: one hash chain per holder.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    address::Address,
    escrow::EscrowStage,
    ids::{AgentId, ClientId, DeviceId, KeyId, LeaseId, MerchantId, PassId, RequestId, SessionId, WalletId},
    intent::Evidence,
    money::{Micros, Units},
    network::NetworkId,
    news::Topic,
    policy::{Controls, Limit, PassRules, Policy},
    reason::Code,
    request::{Authority, Delivery, Status},
    terms::{Purpose, Terms},
    time::Timestamp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignInMethod {
    Passkey,
    Provider,
    /// One that the operator printed.
    Link,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event<'a> {
    HolderCreated,
    WalletAdded {
        wallet: &'a WalletId,
    },
    PasskeyAdded {
        credential: &'a str,
    },
    PhraseShown,
    BackupConfirmed,
    PasskeyRemoved {
        credential: &'a str,
        evidence: &'a Evidence,
    },
    PhraseExported,
    Restored {
        backed_up_at: Timestamp,
    },
    Reckoned {
        requests: usize,
    },
    RecoveryLinkIssued,
    Recovered,
    ProviderLinked {
        email: &'a str,
    },
    ProviderUnlinked,
    SignedIn {
        session: &'a SessionId,
        method: SignInMethod,
    },
    SignedOut {
        session: &'a SessionId,
    },
    SignedOutEverywhere,
    DeviceAdded {
        device: &'a DeviceId,
    },
    DeviceRemoved {
        device: &'a DeviceId,
    },
    NewsMuted {
        topics: &'a BTreeSet<Topic>,
    },
    AgentCreated {
        agent: &'a AgentId,
        client: Option<&'a ClientId>,
        policy: &'a Policy,
        evidence: &'a Evidence,
    },
    AgentAttached {
        agent: &'a AgentId,
        client: &'a ClientId,
        evidence: &'a Evidence,
    },
    PolicyChanged {
        agent: &'a AgentId,
        policy: &'a Policy,
        evidence: Option<&'a Evidence>,
    },
    PolicyTightened {
        agent: &'a AgentId,
        limit: Limit,
        value: Micros,
    },
    TighteningLifted {
        agent: &'a AgentId,
        evidence: &'a Evidence,
    },
    ControlsChanged {
        controls: &'a Controls,
        evidence: Option<&'a Evidence>,
    },
    PassChanged {
        pass: &'a PassId,
        rules: &'a PassRules,
        evidence: Option<&'a Evidence>,
    },
    PaymentTokenMinted {
        agent: &'a AgentId,
        merchant: MerchantId,
        units: Units,
    },
    MerchantChanged {
        merchant: MerchantId,
        change: &'a MerchantChange<'a>,
        evidence: Option<&'a Evidence>,
    },
    LeaseEnded {
        lease: &'a LeaseId,
    },
    TransactionSigned {
        request: &'a RequestId,
        nonce: u64,
        hash: B256,
        is_empty: bool,
    },
    EscrowMoved {
        request: &'a RequestId,
        stage: EscrowStage,
        output: &'a str,
    },
    AgentRevoked {
        agent: &'a AgentId,
    },
    TokensIssued {
        agent: &'a AgentId,
    },
    TokensRevoked {
        agent: &'a AgentId,
        because: &'a str,
    },
    /// A request was made, or its terms or authority changed.
    RequestDecided {
        request: &'a RequestId,
        agent: Option<&'a AgentId>,
        status: Status,
        purpose: &'a Purpose,
        terms: Option<&'a Terms>,
        authority: Option<&'a Authority>,
        reasons: Vec<Code>,
    },
    RequestMoved {
        request: &'a RequestId,
        status: Status,
        delivery: Delivery,
        transaction: Option<&'a str>,
        reasons: Vec<Code>,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum MerchantChange<'a> {
    Open {
        name: &'a str,
        network: &'a NetworkId,
        payout: Address,
    },
    Payout(Address),
    /// A keyed digest of the address, which may be a secret.
    Webhook(Option<B256>),
    AddKey {
        name: &'a str,
        scopes: Vec<&'static str>,
    },
    RevokeKey(&'a KeyId),
    Terminal {
        terminal: &'a str,
        daily_cap: Option<Units>,
        is_active: bool,
    },
    Verified(bool),
}

/// The newest link of a chain. An empty chain has sequence zero and a hash of zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub sequence: i64,
    pub hash: B256,
}

impl Head {
    pub fn followed_by(self, at: Timestamp, event_json: &str) -> Self {
        let sequence = self.sequence + 1;
        let hash = Sha256::new()
            .chain_update(self.hash)
            .chain_update(sequence.to_be_bytes())
            .chain_update(at.millis().to_be_bytes())
            .chain_update(event_json)
            .finalize();
        Self { sequence, hash: B256::new(hash.into()) }
    }
}
