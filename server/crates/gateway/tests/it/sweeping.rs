//! What strangers leave behind is swept, and what an agent needs is not.

use purser_domain::time::DAY;
use purser_gateway::{
    Caller,
    holders::Proof,
    oauth::{AuthorizeRequest, Consent},
};

use crate::world::World;

on_both_databases!(abandoned_clients_and_connections_are_swept);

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
