//! Histories of purchases that need a swap, a bridge or both, while either chain fails and the holder freezes or revokes.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use parking_lot::Mutex;
use purser_domain::{
    catalogue,
    money::{Currency, Micros, Units},
    policy::Controls,
    request::{Request, Status},
    route::Action,
    time::DAY,
};
use purser_gateway::{
    Gateway, Result,
    holders::{NewHolder, Proof},
};
use serde_json::json;

use super::{History, boot, run_all, scheduler::Dice};
use crate::world::{Engine, Leg, Manner, MemoryChain, Outside, USDC, network, open_policy, purchase};

const MOVES: usize = 2500;
const WISHES: usize = 3;

#[derive(Clone)]
struct Stage {
    dice: Arc<Dice>,
    gateway: Gateway,
    token: String,
    /// Every leg of every request that the holder began to approve.
    approved: Arc<Mutex<BTreeSet<(&'static str, u128)>>>,
}

impl Stage {
    async fn work(&self) -> Result<()> {
        for name in ["base-sepolia", "sepolia"] {
            drop(self.gateway.workers().watch_once(&catalogue::networks().called(name).unwrap().id).await);
        }
        self.gateway.workers().run_jobs_once().await.map(drop)
    }

    async fn act(self) -> Result<()> {
        let (dice, holder) = (&self.dice, self.gateway.operator().newest_holder().await?.unwrap());
        match dice.below(100) {
            0..10 => {
                let Some(agent) = self.gateway.visitor().authenticate_agent(&self.token).await? else {
                    return Ok(());
                };
                let price = ["1.01", "2.03", "3.07"][dice.below(WISHES)];
                agent.pay(purchase(price, price)).await.map(drop)
            }
            10..25 => {
                let Some(listed) = dice.pick(&holder.inbox().await?) else { return Ok(()) };
                let Some(question) = holder.review(listed.request.id()).await?.question else {
                    return Ok(());
                };
                let legs = listed.request.terms().unwrap().legs().iter();
                self.approved.lock().extend(legs.map(|leg| (leg.action.name(), leg.transfer.amount.units.0)));
                holder.approve(listed.request.id(), question.digest, None, Proof::TestControl).await.map(drop)
            }
            25..29 => {
                let frozen = dice.one_in(5);
                holder
                    .change_controls(|controls| Controls { frozen, ..controls }, Proof::TestControl)
                    .await
                    .map(drop)
            }
            29 if dice.one_in(4) => holder.revoke_agent(&holder.agents(None, 1).await?[0].id).await.map(drop),
            _ => self.work().await,
        }
    }
}

fn pass(outside: &Outside, chains: [&MemoryChain; 2], seconds: u64, blocks: u64) {
    outside.clock.advance(Duration::from_secs(seconds));
    chains.iter().for_each(|chain| chain.mine(blocks));
}

fn disturb(outside: &Outside, chains: [&MemoryChain; 2], dice: &Dice) {
    let chain = dice.pick(&chains).unwrap();
    match dice.below(100) {
        0..45 => pass(
            outside,
            chains,
            dice.pick(&[2, 4, 16, 16, 31, 130]).unwrap(),
            dice.pick(&[1, 3, 7]).unwrap(),
        ),
        45..75 => chain.include_waiting(),
        75..80 => chain.reorganise(1 + dice.below(6) as u64),
        80..84 => chain.state().is_down = dice.one_in(6),
        84..88 => chain.state().lag = dice.pick(&[0, 0, 2]).unwrap(),
        88..93 => chain.state().reverts = dice.one_in(4),
        93..96 => chain.state().market.base_fee = dice.pick(&[1, 1, 2, 5]).unwrap() * 100_000_000,
        _ => {
            outside.seller.state().manner = dice
                .pick(&[Manner::Honest, Manner::Honest, Manner::Hoards, Manner::HangsUp, Manner::Down])
                .unwrap()
        }
    }
}

fn named(leg: Leg) -> (&'static str, u128) {
    match leg {
        Leg::Allow { units } => ("allow", units),
        Leg::Swap { units, .. } => ("swap", units),
        Leg::Burn { units } => ("burn", units),
        Leg::Mint { units, .. } => ("mint", units),
    }
}

/// The chains, and what the holder approved, against the ledger.
fn reconcile(
    stage: &Stage,
    chains: [&MemoryChain; 2],
    requests: &[Request],
    counted: Micros,
) -> Result<(), String> {
    let signed = chains
        .iter()
        .flat_map(|chain| chain.state().broadcast.clone())
        .filter_map(|sent| sent.leg.map(named));
    if let Some(leg) = signed.into_iter().find(|leg| !stage.approved.lock().contains(leg)) {
        return Err(format!("{leg:?} was signed with no approval"));
    }
    let mut landed: Vec<_> =
        chains.iter().flat_map(|chain| chain.state().legs(u64::MAX).map(named).collect::<Vec<_>>()).collect();
    if let Some((_, units)) =
        landed.iter().find(|(name, units)| *name == "burn" && !landed.contains(&("mint", *units)))
    {
        return Err(format!("{units} was burned and never minted"));
    }
    landed.extend(chains[0].collected().iter().map(|paid| ("pay", paid.value.0)));
    let steps = requests.iter().flat_map(Request::steps).filter(|step| step.landing().is_some());
    let mut booked: Vec<_> = steps
        .map(|step| (step.action.as_ref().map_or("pay", Action::name), step.transfer.amount.units.0))
        .collect();
    landed.sort_unstable();
    booked.sort_unstable();
    if booked != landed {
        return Err(format!("the ledger says {booked:?} and the chains say {landed:?}"));
    }
    // Gas and slippage come to far less than the cheapest purchase.
    let paid: u128 = landed.iter().filter(|(name, _)| *name == "pay").map(|(_, units)| units).sum();
    if !(paid..paid + USDC).contains(&(counted.millionths() as u128)) {
        return Err(format!("{counted} counts against the budget for purchases of {paid}"));
    }
    let is_untold = |request: &&Request| {
        request.status() == Status::Partial && !request.explanation().contains("The money is in the wallet")
    };
    requests
        .iter()
        .find(is_untold)
        .map_or(Ok(()), |request| Err(format!("it does not say where the money is: {request:?}")))
}

async fn history(seed: u64) -> Result<History, String> {
    let (dice, mut outside) = (Arc::new(Dice::new(seed)), Outside::new(Engine::Sqlite, network()).await);
    let far = Arc::new(MemoryChain::new(outside.clock.clone()));
    outside.far = Some(far.clone());
    let ((mut process, gateway), chains) = (boot(&outside, &dice).await, [&*outside.chain, &*far]);
    let holder = gateway
        .operator()
        .create_holder(&NewHolder { name: "Holder", currency: Currency::Usd })
        .await
        .unwrap();
    // The wallet holds EURC here, EURC on the far side, or USDC there.
    let holds = |place| Units(if seed % 3 == place { 100 * USDC } else { 0 });
    chains.iter().zip(0..).for_each(|(chain, place)| chain.state().euros = Some(holds(place)));
    far.set_balance(holder.wallets().await.unwrap()[0].addresses.evm, holds(2));
    let policy =
        open_policy(&holder, json!({ "deadlineSeconds": 300, "protocols": ["x402", "swap", "bridge"] }))
            .await;
    let (_, token) = holder.create_agent("Agent", &policy, DAY * 365, Proof::TestControl).await.unwrap();
    let mut stage =
        Stage { dice: dice.clone(), gateway, token: token.expose().into(), approved: Arc::default() };

    let (mut tasks, mut crashes) = (Vec::new(), 0);
    process.is_scheduled.store(true, SeqCst);
    for _ in 0..MOVES {
        if dice.one_in(14) {
            disturb(&outside, chains, &dice);
        } else if dice.one_in(60) || !process.step().await {
            tasks.push(tokio::spawn(stage.clone().act()));
        }
        if process.has_crashed.load(SeqCst) {
            crashes += 1;
            (process, stage.gateway) = boot(&outside, &dice).await;
            process.is_scheduled.store(true, SeqCst);
        }
    }
    process.wind_down(tasks).await?;

    // Gas stays wherever it has got to, since a mint must be made all the same.
    outside.seller.state().manner = Manner::Honest;
    for mut chain in chains.map(MemoryChain::state) {
        (chain.is_down, chain.lag, chain.reverts) = (false, 0, false);
    }
    let holder = stage.gateway.operator().newest_holder().await.unwrap().unwrap();
    let mut round = 0;
    loop {
        round += 1;
        chains.iter().for_each(|chain| chain.include_waiting());
        pass(&outside, chains, 110, MemoryChain::FINALITY + 1);
        stage.work().await.map_err(|error| error.to_string())?;
        let listed = holder.search(&Default::default(), 100, None).await.unwrap().items;
        let requests: Vec<_> = listed.into_iter().map(|listed| listed.request).collect();
        if round > 2 && requests.iter().all(|request| request.is_answered() && request.current().is_none()) {
            let balances = holder.balances().await.unwrap().read;
            if balances.iter().any(|balance| balance.held.units.max(balance.arriving.units) > Units::ZERO) {
                return Err(format!("money is still held or in transit: {balances:?}"));
            }
            let counted = holder.spending().await.unwrap().of(network().realm).month;
            return reconcile(&stage, chains, &requests, counted).map(|()| (requests, crashes));
        }
        if round == 80 {
            return Err(format!(
                "still open long after the faults stopped: {:?}",
                requests.iter().find(|request| !request.is_answered() || request.current().is_some())
            ));
        }
    }
}

#[test]
fn no_history_of_routes_breaks_a_money_rule() {
    let tally = run_all("routes", "0..24", history);
    if std::env::var("SIMULATION_SEEDS").is_err() {
        assert!(
            ["X402 Settled", "X402 Partial", "X402 Failed"].iter().all(|ending| tally.contains_key(*ending)),
            "{tally:?}"
        );
    }
}
