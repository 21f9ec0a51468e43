use std::time::Duration;

use purser_domain::{catalogue, request::Status};
use serde_json::json;

use crate::world::{Agent, MemoryChain, World, purchase};

on_both_databases!(a_balance_that_cannot_be_read_uses_up_no_key, a_burn_waits_out_an_outage_on_the_far_side);

async fn bridging_agent(world: &World) -> Agent {
    world.agent(json!({ "protocols": ["x402", "bridge"] })).await
}

async fn a_balance_that_cannot_be_read_uses_up_no_key(mut world: World) {
    let far = world.move_funds_far().await;
    let agent = bridging_agent(&world).await;
    far.state().is_down = true;
    assert_eq!(agent.try_pay(purchase("1", "key")).await.unwrap_err().code(), "unavailable");
    far.state().is_down = false;
    world.clock.advance(Duration::from_secs(60));
    assert_eq!(agent.pay("1", "key").await.status(), Status::PendingApproval);
}

async fn a_burn_waits_out_an_outage_on_the_far_side(mut world: World) {
    let far = world.move_funds_far().await;
    let agent = bridging_agent(&world).await;
    let request = world.approve(&agent.pay("1", "key").await).await.unwrap();
    for round in 0..30 {
        world.chain.state().is_down = (1..7).contains(&round);
        world.clock.advance(Duration::from_secs(16));
        for (chain, name) in [(&far, "sepolia"), (&world.chain, "base-sepolia")] {
            chain.include_waiting();
            chain.mine(MemoryChain::FINALITY + 1);
            drop(world.gateway.workers().watch_once(&catalogue::networks().called(name).unwrap().id).await);
        }
        world.gateway.workers().run_jobs_once().await.unwrap();
    }
    assert_eq!(agent.read(&request).await.status(), Status::Settled);
}
