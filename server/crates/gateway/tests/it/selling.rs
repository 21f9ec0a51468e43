use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use purser_domain::{
    money::Units,
    policy::{PassRules, PassState},
    reason::Code,
    request::Status,
    sale::{Cancellation, Decline, Sale, SaleState},
    time::{DAY, MINUTE},
};
use purser_gateway::{Gateway, holders::Proof, merchants::Scope, records::verify_receipt};
use serde_json::json;

use crate::world::{RECIPIENT, Shop, USDC, World, codes, network};

on_both_databases!(
    one_token_settles_once_across_nodes,
    a_pass_and_a_terminal_hold_their_limits_under_races,
    a_crash_at_any_commit_pays_once,
    a_reorganised_sale_is_processing_until_it_lands_again,
    a_used_nonce_with_no_transfer_shown_pays_for_nothing,
    a_key_that_pays_too_fast_is_rate_limited,
    a_slow_relay_is_outbid_and_then_emptied,
    a_freeze_stops_what_the_relayer_has_not_sent,
    a_cancel_and_an_approval_cannot_both_win,
    each_merchant_is_new_until_it_has_been_paid,
    refunds_never_pass_the_payment,
    gas_budgets_bind_as_the_relayer_sends,
    keys_are_few_scoped_and_made_only_with_a_passkey,
    a_sale_has_a_receipt_that_verifies,
);

impl World {
    pub async fn settle_all(&self) {
        self.work().await;
        self.chain.include_waiting();
        self.pass(Duration::from_secs(6)).await;
    }
}

fn paid(sales: &[Sale]) -> usize {
    sales.iter().filter(|sale| sale.taken_at().is_some()).count()
}

/// Confirms each token against a sale of its own, all at once, on two nodes that both run the relayer.
async fn race(world: &World, shop: &Shop, tokens: &[String]) -> Vec<Sale> {
    let nodes = [world.gateway.clone(), world.node().await];
    let confirm = async |(index, (token, node)): (usize, (&String, &Gateway))| {
        let sale = shop.sale(1, &format!("{token} {index}")).await;
        shop.on(node).await.confirm(&sale.id, token, sale.id.as_str()).await.unwrap();
        node.workers().relay_once(&network().id).await.unwrap();
        sale
    };
    let sales = join_all(tokens.iter().zip(nodes.iter().cycle()).enumerate().map(confirm)).await;
    world.settle_all().await;
    join_all(sales.iter().map(|sale| shop.read(sale))).await
}

async fn one_token_settles_once_across_nodes(world: World) {
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    let sales = race(&world, &shop, &vec![world.mint(&key, &shop, 1).await.unwrap(); 20]).await;
    assert_eq!((paid(&sales), world.chain.collected().len()), (1, 1));
    assert_eq!(sales.iter().filter(|sale| sale.last_decline == Some(Decline::CredentialInvalid)).count(), 19);
}

async fn a_pass_and_a_terminal_hold_their_limits_under_races(world: World) {
    let (shop, pass) = (world.shop().await, world.new_pass(12).await);
    let keys = [world.key(&pass, json!({})).await, world.key(&pass, json!({})).await];
    let tokens = async || {
        join_all(keys.iter().cycle().take(20).map(async |key| world.mint(key, &shop, 1).await.unwrap())).await
    };
    let declines =
        |sales: &[Sale]| sales.iter().filter_map(|sale| sale.last_decline).collect::<BTreeSet<_>>();

    let sales = race(&world, &shop, &tokens().await).await;
    assert_eq!((paid(&sales), declines(&sales)), (12, [Decline::LimitExceeded].into()));
    assert_eq!(
        world.chain.state().broadcast.iter().map(|sent| sent.nonce).collect::<BTreeSet<_>>(),
        (0..12).collect()
    );
    assert_eq!(world.mint(&keys[0], &shop, 1).await.unwrap_err().code(), "limit_exceeded");

    world.pass(DAY + MINUTE).await;
    let terminal = shop.owned.terminals().await.unwrap().remove(0);
    shop.owned.change_terminal(&terminal.id, Some(Units(7 * USDC)), true).await.unwrap();
    let sales = race(&world, &shop, &tokens().await).await;
    assert_eq!((paid(&sales), declines(&sales)), (7, [Decline::TerminalLimitExceeded].into()));
    let takings: Vec<_> =
        shop.owned.takings().await.unwrap()[0].iter().map(|(_, amount)| amount.decimal()).collect();
    assert_eq!(takings[27..], ["0", "12", "7"]);
}

