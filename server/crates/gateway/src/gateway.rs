//! The gateway's shared state, and the handles that it gives out.

use std::sync::Arc;

use purser_domain::time::Timestamp;
use tokio_util::task::TaskTracker;

use crate::{
    Operator, Result, Settings, Visitor, Workers,
    agents::{Authentication, SpendingRead, Uses},
    batches::Queues,
    db::{Database, Db},
    holders::{Keyring, Provider, RelyingParty},
    ledger::{Command, Memories, requests::Precedent},
    networks::{Monitors, Prices},
    outbound::Transport,
    push::{Apns, Vapid},
    relayer::Relayer,
    seams::{Clock, Entropy, Presence, Seams},
    secrets::{MasterKey, Vault},
    wakeups::Wakeups,
};

pub(crate) struct Core {
    pub settings: Settings,
    pub db: Db,
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    pub transport: Arc<dyn Transport>,
    pub presence: Arc<dyn Presence>,
    pub vault: Vault,
    pub keyring: Keyring,
    pub relying_party: RelyingParty,
    pub provider: Option<Provider>,
    pub vapid: Vapid,
    pub apns: Option<Apns>,
    pub uses: Uses,
    pub relayer: Relayer,
    pub monitors: Monitors,
    pub prices: Prices,
    pub memories: Memories,
    pub commands: Queues<Command>,
    pub authentications: Queues<Authentication>,
    pub precedents: Queues<Precedent>,
    pub spending_reads: Queues<SpendingRead>,
    pub wakeups: Wakeups,
    /// Work that must outlive the call that began it.
    pub tasks: TaskTracker,
}

impl Core {
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }
}

#[derive(Clone)]
pub struct Gateway(Arc<Core>);

impl Gateway {
    /// Migrates the database, and fails if `master_key` is not the one that it was made with.
    pub async fn open(
        settings: Settings,
        database: &Database,
        master_key: &MasterKey,
        seams: Seams,
    ) -> Result<Self> {
        let db = Db::open(database, seams.commits).await?;
        let vault = Vault::open(&db, master_key, seams.entropy.clone()).await?;
        Ok(Self(Arc::new(Core {
            relying_party: RelyingParty::new(&settings.public_url),
            provider: settings
                .provider
                .as_ref()
                .map(|provider| Provider::new(provider, &settings.public_url))
                .transpose()?,
            vapid: Vapid::new(&vault, &settings)?,
            apns: settings.apns.as_ref().map(Apns::new).transpose()?,
            uses: Uses::default(),
            relayer: Relayer::new(&vault, &settings.networks)?,
            monitors: Monitors::new(&settings.networks, &seams.chains)?,
            keyring: Keyring::default(),
            prices: Prices::default(),
            commands: Queues::default(),
            memories: Memories::default(),
            authentications: Queues::default(),
            precedents: Queues::default(),
            spending_reads: Queues::default(),
            wakeups: Wakeups::new(!db.is_embedded()),
            tasks: TaskTracker::new(),
            clock: seams.clock,
            entropy: seams.entropy,
            transport: seams.transport,
            presence: seams.presence,
            settings,
            db,
            vault,
        })))
    }

    pub fn visitor(&self) -> Visitor {
        Visitor { core: self.0.clone() }
    }

    pub fn operator(&self) -> Operator {
        Operator { core: self.0.clone() }
    }

    pub fn workers(&self) -> Workers {
        Workers { core: self.0.clone() }
    }

    /// Lets payments in flight record their outcome, then closes the database.
    pub async fn close(&self) {
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.db.close().await;
    }
}
