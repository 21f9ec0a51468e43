use std::{assert_matches, time::Duration};

use purser_domain::{
    money::Units,
    reason::Code,
    request::{Delivery, Status},
    time::MINUTE,
};
use purser_gateway::{Error, holders::Proof, payments::Lookup};
use serde_json::{Value, json};

use crate::world::{Agent, Manner, USDC, World, codes};

on_both_databases!(
    the_signature_is_timed_from_the_approval,
    a_session_alone_cannot_approve_or_widen,
    limits_are_checked_again_at_approval,
    an_override_is_never_granted_unseen,
    changed_terms_need_a_new_decision,
    standing_is_checked_again_at_signing,
    a_request_that_nobody_answers_expires,
    a_seller_that_is_gone_after_approval_frees_the_budget,
    a_new_payee_is_asked_about_once,
);

async fn asking(world: &World, mut changes: Value) -> Agent {
    changes["mode"] = "always_ask".into();
    world.agent(changes).await
}

async fn the_signature_is_timed_from_the_approval(world: World) {
    let agent = asking(&world, json!({})).await;
    let request = agent.pay("1", "key").await;
    world.pass(MINUTE * 20).await;
    assert_eq!(agent.used_today().await, "0");

    let waiting = agent.handle.status(Lookup::Key("key".into()), Duration::from_secs(20));
    let (report, ()) = tokio::join!(waiting, async {
        assert_eq!(world.approve(&request).await.unwrap().status(), Status::Approved);
        world.work().await;
    });
    assert_eq!(report.unwrap().response.unwrap().body, b"200");
    assert_eq!(world.seller.signatures()[0].valid_before, world.holder.now() + MINUTE);
    assert_matches!(world.approve(&request).await, Err(Error::Conflict(_)));
}

async fn a_session_alone_cannot_approve_or_widen(world: World) {
    let agent = asking(&world, json!({})).await;
    let request = agent.pay("1", "key").await;
    let digest = world.holder.review(request.id()).await.unwrap().question.unwrap().digest;
    assert_matches!(
        world.holder.approve(request.id(), digest, None, Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );
    let wider = world.policy(json!({})).await;
    assert_matches!(
        world.holder.set_policy(&agent.id(), 1, &wider, Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );
    assert_eq!(world.holder.decline(request.id(), "").await.unwrap().status(), Status::Rejected);
}

async fn limits_are_checked_again_at_approval(world: World) {
    let agent = asking(&world, json!({ "perDay": "5" })).await;
    let (first, second) = (agent.pay("3", "a").await, agent.pay("3", "b").await);
    world.approve(&first).await.unwrap();
    assert_eq!(codes(&world.approve(&second).await.unwrap()), [Code::PerDayLimit]);
}

async fn an_override_is_never_granted_unseen(world: World) {
    let agent = asking(&world, json!({ "perDay": "5", "overLimit": "ask" })).await;
    let (first, second) = (agent.pay("3", "a").await, agent.pay("3", "b").await);
    let shown_within_limit = world.holder.review(second.id()).await.unwrap().question.unwrap().digest;
    world.approve(&first).await.unwrap();
    assert_matches!(
        world.holder.approve(second.id(), shown_within_limit, None, Proof::TestControl).await,
        Err(Error::Conflict(_))
    );
    world.approve(&second).await.unwrap();
    assert_eq!(agent.used_today().await, "6");
}

async fn changed_terms_need_a_new_decision(world: World) {
    let agent = asking(&world, json!({ "perPayment": "3" })).await;
    let request = agent.pay("2", "key").await;
    let reconsidered = async || {
        world.approve(&request).await.unwrap();
        world.work().await;
        agent.read(&request).await
    };
    world.seller.state().pay_to = format!("0x{}", "22".repeat(20)).parse().unwrap();
    assert_eq!(codes(&reconsidered().await), [Code::TermsChanged, Code::AlwaysAsk]);
    assert_eq!(agent.used_today().await, "0");
    world.seller.state().price = Some("1.5");
    assert_eq!(reconsidered().await.delivery(), Delivery::Delivered);
    assert_eq!(
        (world.seller.signatures()[0].value, agent.used_today().await.as_str()),
        (Units(3 * USDC / 2), "1.5")
    );

    let dearer = agent.pay("1.5", "dearer").await;
    world.seller.state().price = Some("4");
    world.approve(&dearer).await.unwrap();
    world.work().await;
    assert_eq!(codes(&agent.read(&dearer).await), [Code::TermsChanged, Code::PerPaymentLimit]);
}

async fn standing_is_checked_again_at_signing(world: World) {
    let (revoked, paused) = (asking(&world, json!({})).await, asking(&world, json!({})).await);
    let (approved, waiting, other) =
        (revoked.pay("1", "a").await, revoked.pay("1", "b").await, paused.pay("1", "a").await);
    world.approve(&approved).await.unwrap();
    world.approve(&other).await.unwrap();
    world.holder.revoke_agent(&revoked.id()).await.unwrap();
    let off = world.policy(json!({ "mode": "always_ask", "spending": false })).await;
    world.holder.set_policy(&paused.id(), 1, &off, Proof::Session).await.unwrap();
    world.work().await;

    assert_eq!(
        [revoked.read(&approved).await.status(), revoked.read(&waiting).await.status()],
        [Status::Cancelled; 2]
    );
    assert_eq!(codes(&paused.read(&other).await), [Code::SpendingOff]);
    // A call that was authenticated just before the revocation.
    assert_eq!(codes(&revoked.pay("1", "c").await), [Code::AgentRevoked]);
    assert!(world.gateway.visitor().authenticate_agent(&revoked.token).await.unwrap().is_none());
    assert_eq!((world.seller.signatures().len(), paused.used_today().await.as_str()), (0, "0"));
}

async fn a_request_that_nobody_answers_expires(world: World) {
    let agent = asking(&world, json!({})).await;
    let request = agent.pay("1", "key").await;
    world.gateway.workers().resume_jobs().await.unwrap();
    world.pass(MINUTE * 29).await;
    assert_eq!(world.holder.inbox().await.unwrap().len(), 1);
    world.pass(MINUTE).await;
    assert_eq!(agent.read(&request).await.status(), Status::Expired);
    assert!(world.approve(&request).await.is_err());
}

async fn a_seller_that_is_gone_after_approval_frees_the_budget(world: World) {
    let agent = asking(&world, json!({})).await;
    let request = agent.pay("1", "key").await;
    world.seller.state().manner = Manner::Down;
    world.approve(&request).await.unwrap();
    for expected in [Status::Approved, Status::Approved, Status::Approved, Status::Approved, Status::Failed] {
        world.pass(MINUTE * 2).await;
        assert_eq!(agent.read(&request).await.status(), expected);
    }
    assert_eq!(agent.used_today().await, "0");
}

async fn a_new_payee_is_asked_about_once(world: World) {
    let agent = world.agent(json!({ "askNewPayee": true })).await;
    let first = agent.pay("1", "a").await;
    assert_eq!(codes(&first), [Code::NewPayee]);
    world.approve(&first).await.unwrap();
    assert_eq!(agent.pay("1", "b").await.status(), Status::Submitted);
    world.seller.state().pay_to = format!("0x{}", "22".repeat(20)).parse().unwrap();
    assert_eq!(codes(&agent.pay("1", "c").await), [Code::PayeeChanged]);
}