async fn a_crash_at_any_commit_pays_once(world: World) {
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    for points in 0..12 {
        let (token, sale) =
            (world.mint(&key, &shop, 1).await.unwrap(), shop.sale(1, &format!("sale {points}")).await);
        let attempt = async |node: &Gateway| {
            shop.on(node).await.confirm(&sale.id, &token, &token).await.ok()?;
            node.workers().relay_once(&network().id).await.ok()?;
            world.chain.include_waiting();
            world.chain.mine(3);
            node.workers().watch_once(&network().id).await.ok()
        };
        world.fuse.blow_after(points);
        attempt(&world.gateway).await;
        world.fuse.blow_after(i64::MAX);
        world.pass(Duration::from_secs(6)).await;
        attempt(&world.node().await).await.unwrap();
        assert_eq!(
            (paid(&[shop.read(&sale).await]), world.chain.collected().len()),
            (1, points as usize + 1),
            "after {points} points"
        );
    }
    assert_eq!(world.chain.state().broadcast.len(), 12);
}

async fn a_reorganised_sale_is_processing_until_it_lands_again(world: World) {
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    let sale = world.buy(&key, &shop, 3).await;
    world.work().await;
    world.chain.include_waiting();
    world.chain.mine(2);
    world.work().await;
    assert_eq!(paid(&[shop.read(&sale).await]), 1);

    world.chain.reorganise(4);
    world.chain.state().broadcast.clear();
    world.clock.advance(Duration::from_secs(6));
    world.work().await;
    assert_eq!(shop.read(&sale).await.state, SaleState::Processing);
    world.settle_all().await;
    assert_eq!(
        (paid(&[shop.read(&sale).await]), shop.owned.takings().await.unwrap()[0][29].1.decimal()),
        (1, "3".into())
    );
}

async fn a_used_nonce_with_no_transfer_shown_pays_for_nothing(world: World) {
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    let sale = world.buy(&key, &shop, 3).await;
    world.chain.state().hides_logs = true;
    world.settle_all().await;
    world.pass(MINUTE * 11).await;
    let request = world.holder.request(&sale.request().unwrap().1).await.unwrap();
    assert_eq!(
        (request.status(), shop.read(&sale).await.last_decline),
        (Status::Settled, Some(Decline::SettlementFailed))
    );
}

async fn a_key_that_pays_too_fast_is_rate_limited(world: World) {
    let (shop, key) =
        (world.shop().await, world.key(&world.new_pass(100).await, json!({ "perMinute": 1 })).await);
    world.buy(&key, &shop, 1).await;
    assert_eq!(world.mint(&key, &shop, 1).await.unwrap_err().code(), "rate_limited");
}

async fn a_slow_relay_is_outbid_and_then_emptied(world: World) {
    let (shop, pass) = (world.shop().await, world.new_pass(100).await);
    let key = world.key(&pass, json!({ "deadlineSeconds": 100 })).await;
    let sale = world.buy(&key, &shop, 1).await;
    world.work().await;
    world.chain.state().market.base_fee *= 10;
    for _ in 0..3 {
        world.pass(Duration::from_secs(30)).await;
        assert_eq!(shop.read(&sale).await.state, SaleState::Processing);
    }
    world.pass(Duration::from_secs(30)).await;
    let (sent, base_fee) = {
        let state = world.chain.state();
        (state.broadcast.clone(), state.market.base_fee)
    };
    assert!(
        sent.iter().all(|sent| sent.nonce == 0)
            && sent[1].max_fee > base_fee
            && sent.last().unwrap().is_empty()
    );
    assert_eq!(shop.read(&sale).await.last_decline, Some(Decline::SettlementFailed));
    assert_eq!(
        world.holder.pass_usage(&world.holder.pass(&pass).await.unwrap()).await.unwrap().day.to_string(),
        "0"
    );

    // The intent can be confirmed again, behind the empty transaction.
    shop.owned.confirm(&sale.id, &world.mint(&key, &shop, 1).await.unwrap(), "again").await.unwrap();
    world.settle_all().await;
    assert_eq!(paid(&[shop.read(&sale).await]), 1);
}

