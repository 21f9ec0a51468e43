//! The charts hold 30 days, whenever the server was last started.

use purser_domain::time::{DAY, MINUTE};
use serde_json::json;

use crate::world::World;

on_both_databases!(a_day_drops_out_even_after_a_restart);

async fn a_day_drops_out_even_after_a_restart(world: World) {
    world.agent(json!({})).await.pay("1", "key").await;
    world.pass(MINUTE).await;
    world.gateway.workers().resume_jobs().await.unwrap();
    world.work().await;
    for (days, total) in [(29, "1"), (1, "0")] {
        world.pass(DAY * days).await;
        let charted = world.holder.breakdowns().await.unwrap();
        assert_eq!(
            charted.iter().map(|each| each.total).sum::<purser_domain::money::Micros>().to_string(),
            total
        );
    }
}
