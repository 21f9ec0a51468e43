use std::{assert_matches, collections::BTreeSet};

use purser_domain::{
    catalogue,
    money::{Currency, Micros},
    policy::{Controls, LeaseTerms, Limit},
    price::{Dollars, Round},
    reason::Code,
    request::{Request, Status},
    time::{HOUR, MINUTE},
};
use purser_gateway::{Error, holders::Proof, records};
use serde_json::json;

use crate::world::{Engine, Manner, World, codes};

on_both_databases!(
    a_lease_covers_what_waits_and_what_follows_up_to_its_total,
    a_lease_is_bound_and_ends,
    each_approval_grants_a_lease_of_its_own,
    only_the_holder_undoes_a_tightening,
    the_holders_limits_span_their_agents,
    a_freeze_stops_everything_unsigned,
    an_agent_cancels_only_its_own_unsigned_requests,
    fifty_requests_may_wait,
    unreadable_settings_refuse,
    a_changed_audit_trail_is_found,
);

async fn lease(world: &World, request: &Request, total: u32) {
    let digest = world.holder.review(request.id()).await.unwrap().question.unwrap().digest;
    let lease = Some(LeaseTerms { total: Micros::whole(total), seconds: 3600 });
    world.holder.approve(request.id(), digest, lease, Proof::TestControl).await.unwrap();
}

async fn a_lease_covers_what_waits_and_what_follows_up_to_its_total(world: World) {
    let agent = world.agent(json!({ "mode": "always_ask" })).await;
    let (first, fits, too_dear) =
        (agent.pay("1", "a").await, agent.pay("2", "b").await, agent.pay("4.5", "c").await);
    lease(&world, &first, 5).await;
    assert_eq!(
        [agent.read(&fits).await.status(), agent.read(&too_dear).await.status()],
        [Status::Approved, Status::PendingApproval]
    );
    world.work().await;

    world.seller.state().manner = Manner::Hoards;
    assert_eq!(agent.pay("2", "the rest").await.status(), Status::Stuck);
    assert_eq!(agent.pay("0.01", "past the total").await.status(), Status::PendingApproval);
    world.pass(MINUTE * 2).await;
    assert_eq!(world.holder.leases_of(&agent.id()).await.unwrap()[0].left(), Micros::whole(2));

    let receipt = world.holder.receipt(fits.id()).await.unwrap().to_string();
    assert!(records::verify_receipt(receipt.as_bytes(), Some(b"200")).unwrap()[2].contains("lease"));
}

async fn a_lease_is_bound_and_ends(world: World) {
    let asking = json!({ "mode": "always_ask", "perPayment": "3", "overLimit": "ask" });
    let (agent, other) = (world.agent(asking.clone()).await, world.agent(asking).await);
    lease(&world, &agent.pay("1", "a").await, 40).await;
    let payee = std::mem::replace(&mut world.seller.state().pay_to, crate::world::RECIPIENT.parse().unwrap());
    assert_eq!(agent.pay("1", "another payee").await.status(), Status::PendingApproval);
    world.seller.state().pay_to = payee;
    assert_eq!(other.pay("1", "another agent").await.status(), Status::PendingApproval);
    assert_eq!(agent.pay("4", "over a limit").await.status(), Status::PendingApproval);
    world.pass(HOUR).await;
    let late = agent.pay("1", "too late").await;
    assert_eq!(late.status(), Status::PendingApproval);

    lease(&world, &late, 40).await;
    world.holder.end_lease(&world.holder.leases_of(&agent.id()).await.unwrap()[0].id).await.unwrap();
    assert_eq!(agent.pay("1", "ended").await.status(), Status::PendingApproval);
}

async fn each_approval_grants_a_lease_of_its_own(world: World) {
    let agent = world.agent(json!({ "askNewPayee": true })).await;
    let (first, second) = (agent.pay("1", "a").await, agent.pay("2", "b").await);
    lease(&world, &first, 5).await;
    assert_eq!(agent.read(&second).await.status(), Status::Approved);

    world.seller.state().price = Some("1.5");
    world.work().await;
    lease(&world, &first, 9).await;
    let left: BTreeSet<_> = world
        .holder
        .leases_of(&agent.id())
        .await
        .unwrap()
        .iter()
        .map(|lease| lease.left().to_string())
        .collect();
    assert_eq!(left, ["3.5", "7.5"].map(String::from).into());
}