async fn a_freeze_stops_what_the_relayer_has_not_sent(world: World) {
    let (shop, pass) = (world.shop().await, world.new_pass(100).await);
    let sale = world.buy(&world.key(&pass, json!({})).await, &shop, 1).await;
    world
        .holder
        .change_pass(&pass, |rules| PassRules { state: PassState::Frozen, ..rules }, Proof::Session)
        .await
        .unwrap();
    world.settle_all().await;
    let request = world.holder.request(&sale.request().unwrap().1).await.unwrap();
    assert_eq!((request.status(), codes(&request)), (Status::Stuck, vec![Code::PassInactive]));
    world.pass(MINUTE * 11).await;
    assert_eq!(
        (shop.read(&sale).await.last_decline, world.chain.state().broadcast.len()),
        (Some(Decline::PassInactive), 0)
    );
}

async fn a_cancel_and_an_approval_cannot_both_win(world: World) {
    let shop = world.shop().await;
    let (key, other_node) = (
        world.key(&world.new_pass(100).await, json!({ "askAbove": "0" })).await,
        shop.on(&world.node().await).await,
    );
    let mut approved = 0;
    for round in 0..8 {
        let sale = world.buy(&key, &shop, 1).await;
        let request = world.holder.request(&sale.request().unwrap().1).await.unwrap();
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(round * round)).await;
            other_node.cancel_sale(&sale.id, Some(Cancellation::Abandoned)).await
        };
        let (approval, cancellation) = tokio::join!(world.approve(&request), cancel);
        assert_ne!(approval.is_ok(), cancellation.is_ok());
        approved += usize::from(approval.is_ok());
        world.settle_all().await;
        assert_eq!(world.chain.collected().len(), approved);
    }
}

async fn each_merchant_is_new_until_it_has_been_paid(world: World) {
    let (first, second) = (world.shop().await, world.shop().await);
    second.owned.set_payout(&first.owned.merchant().payout.to_string(), Proof::TestControl).await.unwrap();
    let key = world.key(&world.new_pass(100).await, json!({ "askNewPayee": true })).await;
    let buy = async |shop: &Shop| {
        let (token, merchant) = (world.mint(&key, shop, 1).await.unwrap(), shop.on(&world.gateway).await);
        let sale = merchant.confirm(&shop.sale(1, &token).await.id, &token, &token[1..]).await.unwrap();
        world.holder.request(&sale.request().unwrap().1).await.unwrap()
    };
    world.approve(&buy(&first).await).await.unwrap();
    assert_eq!(
        (buy(&first).await.status(), codes(&buy(&second).await)),
        (Status::Submitted, vec![Code::NewPayee])
    );
    first.owned.set_payout(RECIPIENT, Proof::TestControl).await.unwrap();
    assert_eq!(codes(&buy(&first).await), [Code::PayeeChanged]);
}

async fn refunds_never_pass_the_payment(world: World) {
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    let sale = world.buy(&key, &shop, 10).await;
    assert_eq!(
        shop.owned.refund(&sale.id, None, "early").await.err().unwrap().code(),
        "payment_intent_unexpected_state"
    );
    world.settle_all().await;

    let nodes = [shop.on(&world.gateway).await, shop.on(&world.node().await).await];
    let refund = async |(index, node): (usize, &purser_gateway::MerchantHandle)| {
        node.refund(&sale.id, Some(Units(3 * USDC)), &index.to_string()).await
    };
    let asked: Vec<_> =
        join_all(nodes.iter().cycle().take(8).enumerate().map(refund)).await.into_iter().flatten().collect();
    assert_eq!((asked.len(), shop.read(&sale).await.refundable()), (3, Units(USDC)));

    let owner = &shop.owned.owner;
    owner.decline(&asked[0].0, "").await.unwrap();
    let digest = owner.review(&asked[1].0).await.unwrap().question.unwrap().digest;
    assert_eq!(
        owner.approve(&asked[1].0, digest, None, Proof::Session).await.unwrap_err().code(),
        "passkey_needed"
    );
    let approved = owner.approve(&asked[1].0, digest, None, Proof::TestControl).await.unwrap();
    assert_eq!(approved.payment().unwrap().0.payee, world.address);
    world.settle_all().await;
    world.pass(MINUTE * 31).await;
    let sale = shop.read(&sale).await;
    assert_eq!((sale.refunded(), sale.refundable()), (Units(3 * USDC), Units(7 * USDC)));
}

