//! Seeded histories of the real gateway and database under every fault at once, judged by an independent model.
//!
//! `SIMULATION_SEEDS=100..200` picks the histories. A failure names its seed, and replays from it exactly.

mod expiring;
mod model;
mod moves;
mod routes;
mod scheduler;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use model::{AgentModel, CEILING, Model};
use parking_lot::Mutex;
use purser_domain::{
    ids::AgentId,
    money::{Currency, Micros, Units},
    policy::{Ceilings, Policy},
    request::{Request, Status},
    time::{DAY, MINUTE},
};
use purser_gateway::{
    Gateway, HolderHandle,
    holders::{NewHolder, Proof},
    records,
};
use scheduler::{Dice, Process};

use crate::world::{Engine, MemoryChain, Outside, USDC, network, open_policy};

const MOVES: usize = 900;
const AGENTS: usize = 3;

/// All that a move can reach, for one life of the process.
#[derive(Clone)]
struct Stage {
    dice: Arc<Dice>,
    outside: Arc<Outside>,
    model: Arc<Mutex<Model>>,
    process: Arc<Process>,
    gateway: Gateway,
    holder: HolderHandle,
    /// Each agent's id and token.
    agents: Arc<Vec<(AgentId, String)>>,
    base_policy: Policy,
    freezing: Arc<tokio::sync::Mutex<()>>,
}

async fn boot(outside: &Outside, dice: &Arc<Dice>) -> (Arc<Process>, Gateway) {
    let process = Arc::new(Process::new(dice.clone()));
    let ceilings = Ceilings { per_day: Micros::new(CEILING as i64).unwrap(), ..Ceilings::default() };
    let gateway = outside.node_with(ceilings, dice.clone(), process.clone(), process.clone()).await;
    gateway.workers().resume_jobs().await.unwrap();
    (process, gateway)
}

impl Stage {
    async fn new(seed: u64) -> Self {
        let (dice, outside) =
            (Arc::new(Dice::new(seed)), Arc::new(Outside::new(Engine::Sqlite, network()).await));
        let (process, gateway) = boot(&outside, &dice).await;
        let holder = gateway
            .operator()
            .create_holder(&NewHolder { name: "Holder", currency: Currency::Usd })
            .await
            .unwrap();
        outside.chain.set_balance(
            holder.wallets().await.unwrap()[0].addresses.evm,
            Units(dice.pick(&[9, 1000, 1000]).unwrap() * USDC),
        );
        let base_policy = open_policy(&holder, serde_json::json!({ "deadlineSeconds": 120 })).await;
        let mut stage = Self {
            dice,
            outside,
            model: Arc::default(),
            process,
            gateway,
            holder,
            agents: Arc::default(),
            base_policy,
            freezing: Arc::default(),
        };
        let mut agents = Vec::new();
        for _ in 0..AGENTS {
            let rules = stage.random_rules();
            let (id, token) = stage
                .holder
                .create_agent("Agent", &stage.policy(rules), DAY * 365, Proof::TestControl)
                .await
                .unwrap();
            agents.push((id, token.expose().to_owned()));
            stage
                .model
                .lock()
                .agents
                .push(AgentModel { rules: vec![(rules, None)], ..AgentModel::default() });
        }
        stage.agents = agents.into();
        stage.process.is_scheduled.store(true, SeqCst);
        stage
    }

    async fn restart(&mut self) {
        (self.process, self.gateway) = boot(&self.outside, &self.dice).await;
        self.holder = self.gateway.operator().newest_holder().await.unwrap().unwrap();
        self.freezing = Arc::default();
        self.model.lock().agents.iter_mut().for_each(|agent| agent.is_being_edited = false);
        self.process.is_scheduled.store(true, SeqCst);
    }

    fn check(&self) -> Result<(), String> {
        let mut model = self.model.lock();
        model.tick += 1;
        model.check(&self.outside, self.holder.now())
    }

    /// Runs a call, and everything else that is under way, to the end.
    async fn finish<T: Send + 'static>(
        &self,
        call: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, String> {
        let task = tokio::spawn(call);
        while self.process.step().await {
            self.check()?;
        }
        task.await.map_err(|panic| panic.to_string())
    }

