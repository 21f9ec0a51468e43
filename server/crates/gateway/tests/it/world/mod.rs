//! A gateway with one funded holder, and everything around it under the test's control.

mod chain;
mod endpoint;
mod exchange;
mod expiring;
mod seller;
mod shop;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
pub use chain::{Entry, MemoryChain, Sent};
use endpoint::Endpoint;
pub use exchange::Leg;
pub use expiring::ExpiringChain;
use parking_lot::Mutex;
use purser_chains::Connection as Link;
use purser_domain::{
    address::Address,
    catalogue,
    ids::AgentId,
    intent::Evidence,
    money::{Currency, Units},
    network::{Network, Networks},
    policy::{Ceilings, Policy},
    reason::Code,
    request::Request,
    time::{DAY, Timestamp},
};
use purser_gateway::{
    AgentHandle, Database, Error, Gateway, HolderHandle, Result, Settings,
    holders::{NewHolder, Proof},
    outbound::Transport,
    payments::{Call, Lookup, Paid, Purchase, Source},
    seams::{Clock, CommitHooks, Entropy, Presence, Seams, SystemEntropy},
    transfers::{Instruction, Order},
};
use seller::Reached;
pub use seller::{Manner, Seller};
use serde_json::{Value, json};
pub use shop::Shop;
use sqlx::{AssertSqlSafe, Connection};

pub const RECIPIENT: &str = "0x70997970c51812dc3a010c7d01b50e0d17dc79c8";
pub const USDC: u128 = 1_000_000;

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub struct TestClock(Mutex<Timestamp>);

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }
}

impl TestClock {
    pub fn advance(&self, by: Duration) {
        let mut now = self.0.lock();
        *now = *now + by;
    }
}

struct TestControlsOnly;

impl Presence for TestControlsOnly {
    fn accepts(&self, evidence: &Evidence, _: bool) -> bool {
        *evidence == Evidence::TestControl
    }
}

/// Each commit passes two points: before it, and after it. Once the countdown runs out, all fail.
pub struct Fuse(AtomicI64);

impl Fuse {
    pub fn blow_after(&self, points: i64) {
        self.0.store(points, Ordering::SeqCst);
    }

    fn pass(&self) -> Result<()> {
        if self.0.fetch_sub(1, Ordering::SeqCst) > 0 {
            Ok(())
        } else {
            Err(Error::Unavailable("crashed".into()))
        }
    }
}

#[async_trait]
impl CommitHooks for Fuse {
    async fn before(&self) -> Result<()> {
        self.pass()
    }

    async fn after(&self) -> Result<()> {
        self.pass()
    }
}

/// Every call to the chain or a seller passes this first.
#[async_trait]
pub trait Gate: Send + Sync {
    async fn pass(&self) {}
}

impl Gate for Fuse {}

pub struct World {
    pub gateway: Gateway,
    pub holder: HolderHandle,
    pub address: Address,
    pub outside: Outside,
}

/// What outlives a gateway process.
pub struct Outside {
    pub clock: Arc<TestClock>,
    pub chain: Arc<MemoryChain>,
    /// In place of `chain` and `seller`, on Solana and Cardano.
    pub expiring: Arc<ExpiringChain>,
    pub seller: Arc<Seller>,
    /// A second EVM network, for a test that sets it before starting a node.
    pub far: Option<Arc<MemoryChain>>,
    pub fuse: Arc<Fuse>,
    pub database: Database,
    network: &'static Network,
    folder: tempfile::TempDir,
}

pub fn network() -> &'static Network {
    catalogue::networks().called("base-sepolia").unwrap()
}

async fn new_postgres_database() -> Database {
    let server = std::env::var("TEST_POSTGRES_URL")
        .expect("run the tests with `make test`, or under scripts/with-postgres");
    let name = format!("test_{}", hex::encode((&SystemEntropy as &dyn Entropy).bytes::<8>()));
    let mut connection = sqlx::PgConnection::connect(&server).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
    Database::Postgres(url::Url::parse(&server).unwrap().join(&name).unwrap().into())
}

