//! A gateway with one funded holder, and everything around it under the test's control.

mod chain;
mod seller;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
pub use chain::MemoryChain;
use parking_lot::Mutex;
use purser_domain::{
    address::Address,
    catalogue,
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
    payments::{Call, Lookup, Paid, Purchase, Source},
    seams::{Clock, CommitHooks, Entropy, Presence, Seams, SystemEntropy},
};
pub use seller::{Manner, Seller};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection};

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
    pub seller: Arc<Seller>,
    pub fuse: Arc<Fuse>,
    pub database: Database,
    _folder: tempfile::TempDir,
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
    pub async fn new(engine: Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = match engine {
            Engine::Sqlite => Database::Sqlite(folder.path().join("purser.db")),
            Engine::Postgres => new_postgres_database().await,
        };
        let clock = Arc::new(TestClock(Mutex::new("2030-01-01T12:00:00Z".parse().unwrap())));
        let chain = Arc::new(MemoryChain::new(clock.clone()));
        Self {
            seller: Arc::new(Seller::new(chain.clone())),
            fuse: Arc::new(Fuse(i64::MAX.into())),
            clock,
            chain,
            database,
            _folder: folder,
        }
    }

    /// Another gateway on the same database: a second node, or the first after a restart.
    pub async fn node(&self) -> Gateway {
        let settings = Settings {
            public_url: "https://purser.test".parse().unwrap(),
            networks: Networks::new(vec![network().clone()]),
            ceilings: Ceilings::default(),
            redirect_uris: Vec::new(),
            push_contact: None,
        };
        let seams = Seams {
            clock: self.clock.clone(),
            entropy: Arc::new(SystemEntropy),
            transport: self.seller.clone(),
            chains: [(network().id.clone(), self.chain.clone() as _)].into(),
            presence: Arc::new(TestControlsOnly),
            commits: self.fuse.clone(),
        };
        Gateway::open(settings, &self.database, &"42".repeat(32).parse().unwrap(), seams).await.unwrap()
    }
}

impl std::ops::Deref for World {
    type Target = Outside;

    fn deref(&self) -> &Outside {
        &self.outside
    }
}

impl World {
    /// The wallet holds 1,000 USDC.
    pub async fn new(engine: Engine) -> Self {
        let outside = Outside::new(engine).await;
        let gateway = outside.node().await;
        let holder = gateway
            .operator()
            .create_holder(&NewHolder { name: "Holder", currency: Currency::Usd })
            .await
            .unwrap();
        let address = holder.wallets().await.unwrap()[0].evm_address;
        outside.chain.set_balance(address, Units(1000 * USDC));
        Self { gateway, holder, address, outside }
    }

    /// An autonomous policy with room to spare, but for `changes`.
    pub async fn policy(&self, changes: Value) -> Policy {
        let open = json!({ "spending": true, "mode": "autonomous", "askNewPayee": false, "payees": "any", "protocols": ["x402"],
            "perPayment": "50", "perDay": "200", "perMonth": "1000", "perMinute": 1000 });
        let mut policy = serde_json::to_value(self.holder.default_policy().await.unwrap()).unwrap();
        for fields in [open, changes] {
            policy.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        serde_json::from_value(policy).unwrap()
    }

    pub async fn agent(&self, changes: Value) -> Agent {
        let policy = self.policy(changes).await;
        let (_, token) =
            self.holder.create_agent("Agent", &policy, DAY * 365, Proof::TestControl).await.unwrap();
        Agent::on(&self.gateway, token.expose()).await
    }

    pub async fn approve(&self, request: &Request) -> Result<Request> {
        let digest = self.holder.review(request.id()).await?.question.map(|question| question.digest);
        self.holder.approve(request.id(), digest.unwrap_or_default(), Proof::TestControl).await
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

    pub async fn read(&self, request: &Request) -> Request {
        self.handle.status(Lookup::Id(request.id().clone()), Duration::ZERO).await.unwrap().request
    }

    /// What counts against the agent's 24 hours.
    pub async fn used_today(&self) -> String {
        self.handle.spending().await.unwrap()[0].of(network().realm).day.to_string()
    }
}
