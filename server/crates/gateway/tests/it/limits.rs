use std::time::Duration;

use futures::future::try_join_all;
use purser_domain::{
    money::Units,
    reason::Code,
    request::{Request, Status},
    time::{DAY, HOUR, MINUTE},
};
use serde_json::json;

use crate::world::{Agent, USDC, World, codes};

on_both_databases!(
    the_charts_sum_thirty_days_and_drop_older_ones,
    a_hundred_concurrent_payments_against_room_for_thirty_pay_thirty,
    agents_share_the_operators_ceiling,
    windows_roll_from_settlement,
    a_wallet_never_promises_more_than_it_holds,
    a_warm_payment_reads_nothing_from_the_chain,
    the_pace_is_limited,
    nothing_is_signed_without_a_sound_view_of_the_chain,
    a_signature_lives_no_longer_than_the_policy_allows,
);

async fn all_at_once(agents: &[Agent], price: &'static str, count: usize) -> Vec<Request> {
    let pay = |(n, agent): (usize, &Agent)| {
        let agent = agent.clone();
        tokio::spawn(async move { agent.pay(price, &n.to_string()).await })
    };
    try_join_all(agents.iter().cycle().take(count).enumerate().map(pay)).await.unwrap()
}

/// Through two nodes, so that the database's lock is tested and not only the queue in front of it.
async fn a_hundred_concurrent_payments_against_room_for_thirty_pay_thirty(world: World) {
    let here = world.agent(json!({ "perDay": "30" })).await;
    let there = Agent::on(&world.node().await, &here.token).await;
    let requests = all_at_once(&[here.clone(), there], "1", 100).await;

    let refused = requests.iter().filter(|request| codes(request) == [Code::PerDayLimit]).count();
    assert_eq!((refused, world.seller.signatures().len(), world.chain.collected().len()), (70, 30, 30));
    world.pass(MINUTE).await;
    assert_eq!(here.used_today().await, "30");
}

async fn agents_share_the_operators_ceiling(world: World) {
    let agents = [world.agent(json!({})).await, world.agent(json!({})).await];
    let requests = all_at_once(&agents, "50", 8).await;
    assert_eq!(requests.iter().filter(|request| codes(request).contains(&Code::CeilingPerDay)).count(), 4);
    assert_eq!(world.chain.collected().len(), 4);
}

async fn windows_roll_from_settlement(world: World) {
    let agent = world.agent(json!({ "perDay": "10", "perMonth": "15" })).await;
    agent.pay("10", "first").await;
    // However long the watcher is away, a reservation counts.
    world.clock.advance(DAY * 2);
    assert_eq!(agent.used_today().await, "10");
    world.pass(Duration::ZERO).await;

    world.pass(DAY - Duration::from_secs(1)).await;
    assert_eq!(codes(&agent.pay("0.000001", "too soon").await), [Code::PerDayLimit]);
    world.pass(MINUTE * 2).await;
    assert_eq!(codes(&agent.pay("6", "over the month").await), [Code::PerMonthLimit]);
    assert_eq!(agent.pay("5", "fits").await.status(), Status::Submitted);
    world.pass(Duration::ZERO).await;

    world.pass(DAY * 29 + HOUR).await;
    world.gateway.workers().sweep_once().await.unwrap();
    assert_eq!(agent.pay("10", "a month on").await.status(), Status::Submitted);
    assert_eq!(codes(&agent.pay("1", "full again").await), [Code::PerDayLimit, Code::PerMonthLimit]);
}

async fn a_wallet_never_promises_more_than_it_holds(world: World) {
    world.chain.set_balance(world.address, Units(5 * USDC));
    let agent = world.agent(json!({})).await;
    agent.pay("3", "landed, and not yet seen").await;
    world.chain.mine(2);
    let short = agent.pay("2.5", "too much").await;
    assert_eq!(short.reasons()[0].message, "The wallet is 0.50 USDC short on Base Sepolia. Add funds to it.");
    assert_eq!(agent.pay("2", "the rest").await.status(), Status::Submitted);

    world.chain.set_balance(world.address, Units(8 * USDC));
    all_at_once(&[agent], "1", 10).await;
    assert_eq!(world.seller.signatures().iter().map(|signed| signed.value.0).sum::<u128>(), 8 * USDC);
}

async fn a_warm_payment_reads_nothing_from_the_chain(world: World) {
    let agent = world.agent(json!({})).await;
    agent.pay("1", "cold").await;
    let reads = world.chain.state().reads;
    world.fuse.blow_after(4);
    assert!(agent.pay("1", "warm: two commits").await.is_answered());
    assert_eq!(world.chain.state().reads, reads);
}

async fn the_pace_is_limited(world: World) {
    let agent = world.agent(json!({ "perMinute": 3 })).await;
    all_at_once(std::slice::from_ref(&agent), "1", 5).await;
    assert_eq!(codes(&agent.pay("1", "fourth").await), [Code::PerMinuteLimit]);
    world.pass(Duration::from_secs(61)).await;
    agent.pay("1", "later").await;
    assert_eq!(world.seller.signatures().len(), 4);
}

async fn nothing_is_signed_without_a_sound_view_of_the_chain(world: World) {
    let agent = world.agent(json!({})).await;
    world.chain.state().is_down = true;
    assert_eq!(codes(&agent.pay("1", "down").await), [Code::NetworkUnavailable]);
    let balances = agent.handle.balances(None, None).await.unwrap();
    assert!(balances.read.is_empty() && !balances.unread.is_empty());

    world.chain.state().is_down = false;
    world.clock.advance(MINUTE * 5);
    assert_eq!(codes(&agent.pay("1", "skewed").await), [Code::ClockSkew]);
    assert!(world.seller.signatures().is_empty());

    world.chain.state().seconds_behind = 90;
    world.pass(Duration::from_secs(2)).await;
    assert_eq!(agent.pay("1", "a little ahead").await.status(), Status::Submitted);
}

async fn a_signature_lives_no_longer_than_the_policy_allows(world: World) {
    world.seller.state().timeout_seconds = u64::MAX;
    world.agent(json!({ "deadlineSeconds": 30 })).await.pay("1", "key").await;
    world.agent(json!({ "deadlineSeconds": 9000 })).await.pay("1", "key").await;
    let lifetimes: Vec<_> = world
        .seller
        .signatures()
        .iter()
        .map(|signed| signed.valid_before.since(world.holder.now()).as_secs())
        .collect();
    assert_eq!(lifetimes, [30, 600]);
}

async fn the_charts_sum_thirty_days_and_drop_older_ones(world: World) {
    let agents = [world.agent(json!({})).await, world.agent(json!({})).await];
    for (agent, price) in agents.iter().zip(["3", "1"]) {
        agent.pay(price, "key").await;
        world.pass(MINUTE).await;
        world.pass(DAY * 10).await;
    }
    let charts = async || {
        let all = world.holder.breakdowns().await.unwrap();
        let agents: Vec<_> = all[0].agents.iter().map(|(_, _, value)| value.to_string()).collect();
        format!("{} {} {}", all[0].total, all[0].payees[0].2, agents.join("+"))
    };
    assert_eq!(charts().await, "4 4 3+1");
    world.pass(DAY * 10).await;
    assert_eq!(charts().await, "1 1 1");
    world.pass(DAY * 10).await;
    assert!(world.holder.breakdowns().await.unwrap().is_empty());
}
