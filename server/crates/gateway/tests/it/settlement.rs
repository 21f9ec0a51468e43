use std::time::Duration;

use futures::future::join_all;
use purser_domain::{
    reason::Code,
    request::Status,
    time::{DAY, HOUR, MINUTE},
};
use serde_json::json;

use crate::world::{Manner, World, codes, network};

on_both_databases!(
    only_the_acceptance_depth_settles,
    a_hoarded_signature_counts_until_finality_outlives_it,
    a_hoarded_signature_can_be_collected_late,
    an_absent_log_releases_nothing,
    a_reorganisation_reopens_a_payment,
    a_long_absence_is_caught_up,
    one_pass_settles_every_collected_payment_and_no_other,
);

async fn only_the_acceptance_depth_settles(world: World) {
    let agent = world.agent(json!({})).await;
    let request = agent.pay("1", "key").await;
    for expected in [Status::Submitted, Status::Submitted, Status::Settled] {
        world.work().await;
        assert_eq!(agent.read(&request).await.status(), expected);
        world.chain.mine(1);
    }
    assert!(agent.read(&request).await.transaction().is_some());
}

async fn a_hoarded_signature_counts_until_finality_outlives_it(world: World) {
    let agent = world.agent(json!({ "perDay": "1" })).await;
    world.seller.state().manner = Manner::Hoards;
    let request = agent.pay("1", "key").await;
    assert_eq!(request.status(), Status::Stuck);

    // Neither our clock, nor blocks that are not final, nor a dead endpoint is proof.
    world.chain.state().finality_stuck_at = Some(0);
    world.pass(DAY * 3).await;
    world.chain.state().finality_stuck_at = None;
    world.chain.state().is_down = true;
    assert!(world.gateway.workers().watch_once(&network().id).await.is_err());
    assert_eq!(
        (agent.read(&request).await.status(), agent.used_today().await.as_str()),
        (Status::Stuck, "1")
    );

    world.chain.state().is_down = false;
    world.work().await;
    assert_eq!(codes(&agent.read(&request).await), [Code::SellerError, Code::NeverCollected]);
    assert_eq!(agent.used_today().await, "0");
}

async fn a_hoarded_signature_can_be_collected_late(world: World) {
    let agent = world.agent(json!({})).await;
    world.seller.state().manner = Manner::Hoards;
    let request = agent.pay("1", "key").await;
    world.pass(Duration::from_secs(59)).await;
    world.holder.revoke_agent(&agent.id()).await.unwrap();
    assert!(world.chain.collect(&world.seller.signatures()[0]));
    world.pass(MINUTE).await;
    assert_eq!(
        (agent.read(&request).await.status(), agent.used_today().await.as_str()),
        (Status::Settled, "1")
    );
}

async fn an_absent_log_releases_nothing(world: World) {
    let agent = world.agent(json!({})).await;
    world.chain.state().hides_logs = true;
    let found_later = agent.pay("1", "missed by a lagging node").await;
    world.pass(Duration::ZERO).await;
    world.chain.state().hides_logs = false;
    world.pass(MINUTE * 2).await;
    assert!(agent.read(&found_later).await.transaction().is_some());

    world.chain.state().hides_logs = true;
    let never_logged = agent.pay("1", "pruned").await;
    world.pass(MINUTE * 2).await;
    assert_eq!(
        (agent.read(&never_logged).await.status(), agent.used_today().await.as_str()),
        (Status::Settled, "2")
    );
}

async fn a_reorganisation_reopens_a_payment(world: World) {
    let agent = world.agent(json!({})).await;
    let (lands_again, is_lost) = (agent.pay("1", "a").await, agent.pay("2", "b").await);
    world.chain.mine(2);
    world.work().await;
    assert_eq!(agent.read(&is_lost).await.status(), Status::Settled);

    world.chain.reorganise(4);
    world.work().await;
    assert_eq!(codes(&agent.read(&is_lost).await), [Code::Reorganised]);
    assert_eq!(agent.used_today().await, "3");

    assert!(world.chain.collect(&world.seller.signatures()[0]));
    world.pass(MINUTE * 2).await;
    let statuses = (agent.read(&lands_again).await.status(), agent.read(&is_lost).await.status());
    assert_eq!((statuses, agent.used_today().await.as_str()), ((Status::Settled, Status::Failed), "1"));
    world.pass(DAY + HOUR).await;
    assert_eq!(agent.used_today().await, "0");
}

async fn a_long_absence_is_caught_up(world: World) {
    let agent = world.agent(json!({})).await;
    world.seller.state().manner = Manner::Hoards;
    let request = agent.pay("1", "key").await;
    world.chain.mine(network().log_span * 60);
    assert!(world.chain.collect(&world.seller.signatures()[0]));
    world.pass(HOUR).await;
    assert_eq!(agent.read(&request).await.status(), Status::Stuck);
    world.work().await;
    assert!(agent.read(&request).await.transaction().is_some());
}

/// Each burst is a batch whose statements need padding, or more than one for a table.
async fn one_pass_settles_every_collected_payment_and_no_other(world: World) {
    let agent = world.agent(json!({ "perMinute": 1000 })).await;
    let mut collected = Vec::new();
    for burst in [2, 5, 17, 33, 70] {
        let keys: Vec<_> = (0..burst).map(|number| format!("{burst} {number}")).collect();
        collected.extend(join_all(keys.iter().map(|key| agent.pay("0.01", key))).await);
    }
    world.seller.state().manner = Manner::Hoards;
    let hoarded = agent.pay("1", "hoarded").await;
    world.pass(Duration::ZERO).await;

    for request in &collected {
        assert_eq!(agent.read(request).await.status(), Status::Settled);
    }
    assert_eq!(
        (agent.read(&hoarded).await.status(), agent.used_today().await.as_str()),
        (Status::Stuck, "2.27")
    );
}
