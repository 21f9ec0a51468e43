use std::{assert_matches, collections::BTreeSet, time::Duration};

use futures::future::join_all;
use purser_domain::{B256, money::Units, reason::Code, request::Status, time::MINUTE};
use purser_gateway::{Error, holders::Proof, transfers::Order};
use serde_json::json;

use crate::world::{Agent, RECIPIENT, Sent, USDC, World, codes, network, order, under};

on_both_databases!(
    concurrent_sends_get_a_nonce_each,
    the_fee_counts_in_full_until_it_is_final,
    a_slow_transaction_is_outbid_and_then_recalled,
    a_recalled_transfer_can_still_land,
    a_reorganised_transfer_is_sent_again,
    a_reverted_transfer_is_no_price_paid,
    an_absent_receipt_releases_nothing,
    a_nonce_used_by_another_app_is_reconciled,
    a_shortfall_names_each_coin,
    no_nonce_is_taken_while_fees_are_out_of_reach,
    a_bad_recipient_is_refused,
    a_withdrawal_needs_a_passkey_and_counts_against_nothing,
);

fn broadcast(world: &World) -> Vec<Sent> {
    world.chain.state().broadcast.clone()
}

async fn concurrent_sends_get_a_nonce_each(world: World) {
    let here = world.agent(json!({})).await;
    let nodes = [Agent::on(&world.node().await, &here.token).await, here];
    let keys: Vec<_> = (0..20).map(|key| (key % 10).to_string()).collect();
    let requests = join_all(nodes.iter().cycle().zip(&keys).map(|(agent, key)| agent.send("1", key))).await;
    assert_eq!(broadcast(&world).iter().map(|sent| sent.nonce).collect::<BTreeSet<_>>(), (0..10).collect());
    assert_eq!(broadcast(&world).len(), 10);
    world.chain.include_waiting();
    world.pass(MINUTE).await;
    for request in &requests {
        assert_eq!(nodes[0].read(request).await.status(), Status::Settled);
    }
}

async fn the_fee_counts_in_full_until_it_is_final(world: World) {
    let agent = world.agent(json!({ "perPayment": "1.05" })).await;
    assert_eq!(codes(&agent.send("1", "with its fee it is over").await), [Code::PerPaymentLimit]);
    let request = agent.send("0.5", "key").await;
    world.chain.include_waiting();
    world.chain.mine(2);
    world.work().await;
    assert_eq!(
        (agent.read(&request).await.status(), agent.used_today().await.as_str()),
        (Status::Settled, "0.58295")
    );
    world.pass(MINUTE).await;
    // 50,000 gas at 0.101 gwei, with ether at 3,000.
    assert_eq!(agent.used_today().await, "0.51515");
}

async fn a_slow_transaction_is_outbid_and_then_recalled(world: World) {
    let agent = world.agent(json!({ "deadlineSeconds": 200 })).await;
    let request = agent.send("1", "key").await;
    for _ in 0..7 {
        world.pass(Duration::from_secs(30)).await;
    }
    let (sent, reserved) = (broadcast(&world), request.terms().unwrap().fee.clone().unwrap());
    assert!(
        sent.len() > 2 && sent.iter().all(|sent| sent.nonce == 0 && sent.max_fee <= reserved.price_cap.0)
    );
    assert!(sent.windows(2).all(|pair| pair[1].max_fee * 10 >= pair[0].max_fee * 11 && !pair[0].is_empty()));
    assert!(sent.last().unwrap().is_empty());

    world.chain.include_waiting();
    world.chain.mine(3);
    world.work().await;
    assert_eq!(
        (agent.read(&request).await.status(), agent.used_today().await.as_str()),
        (Status::Submitted, "1.08295")
    );
    world.pass(MINUTE).await;
    let request = agent.read(&request).await;
    assert_eq!((request.status(), codes(&request)), (Status::Failed, vec![Code::Recalled]));
    assert!(agent.used_today().await.starts_with("0.00"));
}

async fn a_recalled_transfer_can_still_land(world: World) {
    let agent = world.agent(json!({})).await;
    let request = agent.send("1", "key").await;
    world.holder.revoke_agent(&agent.id()).await.unwrap();
    world.pass(Duration::from_secs(15)).await;
    let sent = broadcast(&world);
    assert!(sent[1].is_empty() && world.chain.include(&sent[1]));
    world.chain.mine(3);
    world.work().await;

    world.chain.reorganise(4);
    assert!(world.chain.include(&sent[0]));
    world.pass(MINUTE).await;
    assert_eq!(agent.read(&request).await.status(), Status::Settled);
}

async fn a_reorganised_transfer_is_sent_again(world: World) {
    let agent = world.agent(json!({})).await;
    let request = agent.send("1", "key").await;
    world.chain.include_waiting();
    world.chain.mine(2);
    world.work().await;
    world.chain.reorganise(3);
    world.chain.state().broadcast.clear();
    world.work().await;
    assert_eq!(codes(&agent.read(&request).await), [Code::Reorganised]);

    world.work().await;
    world.chain.state().reverts = true;
    world.chain.include_waiting();
    world.pass(MINUTE).await;
    assert_eq!(
        (codes(&agent.read(&request).await), agent.used_today().await.as_str()),
        (vec![Code::Reverted], "0.01515")
    );
}

