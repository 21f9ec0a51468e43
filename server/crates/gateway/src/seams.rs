//! Everything that the gateway takes from the outside world. The sandbox and tests supply their own.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use purser_chains::{ChainError, Connection};
use purser_domain::{
    intent::Evidence,
    network::{Network, NetworkId, Networks},
    time::Timestamp,
};
use rand::Rng;

use crate::{
    Error, Result,
    outbound::{GuardedClient, PrivateAccess, Transport},
};

pub struct Seams {
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    pub transport: Arc<dyn Transport>,
    pub chains: BTreeMap<NetworkId, Connection>,
    pub presence: Arc<dyn Presence>,
    pub commits: Arc<dyn CommitHooks>,
}

impl Seams {
    /// The real world.
    pub fn live(networks: &Networks, private_access: PrivateAccess) -> Result<Self> {
        let connect = |network: &Network| Ok((network.id.clone(), Connection::open(network)?));
        Ok(Self {
            clock: Arc::new(SystemClock),
            entropy: Arc::new(SystemEntropy),
            transport: Arc::new(GuardedClient::new(private_access).map_err(Error::internal)?),
            chains: networks
                .iter()
                .map(connect)
                .collect::<Result<_, ChainError>>()
                .map_err(Error::internal)?,
            presence: Arc::new(PasskeysOnly),
            commits: Arc::new(NoFaults),
        })
    }
}

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// The time by other people's clocks, which a test cannot move.
    fn outside_now(&self) -> Timestamp {
        self.now()
    }
}

pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the time")]
    fn now(&self) -> Timestamp {
        Timestamp::default() + SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }
}

pub trait Entropy: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

impl dyn Entropy + '_ {
    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill(&mut bytes);
        bytes
    }
}

pub struct SystemEntropy;

impl Entropy for SystemEntropy {
    #[expect(clippy::disallowed_methods, reason = "the one place that draws randomness")]
    fn fill(&self, bytes: &mut [u8]) {
        rand::rng().fill_bytes(bytes);
    }
}

/// Says whether anything less than a passkey assertion shows that the holder is there.
pub trait Presence: Send + Sync {
    fn accepts(&self, evidence: &Evidence, has_passkey: bool) -> bool;
}

pub struct PasskeysOnly;

impl Presence for PasskeysOnly {
    fn accepts(&self, _: &Evidence, _: bool) -> bool {
        false
    }
}

pub type Turn = Box<dyn Send + Sync>;

/// Runs around every commit, so that a test can fail it just before or just after it takes effect.
#[async_trait]
pub trait CommitHooks: Send + Sync {
    /// Awaited before each query or transaction, which holds what it returns until it ends.
    /// A simulation uses this to choose the order in which they run.
    async fn turn(&self) -> Option<Turn> {
        None
    }

    async fn before(&self) -> Result<()> {
        Ok(())
    }

    async fn after(&self) -> Result<()> {
        Ok(())
    }
}

pub struct NoFaults;

impl CommitHooks for NoFaults {}
