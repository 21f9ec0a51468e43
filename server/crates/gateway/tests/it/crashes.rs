use std::{collections::BTreeSet, time::Duration};

use purser_domain::request::Status;
use serde_json::json;

use crate::world::{World, purchase};

on_both_databases!(a_crash_at_any_commit_pays_once);

/// Fails every commit from some point on, then recovers and retries, for each point that a payment passes.
async fn a_crash_at_any_commit_pays_once(world: World) {
    world.seller.state().timeout_seconds = 600;
    let mut purchases = 0;
    for mode in ["autonomous", "always_ask"] {
        let agent = world.agent(json!({ "mode": mode })).await;
        let attempt = async |key: &str| {
            let request = agent.try_pay(purchase("1", key)).await?;
            if request.status() == Status::PendingApproval {
                world.approve(&request).await?;
            }
            world.gateway.workers().run_jobs_once().await.map(|_| request)
        };
        for points in 0..12 {
            let key = points.to_string();
            world.fuse.blow_after(points);
            drop(attempt(&key).await);
            world.fuse.blow_after(i64::MAX);

            let request = attempt(&key).await.unwrap();
            world.pass(Duration::from_secs(101)).await;
            world.pass(Duration::ZERO).await;
            let request = agent.read(&request).await;
            assert!(
                request.status() == Status::Settled && request.is_answered(),
                "{mode}, after {points} points: {request:?}"
            );
            purchases += 1;
        }
        assert_eq!(agent.used_today().await, "12");
    }
    let distinct: BTreeSet<_> =
        world.seller.state().received.iter().map(|received| received.header.clone()).collect();
    assert_eq!((distinct.len(), world.chain.collected().len()), (purchases, purchases));
}