    /// Stops the faults and gives the workers time. Returns every request.
    async fn recover(&self) -> Result<Vec<Request>, String> {
        self.process.may_crash.store(false, SeqCst);
        self.heal();
        self.finish(async {}).await?;
        for _ in 0..12 {
            self.outside.chain.include_waiting();
            self.check()?;
            self.outside.clock.advance(MINUTE * 6);
            self.outside.chain.mine(MemoryChain::FINALITY + 1);
            let (workers, holder) = (self.gateway.workers(), self.holder.clone());
            let requests = self.finish(async move {
                workers.run_jobs_once().await.unwrap();
                workers.watch_once(&network().id).await.unwrap();
                holder.search(&Default::default(), 1000, None).await.unwrap().items
            });
            let requests: Vec<_> = requests.await?.into_iter().map(|listed| listed.request).collect();
            if requests
                .iter()
                .all(|request| request.is_answered() && request.steps().iter().all(|step| !step.is_open()))
            {
                return Ok(requests);
            }
        }
        Err("a request was still open an hour after the faults stopped".into())
    }

    async fn reconcile(&self, requests: &[Request]) -> Result<(), String> {
        let mut settled = BTreeMap::<_, (usize, u128)>::new();
        for request in requests.iter().filter(|request| request.status() == Status::Settled) {
            let entry = settled.entry(moves::wish_of(request, self.model.lock().wishes.len())).or_default();
            *entry = (entry.0 + 1, entry.1 + request.payment().unwrap().0.amount.units.0);
        }
        let landed = self.model.lock().landed(&self.outside)?;
        if settled != landed {
            return Err(format!("the ledger says {settled:?} and the chain says {landed:?}"));
        }
        self.process.is_scheduled.store(false, SeqCst);
        self.outside.clock.advance(DAY * 31);
        let left_over = self.holder.spending().await.unwrap().of(network().realm).month;
        if left_over != Micros::ZERO {
            return Err(format!("{left_over} still counts a month later"));
        }
        let audit = records::verify_audit(&self.outside.database, |_, _| {}).await.unwrap();
        audit.into_iter().find_map(|chain| chain.fault).map_or(Ok(()), Err)
    }
}

/// Returns every request, and how often the process crashed.
async fn history(seed: u64) -> Result<History, String> {
    let (mut stage, mut crashes, mut tasks) = (Stage::new(seed).await, 0, Vec::new());
    for _ in 0..MOVES {
        if stage.dice.one_in(12) {
            stage.disturb();
        } else if stage.dice.one_in(22) || !stage.process.step().await {
            tasks.push(tokio::spawn(stage.clone().act()));
        }
        stage.check()?;
        if stage.process.has_crashed.load(SeqCst) {
            crashes += 1;
            stage.restart().await;
        }
    }
    let requests = stage.recover().await?;
    scheduler::check_ended(tasks).await?;
    stage.reconcile(&requests).await.map(|()| (requests, crashes))
}

type History = (Vec<Request>, usize);

fn run(seed: u64, history: impl Future<Output = Result<History, String>>) -> History {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().event_interval(u32::MAX).build().unwrap();
    runtime.block_on(history).unwrap_or_else(|why| {
        panic!("seed {seed}: {why}\nreplay it with SIMULATION_SEEDS={seed}..{}", seed + 1)
    })
}

/// Runs every seed, and returns how many requests of each kind ended each way.
fn run_all<F: Future<Output = Result<History, String>>>(
    name: &str,
    usual: &str,
    history: impl Fn(u64) -> F,
) -> BTreeMap<String, usize> {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| usual.into());
    let (from, to) = seeds
        .split_once("..")
        .map(|(from, to)| (from.parse().unwrap(), to.parse().unwrap()))
        .expect("SIMULATION_SEEDS is FROM..TO");
    let mut tally = BTreeMap::<String, usize>::new();
    for seed in from..to {
        let (requests, crashes) = run(seed, history(seed));
        *tally.entry("crashes".into()).or_default() += crashes;
        for request in requests {
            *tally
                .entry(format!("{:?} {:?}", request.ask.purpose.protocol(), request.status()))
                .or_default() += 1;
        }
    }
    println!("{name}, seeds {seeds}: {tally:?}");
    tally
}

#[test]
fn no_history_breaks_a_money_rule() {
    run_all("EVM", "0..100", history);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..4 {
        let told = || serde_json::to_string(&run(seed, history(seed))).unwrap();
        assert_eq!(told(), told(), "seed {seed}");
    }
}