async fn only_the_holder_undoes_a_tightening(world: World) {
    let agent = world.agent(json!({ "perPayment": "80" })).await;
    let tighten = |units| agent.handle.tighten(Limit::PerPayment, Micros::whole(units));
    assert_matches!(tighten(60).await.err(), Some(Error::WouldWiden(_)), "the ceiling is the limit in force");
    tighten(2).await.unwrap();
    assert_matches!(tighten(3).await.err(), Some(Error::WouldWiden(_)));
    world.holder.set_policy(&agent.id(), 2, &world.policy(json!({})).await, Proof::Session).await.unwrap();
    assert_eq!(codes(&agent.pay("3", "a").await), [Code::PerPaymentLimit]);

    assert_matches!(
        world.holder.lift_tightening(&agent.id(), Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );
    world.holder.lift_tightening(&agent.id(), Proof::TestControl).await.unwrap();
    assert_eq!(agent.pay("3", "b").await.status(), Status::Submitted);
}

async fn the_holders_limits_span_their_agents(world: World) {
    let (one, other) = (world.agent(json!({})).await, world.agent(json!({ "overLimit": "ask" })).await);
    let per_day = |units| move |controls| Controls { per_day: Some(Micros::whole(units)), ..controls };
    world.holder.change_controls(per_day(5), Proof::Session).await.unwrap();
    one.pay("3", "a").await;
    assert_eq!(codes(&other.pay("3", "a").await), [Code::HolderPerDay]);
    assert_matches!(
        world.holder.change_controls(per_day(6), Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );
}

async fn a_freeze_stops_everything_unsigned(world: World) {
    let (asks, pays) = (world.agent(json!({ "mode": "always_ask" })).await, world.agent(json!({})).await);
    let approved = world.approve(&asks.pay("1", "a").await).await.unwrap();
    pays.send("1", "in flight").await;
    let freeze = |frozen| move |controls| Controls { frozen, ..controls };
    world.holder.change_controls(freeze(true), Proof::Session).await.unwrap();
    world.pass(MINUTE).await;

    assert_eq!(
        [codes(&asks.read(&approved).await), codes(&pays.pay("1", "a").await)],
        [[Code::AccountFrozen]; 2]
    );
    assert!(world.seller.signatures().is_empty() && world.chain.state().broadcast.last().unwrap().is_empty());
    assert_matches!(
        world.holder.change_controls(freeze(false), Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );
    world.holder.change_controls(freeze(false), Proof::TestControl).await.unwrap();
    assert_eq!(pays.pay("1", "b").await.status(), Status::Submitted);
}

async fn an_agent_cancels_only_its_own_unsigned_requests(world: World) {
    let (asks, pays) = (world.agent(json!({ "mode": "always_ask" })).await, world.agent(json!({})).await);
    let approved = world.approve(&asks.pay("1", "a").await).await.unwrap();
    assert_matches!(pays.handle.cancel(approved.id().clone()).await, Err(Error::NotFound(_)));
    assert_eq!(asks.handle.cancel(approved.id().clone()).await.unwrap().request.status(), Status::Cancelled);
    world.work().await;
    assert_eq!((world.seller.signatures().len(), asks.used_today().await.as_str()), (0, "0"));
    assert_matches!(pays.handle.cancel(pays.pay("1", "a").await.id().clone()).await, Err(Error::Conflict(_)));
}

async fn fifty_requests_may_wait(world: World) {
    let agent = world.agent(json!({ "mode": "always_ask" })).await;
    let keys: Vec<_> = (0..55).map(|key| key.to_string()).collect();
    let requests = futures::future::join_all(keys.iter().map(|key| agent.pay("1", key))).await;
    assert_eq!(requests.iter().filter(|request| codes(request) == [Code::TooManyWaiting]).count(), 5);
    assert!(
        world.approve(&world.holder.inbox().await.unwrap()[0].request).await.unwrap().status()
            == Status::Approved
    );
}

async fn unreadable_settings_refuse(world: World) {
    let agent = world.agent(json!({})).await;
    world.tamper("UPDATE agents SET tightening = '{\"perDay\": \"NaN\"}'").await;
    assert!(codes(&agent.pay("1", "a").await).contains(&Code::SpendingOff));
    world.tamper("UPDATE agents SET tightening = '{}'; UPDATE holders SET controls = '{}'").await;
    assert!(codes(&agent.pay("1", "b").await).contains(&Code::AccountFrozen));
}

async fn a_changed_audit_trail_is_found(world: World) {
    world.agent(json!({})).await.pay("1", "a").await;
    let fault = async || records::verify_audit(&world.database, |_, _| {}).await.unwrap().remove(0).fault;
    assert_eq!(fault().await, None);
    for (tampering, found) in [
        ("DELETE FROM audit WHERE sequence = 6", "it ends at row 5"),
        (
            "UPDATE audit SET event = replace(event, 'agt_', 'agx_') WHERE sequence = 4",
            "row 4 has been changed",
        ),
        ("DELETE FROM audit WHERE sequence = 2", "row 2 is missing"),
    ] {
        world.tamper(tampering).await;
        assert!(fault().await.unwrap().starts_with(found), "{tampering}");
    }
}

#[tokio::test]
async fn real_money_in_another_currency_needs_a_fresh_price() {
    let world = World::on(Engine::Sqlite, catalogue::networks().called("base").unwrap(), Currency::Eur).await;
    let agent = world.agent(json!({ "askAbove": "2" })).await;
    assert_eq!(codes(&agent.pay("1.25", "no feed").await), [Code::PriceUnavailable]);

    let report = |cents| {
        world
            .chain
            .state()
            .rounds
            .insert("EUR", Round { price: Dollars::cents(cents), updated_at: world.holder.now() })
    };
    report(125);
    world.clock.advance(MINUTE);
    assert_eq!(agent.pay("1.25", "priced").await.payment().unwrap().1, Some(Micros::whole(1)));

    let waiting = agent.pay("5", "priced again when it is reserved").await;
    world.clock.advance(MINUTE * 5);
    world.chain.mine(1);
    report(100);
    assert_eq!(world.approve(&waiting).await.unwrap().payment().unwrap().1, Some(Micros::whole(5)));

    world.clock.advance(HOUR * 80);
    world.chain.mine(1);
    assert_eq!(codes(&agent.pay("1.25", "stale").await), [Code::PriceUnavailable]);
}
