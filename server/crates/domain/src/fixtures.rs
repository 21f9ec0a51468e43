//! Values that this crate's tests share.

use std::sync::LazyLock;

use alloy_primitives::B256;
use proptest::test_runner::{Config, RngSeed};

use crate::{
    catalogue,
    money::{Micros, Units},
    network::Network,
    policy::Site,
    terms::{Purpose, Terms, Transfer},
    time::Timestamp,
};

pub static NOW: LazyLock<Timestamp> = LazyLock::new(|| "2030-01-01T12:00:00Z".parse().unwrap());
pub const PAYEE: &str = "0x1111111111111111111111111111111111111111";

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(402), failure_persistence: None, ..Config::default() }
}

pub fn base_sepolia() -> &'static Network {
    catalogue::networks().called("base-sepolia").unwrap()
}

pub fn purpose(url: &str) -> Purpose {
    let site = Site::of(&url.parse().unwrap()).unwrap();
    Purpose::X402 { method: "GET".into(), url: url.into(), site, call_digest: B256::ZERO, escrow: false }
}

pub fn terms(price: &str) -> Terms {
    let (network, value) = (base_sepolia(), price.parse::<Micros>().unwrap());
    let transfer = Transfer {
        wallet: "wal_1".into(),
        network: network.id.clone(),
        realm: network.realm,
        payer: "0x2222222222222222222222222222222222222222".parse().unwrap(),
        payee: PAYEE.parse().unwrap(),
        escrow: None,
        amount: network.assets[0].amount(Units(value.millionths().try_into().unwrap())),
    };
    Terms::new(transfer, Some(value), None)
}