impl Outside {
    pub async fn new(engine: Engine, network: &'static Network) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = match engine {
            Engine::Sqlite => Database::Sqlite(folder.path().join("purser.db")),
            Engine::Postgres => new_postgres_database().await,
        };
        let clock = Arc::new(TestClock(Mutex::new("2030-01-01T12:00:00Z".parse().unwrap())));
        let chain = Arc::new(MemoryChain::new(clock.clone()));
        Self {
            seller: Arc::new(Seller::new(chain.clone(), network)),
            fuse: Arc::new(Fuse(i64::MAX.into())),
            far: None,
            expiring: Arc::new(ExpiringChain::new(clock.clone(), network)),
            clock,
            chain,
            database,
            network,
            folder,
        }
    }

    /// Another gateway on the same database: a second node, or the first after a restart.
    pub async fn node(&self) -> Gateway {
        self.node_with(Ceilings::default(), Arc::new(SystemEntropy), self.fuse.clone(), self.fuse.clone())
            .await
    }

    /// Changes the database behind the gateway's back.
    pub async fn tamper(&self, statements: &'static str) {
        let statements = AssertSqlSafe(format!("{statements}; UPDATE holders SET revision = 0"));
        match &self.database {
            Database::Sqlite(path) => {
                sqlx::raw_sql(statements)
                    .execute(&mut sqlx::SqliteConnection::connect(path.to_str().unwrap()).await.unwrap())
                    .await
                    .unwrap();
            }
            Database::Postgres(url) => {
                sqlx::raw_sql(statements)
                    .execute(&mut sqlx::PgConnection::connect(url).await.unwrap())
                    .await
                    .unwrap();
            }
        }
    }

    pub async fn node_with(
        &self,
        ceilings: Ceilings,
        entropy: Arc<dyn Entropy>,
        commits: Arc<dyn CommitHooks>,
        gate: Arc<dyn Gate>,
    ) -> Gateway {
        let far_network = catalogue::networks().called("sepolia").unwrap();
        let far = self.far.clone().map(|chain| {
            (far_network.id.clone(), Link::Evm(Arc::new(Endpoint { chain, gate: gate.clone() })))
        });
        let networks = Networks::new(
            [self.network].into_iter().chain(far.iter().map(|_| far_network)).cloned().collect(),
        );
        let settings =
            Settings { ceilings, ..Settings::new("https://purser.test".parse().unwrap(), networks) };
        let (transport, chain): (Arc<dyn Transport>, _) = if self.network.family.is_evm() {
            let seller =
                Arc::new(Reached { seller: self.seller.clone(), far: self.far.clone(), gate: gate.clone() });
            (seller, Link::Evm(Arc::new(Endpoint { chain: self.chain.clone(), gate })))
        } else {
            let both = Arc::new(expiring::Reached { chain: self.expiring.clone(), gate });
            (both.clone(), Link::through(self.network, both).unwrap())
        };
        let seams = Seams {
            clock: self.clock.clone(),
            entropy,
            transport,
            chains: [(self.network.id.clone(), chain)].into_iter().chain(far).collect(),
            presence: Arc::new(TestControlsOnly),
            commits,
        };
        Gateway::open(
            settings,
            &self.database,
            &hex::encode(purser_domain::sha256("master key")).parse().unwrap(),
            seams,
        )
        .await
        .unwrap()
    }
}

impl std::ops::Deref for World {
    type Target = Outside;

    fn deref(&self) -> &Outside {
        &self.outside
    }
}

impl World {
    pub async fn new(engine: Engine) -> Self {
        Self::on(engine, network(), Currency::Usd).await
    }

    /// The wallet holds 1,000 USDC.
    pub async fn on(engine: Engine, network: &'static Network, currency: Currency) -> Self {
        let outside = Outside::new(engine, network).await;
        let gateway = outside.node().await;
        let holder = gateway.operator().create_holder(&NewHolder { name: "Holder", currency }).await.unwrap();
        let address = holder.wallets().await.unwrap()[0].addresses.evm;
        outside.chain.set_balance(address, Units(1000 * USDC));
        Self { gateway, holder, address, outside }
    }

    /// Adds Sepolia, where the wallet's USDC then is. Returns that chain.
    pub async fn move_funds_far(&mut self) -> Arc<MemoryChain> {
        let far = Arc::new(MemoryChain::new(self.clock.clone()));
        far.set_balance(self.address, Units(100 * USDC));
        self.chain.set_balance(self.address, Units::ZERO);
        for chain in [&self.chain, &far] {
            chain.state().euros = Some(Units::ZERO);
        }
        self.outside.far = Some(far.clone());
        self.gateway = self.node().await;
        self.holder = self.gateway.operator().holder(&self.holder.holder().id).await.unwrap();
        far
    }

    pub async fn back_up(&self) -> Database {
        let file = self.folder.path().join("purser.backup");
        purser_gateway::back_up(&self.database, &file, self.clock.now(), drop).await.unwrap();
        Database::Sqlite(file)
    }

