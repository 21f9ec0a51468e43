use std::{assert_matches, collections::BTreeSet, time::Duration};

use futures::future::join_all;
use purser_domain::{
    request::{Delivery, Status},
    time::{DAY, MINUTE},
};
use purser_gateway::{Error, payments::Purchase};
use serde_json::json;

use crate::world::{Agent, Manner, World, purchase};

on_both_databases!(
    a_replayed_key_signs_nothing,
    racing_replays_make_one_request,
    a_new_key_binds_to_the_purchase_that_it_retries,
    a_lost_answer_is_followed_by_the_same_bytes,
    an_unreachable_seller_uses_up_no_key,
);

async fn a_replayed_key_signs_nothing(world: World) {
    let (agent, other) = (world.agent(json!({ "perDay": "1" })).await, world.agent(json!({})).await);
    let first = agent.pay("1", "key").await;
    world.pass(DAY * 90).await;
    world.seller.state().manner = Manner::Down;

    assert_eq!(agent.pay("1", "key").await.id(), first.id());
    for changed in [purchase("2", "key"), Purchase { max_value: "5".parse().ok(), ..purchase("1", "key") }] {
        assert_matches!(agent.try_pay(changed).await, Err(Error::KeyReused));
    }
    assert_eq!(world.seller.signatures().len(), 1);

    world.seller.state().manner = Manner::Honest;
    assert_ne!(other.pay("1", "key").await.id(), first.id(), "a key belongs to its caller");
    assert_eq!(world.chain.collected().len(), 2);
}

async fn racing_replays_make_one_request(world: World) {
    let here = world.agent(json!({})).await;
    let nodes = [Agent::on(&world.node().await, &here.token).await, here];
    let requests = join_all(nodes.iter().cycle().take(20).map(|agent| agent.pay("1", "key"))).await;
    assert_eq!(requests.iter().map(|request| request.id()).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(world.seller.signatures().len(), 1);
}

async fn a_new_key_binds_to_the_purchase_that_it_retries(world: World) {
    let agent = world.agent(json!({ "mode": "always_ask" })).await;
    let retry = async |key| agent.try_pay(Purchase { repeat: false, ..purchase("1", key) }).await.unwrap();
    let racing = join_all(["a", "b", "c"].map(&retry)).await;
    let first = &racing[0];
    assert!(racing.iter().all(|request| request.id() == first.id()));

    let cheaper =
        Purchase { repeat: false, max_value: "0.5".parse().ok(), ..purchase("1", "with a lower cap") };
    assert_matches!(agent.try_pay(cheaper).await, Err(Error::Invalid(_)));

    world.approve(first).await.unwrap();
    world.pass(MINUTE).await;
    assert_eq!(retry("just approved").await.id(), first.id());
    world.pass(MINUTE * 10).await;
    assert_eq!(retry("b").await.id(), first.id());
    assert_eq!(retry("much later").await.status(), Status::PendingApproval);
    assert_eq!(world.seller.signatures().len(), 1);
}

async fn a_lost_answer_is_followed_by_the_same_bytes(world: World) {
    let agent = world.agent(json!({})).await;
    world.seller.state().manner = Manner::HangsUp;
    let request = agent.pay("1", "key").await;
    assert_eq!((request.status(), request.delivery()), (Status::Stuck, Delivery::Pending));
    assert_eq!(
        agent.try_pay(Purchase { repeat: false, ..purchase("1", "another key") }).await.unwrap().id(),
        request.id()
    );

    for _ in 0..5 {
        world.pass(Duration::from_secs(10)).await;
    }
    let headers: Vec<_> =
        world.seller.state().received.iter().map(|received| received.header.clone()).collect();
    assert_eq!(headers, vec![headers[0].clone(); 4]);
    let request = agent.read(&request).await;
    assert_eq!((request.status(), request.delivery()), (Status::Settled, Delivery::NotDelivered));
}

async fn an_unreachable_seller_uses_up_no_key(world: World) {
    let agent = world.agent(json!({})).await;
    world.seller.state().manner = Manner::Down;
    assert_matches!(agent.try_pay(purchase("1", "key")).await, Err(Error::Seller(_)));
    world.seller.state().manner = Manner::Honest;
    assert_eq!(agent.pay("2", "key").await.delivery(), Delivery::Delivered);
}
