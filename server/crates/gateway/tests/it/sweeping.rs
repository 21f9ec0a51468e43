//! What strangers leave behind is swept, and what an agent needs is not.

use std::time::Duration;

use purser_domain::time::DAY;
use purser_gateway::{
    Caller,
    holders::Proof,
    oauth::{AuthorizeRequest, Consent},
    payments::Lookup,
};
use serde_json::json;

use crate::world::World;

on_both_databases!(abandoned_clients_and_connections_are_swept, a_response_is_swept_only_once_it_has_expired);

async fn abandoned_clients_and_connections_are_swept(world: World) {
    let visitor = world.gateway.visitor();
    let mut requests = Vec::new();
    for _ in 0..2 {
        let client = visitor.register_client(None, &["http://localhost/callback".into()]).await.unwrap();
        requests.push(AuthorizeRequest {
            response_type: Some("code".into()),
            client_id: Some(client.id.to_string()),
            code_challenge: Some("c".repeat(43)),
            code_challenge_method: Some("S256".into()),
            ..AuthorizeRequest::default()
        });
    }
    let code = async |request| match visitor.authorize(request, &Caller::default()).await {
        Ok(Consent::Waiting { code, .. }) => Some(code),
        _ => None,
    };
    let (used, abandoned) = (&requests[0], &requests[1]);
    let connection = world.holder.enter_code(&code(used).await.unwrap()).await.unwrap();
    let policy = world.holder.default_policy().await.unwrap();
    world.holder.approve_connection(&connection, &policy, Proof::TestControl).await.unwrap();

    for (days, is_known) in [(6, true), (2, false)] {
        world.clock.advance(DAY * days);
        world.gateway.workers().sweep_once().await.unwrap();
        assert_eq!(code(abandoned).await.is_some(), is_known);
    }
    let again = world.holder.enter_code(&code(used).await.unwrap()).await.unwrap();
    let earlier = world.holder.earlier_agents(&world.holder.connection(&again).await.unwrap()).await.unwrap();
    world.holder.attach_connection(&again, &earlier[0].id, Proof::TestControl).await.unwrap();
}

async fn a_response_is_swept_only_once_it_has_expired(world: World) {
    let mut bought = Vec::new();
    let agent = world.agent(json!({})).await;
    for (key, days) in [("older", 2), ("newer", 29)] {
        bought.push(agent.pay("1", key).await);
        world.pass(DAY * days).await;
    }
    world.gateway.workers().sweep_once().await.unwrap();
    // A reader checks expiry too, which would hide a row that is still there.
    world.tamper("UPDATE responses SET expires_at = expires_at * 2").await;
    for (request, is_kept) in bought.iter().zip([false, true]) {
        let report = agent.handle.status(Lookup::Id(request.id().clone()), Duration::ZERO).await.unwrap();
        assert_eq!(report.response.is_some(), is_kept);
    }
}
