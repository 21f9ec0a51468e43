//! Histories on Solana and Cardano, where a signature ends when its blockhash or its last slot does.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use purser_domain::{catalogue, decimal, money::Currency, network::Network, request::Status, time::DAY};
use purser_gateway::{
    Gateway, Result,
    holders::{NewHolder, Proof},
    transfers::Order,
};
use serde_json::json;

use super::{History, boot, run_all, scheduler::Dice};
use crate::world::{Agent, Engine, ExpiringChain, Manner, Outside, open_policy, order, purchase, under};

const MOVES: usize = 700;
/// Each wish costs this much and its own number more, so an amount names its wish.
const BASE_UNITS: u64 = 2_000_000;
/// The daily limit has room for this many, with their fees.
const ROOM: usize = 4;

async fn act(
    gateway: Gateway,
    token: String,
    network: &'static Network,
    payee: &'static str,
    dice: Arc<Dice>,
    wishes: usize,
) -> Result<()> {
    let wish = dice.below(wishes);
    let (units, key) = (BASE_UNITS + wish as u64, wish.to_string());
    match dice.below(10) {
        0..3 => gateway.workers().run_jobs_once().await.map(drop),
        3..6 => gateway.workers().watch_once(&network.id).await.map(drop).or(Ok(())),
        _ if wish.is_multiple_of(3) => {
            let asset = if network.asset("ADA").is_some() { "ADA" } else { "USDC" };
            let order = Order { to: payee.into(), ..order(&decimal::format(units.into(), 6, 0), asset) };
            Agent::on(&gateway, &token).await.handle.send(order, under(&key)).await.map(drop)
        }
        _ => Agent::on(&gateway, &token).await.try_pay(purchase(&units.to_string(), &key)).await.map(drop),
    }
}

fn disturb(chain: &ExpiringChain, dice: &Dice) {
    if dice.one_in(3) {
        return chain.pass(dice.pick(&[2, 10, 20, 40, 40, 70, 130, 700]).unwrap());
    }
    let mut state = chain.state();
    let (signed, deepest) = (dice.pick(&state.signed), state.finality());
    match dice.below(20) {
        0..4 => drop(signed.filter(|signed| state.include(signed))),
        4..9 => state.reorganise(1 + dice.below(deepest), signed.as_ref()),
        9..14 => {
            state.manner = dice
                .pick(&[Manner::Honest, Manner::Hoards, Manner::Hoards, Manner::HangsUp, Manner::Lies])
                .unwrap()
        }
        14..16 => state.is_down = dice.one_in(4),
        16..18 => state.lag = dice.pick(&[0, 0, 2, 9]).unwrap(),
        _ => state.has_lost_history = dice.one_in(3),
    }
}

/// Judges what has left the gateway since `judged` transactions had. It reads nothing of the gateway's.
fn check(chain: &ExpiringChain, judged: &mut usize) -> Result<(), String> {
    let state = chain.state();
    for (index, new) in state.signed.iter().enumerate().skip(std::mem::replace(judged, state.signed.len())) {
        let earlier = &state.signed[..index];
        if earlier.iter().any(|other| other.units == new.units) {
            return Err(format!("wish {} was signed for twice", new.units - BASE_UNITS));
        }
        let mut rivals =
            earlier.iter().filter(|other| other.inputs.iter().any(|input| new.inputs.contains(input)));
        if state.is_unexpired(new) && rivals.any(|other| state.is_unexpired(other)) {
            return Err("two live transactions share an input".into());
        }
        if state.signed.iter().filter(|signed| state.could_cost(signed)).count() > ROOM {
            return Err("more has landed or still could than the daily limit allows".into());
        }
    }
    Ok(())
}

async fn history(seed: u64, network: &'static Network, per_day: &str) -> Result<History, String> {
    let (dice, outside) = (Arc::new(Dice::new(seed)), Outside::new(Engine::Sqlite, network).await);
    let ((mut process, mut gateway), chain) = (boot(&outside, &dice).await, &outside.expiring);
    let holder = gateway
        .operator()
        .create_holder(&NewHolder { name: "Holder", currency: Currency::Usd })
        .await
        .unwrap();
    let owner = holder.wallets().await.unwrap()[0].addresses.on(network);
    chain.state().owner = Some(owner);
    let policy = open_policy(&holder, json!({ "deadlineSeconds": 120, "perDay": per_day })).await;
    let (_, token) = holder.create_agent("Agent", &policy, DAY * 365, Proof::TestControl).await.unwrap();

    let (mut tasks, mut crashes, mut judged, payee) = (Vec::new(), 0, 0, chain.state().payee());
    process.is_scheduled.store(true, SeqCst);
    for done in 0..MOVES {
        if dice.one_in(10) {
            disturb(chain, &dice);
        } else if dice.one_in(22) || !process.step().await {
            tasks.push(tokio::spawn(act(
                gateway.clone(),
                token.expose().into(),
                network,
                payee,
                dice.clone(),
                2 + done / 25,
            )));
        }
        check(chain, &mut judged)?;
        if process.has_crashed.load(SeqCst) {
            crashes += 1;
            (process, gateway) = boot(&outside, &dice).await;
            process.is_scheduled.store(true, SeqCst);
        }
    }

    process.wind_down(tasks).await?;
    {
        let mut state = chain.state();
        (state.manner, state.is_down, state.lag, state.has_lost_history) = (Manner::Honest, false, 0, false);
    }
    // An input that was itself rolled back takes a day to give up on.
    let last_wait = if network.asset("ADA").is_some() { 90_000 } else { 100 };
    for seconds in [100, 700, 700, 1300, last_wait] {
        chain.pass(seconds);
        gateway.workers().run_jobs_once().await.unwrap();
        gateway.workers().watch_once(&network.id).await.unwrap();
    }

    let holder = gateway.operator().newest_holder().await.unwrap().unwrap();
    let requests: Vec<_> = holder
        .search(&Default::default(), 1000, None)
        .await
        .unwrap()
        .items
        .into_iter()
        .map(|listed| listed.request)
        .collect();
    if let Some(open) = requests.iter().find(|request| request.steps().iter().any(|step| step.is_open())) {
        return Err(format!("still open long after the faults stopped: {open:?}"));
    }
    let settled = requests.iter().filter(|request| request.status() == Status::Settled);
    let settled: BTreeSet<_> = settled.map(|request| request.payment().unwrap().0.amount.units.0).collect();
    let landed: BTreeSet<_> =
        chain.state().landed(usize::MAX).map(|(_, landed)| landed.units.into()).collect();
    if settled == landed {
        Ok((requests, crashes))
    } else {
        Err(format!("the ledger says {settled:?} and the chain says {landed:?}"))
    }
}

fn run_on(name: &str, per_day: &str) {
    let network = catalogue::networks().called(name).unwrap();
    let tally = run_all(name, "0..20", |seed| history(seed, network, per_day));
    if std::env::var("SIMULATION_SEEDS").is_err() {
        for ending in ["X402 Settled", "X402 Failed", "Send Settled", "Send Failed", "X402 Rejected"] {
            assert!(tally.contains_key(ending), "no request ended as {ending}");
        }
    }
}

#[test]
fn no_history_on_solana_breaks_a_money_rule() {
    run_on("solana-devnet", "9");
}

#[test]
fn no_history_on_cardano_breaks_a_money_rule() {
    run_on("cardano-preprod", "4.9");
}