async fn a_reverted_transfer_is_no_price_paid(world: World) {
    let agent = world.agent(json!({})).await;
    for (usdc, reverts) in [("1", false), ("4", true)] {
        agent.send(usdc, usdc).await;
        world.chain.state().reverts = reverts;
        world.chain.include_waiting();
        world.pass(MINUTE).await;
    }
    world.chain.state().reverts = false;
    let asked = world.agent(json!({ "mode": "always_ask" })).await.send("4", "key").await;
    let before = world.holder.review(asked.id()).await.unwrap().question.unwrap().paid_before.unwrap();
    assert_eq!((before.payments, before.last_value.to_string()), (1, "1".into()));
}

async fn an_absent_receipt_releases_nothing(world: World) {
    let agent = world.agent(json!({})).await;
    let request = agent.send("1", "key").await;
    world.chain.include_waiting();
    world.chain.state().hides_logs = true;
    world.chain.mine(20);
    assert!(world.gateway.workers().watch_once(&network().id).await.is_err());
    assert_eq!(agent.read(&request).await.status(), Status::Submitted);
}

async fn a_nonce_used_by_another_app_is_reconciled(world: World) {
    let agent = world.agent(json!({})).await;
    let request = agent.send("1", "overtaken").await;
    let foreign = |nonce| Sent {
        hash: B256::repeat_byte(nonce as u8 + 1),
        nonce,
        tokens: Units::ZERO,
        ..broadcast(&world)[0].clone()
    };
    assert!(world.chain.include(&foreign(0)) && world.chain.include(&foreign(1)));
    world.pass(MINUTE).await;
    assert_eq!(
        (codes(&agent.read(&request).await), agent.used_today().await.as_str()),
        (vec![Code::NonceTaken], "0")
    );
    agent.send("1", "next").await;
    assert_eq!(broadcast(&world).last().unwrap().nonce, 2);
}

async fn no_nonce_is_taken_while_fees_are_out_of_reach(world: World) {
    let agent = world.agent(json!({ "mode": "always_ask" })).await;
    let request = world.approve(&agent.send("1", "key").await).await.unwrap();
    world.chain.state().market.base_fee *= 3;
    world.work().await;
    assert_eq!((codes(&agent.read(&request).await), broadcast(&world).len()), (vec![Code::FeesRose], 0));
    world.pass(MINUTE * 10).await;
    assert_eq!(
        (agent.read(&request).await.status(), agent.used_today().await.as_str()),
        (Status::Failed, "0")
    );
}

async fn a_shortfall_names_each_coin(world: World) {
    let agent = world.agent(json!({ "mode": "always_ask" })).await;
    world.chain.set_balance(world.address, Units(USDC));
    world.chain.state().opening_coins = Units::ZERO;
    let messages = |request: purser_domain::request::Request| {
        request.reasons().iter().map(|reason| reason.message.clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        messages(agent.send("3", "tokens").await),
        [
            "The wallet is 2.00 USDC short on Base Sepolia. Add funds to it.",
            "The wallet is 0.000034445 ETH short on Base Sepolia for gas. Add funds to it."
        ]
    );
    let coins = agent.handle.send(order("0.001", "eth"), under("coins")).await.unwrap().request;
    assert_eq!(
        messages(coins),
        ["The wallet is 0.001011342 ETH short on Base Sepolia, gas included. Add funds to it."]
    );
}

async fn a_bad_recipient_is_refused(world: World) {
    let agent = world.agent(json!({})).await;
    let token = network().assets[0].token.as_ref().unwrap().contract.to_string();
    let mistyped = "0x70997970C51812dc3A010C7d01b50e0d17dc79C9";
    for (to, cause) in [
        (mistyped, "checksum"),
        (&format!("0x{}", "0".repeat(40)), "zero"),
        (&token, "contract itself"),
        ("name.eth", "40 hex"),
        (&world.address.to_string(), "own address"),
    ] {
        let order = Order { to: to.into(), ..order("1", "USDC") };
        assert!(
            matches!(agent.handle.send(order, under("key")).await, Err(Error::Invalid(message)) if message.contains(cause)),
            "{to}"
        );
    }
    let untidy = Order { to: format!(" {} ", RECIPIENT.to_uppercase()), ..order(" 0,5 usdc", " usdc") };
    assert_eq!(
        agent.handle.send(untidy, under("key")).await.unwrap().request.id(),
        agent.send("0.5", "key").await.id()
    );
}

async fn a_withdrawal_needs_a_passkey_and_counts_against_nothing(world: World) {
    let wallet = world.holder.wallets().await.unwrap().remove(0).id;
    let everything = || Order { to: RECIPIENT.into(), asset: "USDC".into(), amount: "All".into() };
    let request = world.holder.withdraw(&wallet, &network().id, everything()).await.unwrap();
    assert_eq!(world.holder.withdraw(&wallet, &network().id, everything()).await.unwrap().id(), request.id());
    let digest = world.holder.review(request.id()).await.unwrap().question.unwrap().digest;
    assert_matches!(
        world.holder.approve(request.id(), digest, None, Proof::Session).await,
        Err(Error::PasskeyNeeded(_))
    );

    world.approve(&request).await.unwrap();
    world.work().await;
    world.chain.include_waiting();
    world.pass(MINUTE).await;
    assert_eq!(world.holder.request(request.id()).await.unwrap().status(), Status::Settled);
    assert_eq!(world.chain.state().tokens(world.address, u64::MAX), Units::ZERO);
    assert_eq!(world.holder.spending().await.unwrap().of(network().realm).day.to_string(), "0");
}