    /// Loses the database, and carries on from `backup` in a new one of the same kind.
    pub async fn restore(&mut self, backup: Database) {
        let fresh = match std::mem::replace(&mut self.outside.database, backup) {
            Database::Sqlite(_) => Database::Sqlite(self.folder.path().join("restored.db")),
            Database::Postgres(_) => new_postgres_database().await,
        };
        self.node().await.operator().restore_into(&fresh, drop).await.unwrap();
        self.outside.database = fresh;
        self.gateway = self.node().await;
        self.holder = self.gateway.operator().holder(&self.holder.holder().id).await.unwrap();
    }

    pub async fn policy(&self, changes: Value) -> Policy {
        open_policy(&self.holder, changes).await
    }

    pub async fn agent(&self, changes: Value) -> Agent {
        let policy = self.policy(changes).await;
        let (_, token) =
            self.holder.create_agent("Agent", &policy, DAY * 365, Proof::TestControl).await.unwrap();
        Agent::on(&self.gateway, token.expose()).await
    }

    pub async fn approve(&self, request: &Request) -> Result<Request> {
        let digest = self.holder.review(request.id()).await?.question.map(|question| question.digest);
        self.holder.approve(request.id(), digest.unwrap_or_default(), None, Proof::TestControl).await
    }

    /// Lets time pass and the chain finalize, then runs the workers once.
    pub async fn pass(&self, time: Duration) {
        self.clock.advance(time);
        self.chain.mine(MemoryChain::FINALITY + 1);
        self.work().await;
    }

    pub async fn work(&self) {
        let workers = self.gateway.workers();
        workers.run_jobs_once().await.unwrap();
        workers.relay_once(&network().id).await.unwrap();
        workers.watch_once(&network().id).await.unwrap();
    }
}

#[derive(Clone)]
pub struct Agent {
    pub handle: AgentHandle,
    pub token: String,
}

/// The seller charges the price in the path, in USDC.
pub fn purchase(price: &str, key: &str) -> Purchase {
    Purchase {
        call: Call::new(&format!("https://seller.test/{price}"), None, [].into(), None).unwrap(),
        source: Source::default(),
        key: key.into(),
        max_value: None,
        reason: None,
        repeat: true,
        wait: Duration::ZERO,
    }
}

pub fn codes(request: &Request) -> Vec<Code> {
    request.reasons().iter().map(|reason| reason.code).collect()
}

impl Agent {
    pub async fn on(gateway: &Gateway, token: &str) -> Self {
        Self {
            handle: gateway.visitor().authenticate_agent(token).await.unwrap().unwrap(),
            token: token.into(),
        }
    }

    pub async fn try_pay(&self, purchase: Purchase) -> Result<Request> {
        match self.handle.pay(purchase).await? {
            Paid::Request(report) => Ok(report.request),
            Paid::Free(_) => panic!("the seller asked for no payment"),
        }
    }

    pub async fn pay(&self, price: &str, key: &str) -> Request {
        self.try_pay(purchase(price, key)).await.unwrap()
    }

    pub fn id(&self) -> AgentId {
        self.handle.agent().id.clone()
    }

    pub async fn send(&self, usdc: &str, key: &str) -> Request {
        self.handle.send(order(usdc, "USDC"), under(key)).await.unwrap().request
    }

    pub async fn read(&self, request: &Request) -> Request {
        self.handle.status(Lookup::Id(request.id().clone()), Duration::ZERO).await.unwrap().request
    }

    /// What counts against the agent's 24 hours.
    pub async fn used_today(&self) -> String {
        self.handle.spending().await.unwrap()[0].of(network().realm).day.to_string()
    }
}

/// An autonomous policy with room to spare, but for `changes`.
pub async fn open_policy(holder: &HolderHandle, changes: Value) -> Policy {
    let open = json!({ "spending": true, "mode": "autonomous", "askNewPayee": false, "payees": "any", "protocols": ["x402", "send"],
            "perPayment": "50", "perDay": "200", "perMonth": "1000", "perMinute": 1000 });
    let mut policy = serde_json::to_value(holder.default_policy().await.unwrap()).unwrap();
    for fields in [open, changes] {
        policy.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }
    serde_json::from_value(policy).unwrap()
}

pub fn order(amount: &str, asset: &str) -> Order {
    Order { to: RECIPIENT.into(), asset: asset.into(), amount: amount.into() }
}

pub fn under(key: &str) -> Instruction {
    Instruction {
        source: Source::default(),
        key: key.into(),
        reason: None,
        repeat: true,
        wait: Duration::ZERO,
    }
}
