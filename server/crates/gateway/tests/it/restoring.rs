//! What a restored server makes of the money that moved after its backup.

use purser_domain::{
    money::Units,
    network::Realm,
    policy::Controls,
    request::Status,
    time::{DAY, MINUTE},
};
use purser_gateway::{HolderHandle, holders::Proof};
use serde_json::json;

use crate::world::{USDC, World};

on_both_databases!(
    a_payment_that_the_backup_knows_counts_once,
    a_later_refund_is_not_paid_again_and_a_later_sale_counts_against_the_pass,
    a_later_wallet_is_found,
    a_nonce_that_the_lost_server_used_is_not_counted_again,
);

async fn reckon(world: &World) {
    assert!(world.gateway.workers().reckon_once().await.unwrap());
    world.pass(MINUTE * 15).await;
    assert!(!world.gateway.workers().reckon_once().await.unwrap());
}

async fn used_today(holder: &HolderHandle) -> String {
    holder.spending().await.unwrap().of(Realm::Test).day.to_string()
}

async fn a_payment_that_the_backup_knows_counts_once(mut world: World) {
    let agent = world.agent(json!({})).await;
    agent.pay("1", "known").await;
    let backup = world.back_up().await;
    agent.pay("2", "lost").await;
    world.restore(backup).await;

    let refusal = world.gateway.operator().remove_holder(&world.holder.holder().id).await;
    assert_eq!(refusal.unwrap_err().code(), "conflict");
    reckon(&world).await;
    assert_eq!(used_today(&world.holder).await, "3");
}

async fn a_later_refund_is_not_paid_again_and_a_later_sale_counts_against_the_pass(mut world: World) {
    let (shop, pass) = (world.shop().await, world.new_pass(15).await);
    let key = world.key(&pass, json!({})).await;
    let sale = world.buy(&key, &shop, 10).await;
    world.settle_all().await;
    world.pass(MINUTE * 5).await;
    let backup = world.back_up().await;

    world.buy(&key, &shop, 4).await;
    let (refund, _) = shop.owned.refund(&sale.id, Some(Units(7 * USDC)), "refund").await.unwrap();
    let digest = shop.owned.owner.review(&refund).await.unwrap().question.unwrap().digest;
    shop.owned.owner.approve(&refund, digest, None, Proof::TestControl).await.unwrap();
    world.settle_all().await;
    world.restore(backup).await;
    reckon(&world).await;

    let owned = world.gateway.operator().merchant(shop.owned.merchant().id).await.unwrap();
    for holder in [&owned.owner, &world.holder] {
        holder
            .change_controls(|controls| Controls { frozen: false, ..controls }, Proof::TestControl)
            .await
            .unwrap();
    }
    let again = owned.refund(&sale.id, Some(Units(7 * USDC)), "refund").await;
    assert_eq!(again.err().unwrap().code(), "refund_unavailable");
    owned.refund(&sale.id, Some(Units(3 * USDC)), "the rest").await.unwrap();

    let new_key = world.key(&pass, json!({})).await;
    assert_eq!(world.mint(&new_key, &shop, 2).await.unwrap_err().code(), "limit_exceeded");
    world.mint(&new_key, &shop, 1).await.unwrap();
}

async fn a_later_wallet_is_found(mut world: World) {
    world.chain.state().opening_coins = Units::ZERO;
    let backup = world.back_up().await;
    for name in ["Empty", "Funded"] {
        world.holder.add_wallet(name).await.unwrap();
    }
    let addresses = async |holder: &HolderHandle| {
        holder.wallets().await.unwrap().iter().map(|wallet| wallet.addresses.evm).collect::<Vec<_>>()
    };
    let before = addresses(&world.holder).await;
    world.chain.set_balance(before[2], Units(USDC));
    world.restore(backup).await;
    reckon(&world).await;
    assert_eq!(addresses(&world.holder).await, before);
}

async fn a_nonce_that_the_lost_server_used_is_not_counted_again(world: World) {
    let agent = world.agent(json!({})).await;
    agent.pay("1", "key").await;
    world.pass(MINUTE * 30).await;
    world.tamper("DELETE FROM request_keys").await;
    let retry = agent.pay("1", "key").await;
    world.pass(DAY / 24).await;
    assert_eq!((agent.read(&retry).await.status(), agent.used_today().await.as_str()), (Status::Failed, "1"));
}