async fn gas_budgets_bind_as_the_relayer_sends(world: World) {
    // Each is then forecast at $7.09 of the merchant's $10, and counted at $3.38 when sent.
    world.chain.state().market.base_fee = 10_000_000_000;
    let (shop, key) = (world.shop().await, world.key(&world.new_pass(100).await, json!({})).await);
    let sales = join_all((0..4).map(|_| world.buy(&key, &shop, 1))).await;
    world.work().await;
    assert_eq!(world.chain.state().broadcast.len(), 2);

    let (token, refused) = (world.mint(&key, &shop, 1).await.unwrap(), shop.sale(1, "refused").await);
    assert_eq!(
        shop.owned.confirm(&refused.id, &token, "key").await.unwrap_err().code(),
        "gas_budget_exceeded"
    );
    world.chain.state().market.base_fee /= 100;
    for _ in 0..3 {
        world.settle_all().await;
    }
    assert_eq!(paid(&join_all(sales.iter().map(|sale| shop.read(sale))).await), 4);
    // The refusal used up neither the key nor the token.
    assert_eq!(shop.owned.confirm(&refused.id, &token, "key").await.unwrap().state, SaleState::Processing);
}

async fn keys_are_few_scoped_and_made_only_with_a_passkey(world: World) {
    let (shop, pass, policy) = (world.shop().await, world.new_pass(1).await, world.policy(json!({})).await);
    let (holder, owned, reading) = (&world.holder, &shop.owned, [Scope::Read].into());
    let refusals = [
        holder.create_key(&pass, "Key", &policy, Proof::Session).await.map(drop),
        holder
            .change_pass(&pass, |rules| PassRules { per_day: "2".parse().unwrap(), ..rules }, Proof::Session)
            .await,
        owned.create_key("Key", &reading, Proof::Session).await.map(drop),
        owned.set_payout(RECIPIENT, Proof::Session).await,
        owned.set_webhook("https://shop.test/", Proof::Session).await.map(drop),
    ];
    assert_eq!(refusals.map(|refusal| refusal.unwrap_err().code()), ["passkey_needed"; 5]);

    let create = || holder.create_key(&pass, "Key", &policy, Proof::TestControl);
    let made: Vec<_> = join_all((0..8).map(|_| create())).await.into_iter().flatten().collect();
    assert_eq!(made.len(), 5);
    holder.revoke_agent(&made[0].0).await.unwrap();
    create().await.unwrap();

    let (key, visitor) =
        (owned.create_key("Reader", &reading, Proof::TestControl).await.unwrap(), world.gateway.visitor());
    let refusal = async |scope| {
        visitor.authenticate_merchant(key.expose(), scope).await.err().map(|error| error.code())
    };
    assert_eq!(
        join_all(Scope::ALL.map(&refusal)).await,
        [None, Some("scope_missing"), Some("scope_missing")]
    );
    owned
        .revoke_key(&owned.keys().await.unwrap().into_iter().find(|key| key.name == "Reader").unwrap().id)
        .await
        .unwrap();
    assert_eq!(refusal(Scope::Read).await, Some("api_key_invalid"));
}

async fn a_sale_has_a_receipt_that_verifies(world: World) {
    let (shop, key) =
        (world.shop().await, world.key(&world.new_pass(100).await, json!({ "protocols": [] })).await);
    let sale = world.buy(&key, &shop, 1).await;
    world.settle_all().await;
    let receipt = world.holder.receipt(&sale.request().unwrap().1).await.unwrap();
    assert!(verify_receipt(receipt.to_string().as_bytes(), None).unwrap()[2].contains("policy"));
}
