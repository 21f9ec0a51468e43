//! The networks and tokens that Purser knows. Decimals, addresses and signing domains come only from here.

use std::{sync::LazyLock, time::Duration};

use alloy_primitives::address;

use crate::{
    address::Address,
    money::Currency,
    network::{Asset, Family, Network, NetworkId, Networks, Realm},
};

/// What a main network and its test network have in common.
struct Pace {
    confirmations: u64,
    poll_seconds: u64,
    log_span: u64,
}

const BASE: Pace = Pace { confirmations: 3, poll_seconds: 2, log_span: 500 };
const ETHEREUM: Pace = Pace { confirmations: 3, poll_seconds: 6, log_span: 500 };
const AVALANCHE: Pace = Pace { confirmations: 1, poll_seconds: 2, log_span: 500 };
const MONAD: Pace = Pace { confirmations: 3, poll_seconds: 1, log_span: 100 };

struct Entry {
    chain_id: u64,
    realm: Realm,
    name: &'static str,
    slug: &'static str,
    pace: Pace,
    rpc_url: &'static str,
    explorer: &'static str,
    usdc: (alloy_primitives::Address, &'static str),
}

const ENTRIES: [Entry; 8] = [
    Entry {
        chain_id: 8453,
        realm: Realm::Main,
        name: "Base",
        slug: "base",
        pace: BASE,
        rpc_url: "https://mainnet.base.org",
        explorer: "https://basescan.org",
        usdc: (address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), "USD Coin"),
    },
    Entry {
        chain_id: 1,
        realm: Realm::Main,
        name: "Ethereum",
        slug: "ethereum",
        pace: ETHEREUM,
        rpc_url: "https://ethereum-rpc.publicnode.com",
        explorer: "https://etherscan.io",
        usdc: (address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), "USD Coin"),
    },
    Entry {
        chain_id: 43114,
        realm: Realm::Main,
        name: "Avalanche",
        slug: "avalanche",
        pace: AVALANCHE,
        rpc_url: "https://api.avax.network/ext/bc/C/rpc",
        explorer: "https://snowtrace.io",
        usdc: (address!("0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"), "USD Coin"),
    },
    Entry {
        chain_id: 143,
        realm: Realm::Main,
        name: "Monad",
        slug: "monad",
        pace: MONAD,
        rpc_url: "https://rpc.monad.xyz",
        explorer: "https://monadscan.com",
        usdc: (address!("0x754704Bc059F8C67012fEd69BC8A327a5aafb603"), "USDC"),
    },
    Entry {
        chain_id: 84532,
        realm: Realm::Test,
        name: "Base Sepolia",
        slug: "base-sepolia",
        pace: BASE,
        rpc_url: "https://sepolia.base.org",
        explorer: "https://sepolia.basescan.org",
        usdc: (address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"), "USDC"),
    },
    Entry {
        chain_id: 11_155_111,
        realm: Realm::Test,
        name: "Ethereum Sepolia",
        slug: "sepolia",
        pace: ETHEREUM,
        rpc_url: "https://ethereum-sepolia-rpc.publicnode.com",
        explorer: "https://sepolia.etherscan.io",
        usdc: (address!("0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238"), "USDC"),
    },
    Entry {
        chain_id: 43113,
        realm: Realm::Test,
        name: "Avalanche Fuji",
        slug: "avalanche-fuji",
        pace: AVALANCHE,
        rpc_url: "https://api.avax-test.network/ext/bc/C/rpc",
        explorer: "https://testnet.snowtrace.io",
        usdc: (address!("0x5425890298aed601595a70AB815c96711a31Bc65"), "USD Coin"),
    },
    Entry {
        chain_id: 10143,
        realm: Realm::Test,
        name: "Monad Testnet",
        slug: "monad-testnet",
        pace: MONAD,
        rpc_url: "https://testnet-rpc.monad.xyz",
        explorer: "https://testnet.monadscan.com",
        usdc: (address!("0x534b2f3A21130d7a60830c2Df862319e593943A3"), "USDC"),
    },
];

pub fn usdc(contract: alloy_primitives::Address, domain_name: &'static str) -> Asset {
    Asset {
        symbol: "USDC",
        decimals: 6,
        peg: Currency::Usd,
        contract: Address::Evm(contract),
        domain_name,
        domain_version: "2",
    }
}

fn network(entry: Entry) -> Network {
    Network {
        id: NetworkId::evm(entry.chain_id),
        family: Family::Evm { chain_id: entry.chain_id },
        realm: entry.realm,
        name: entry.name,
        slug: entry.slug,
        confirmations: entry.pace.confirmations,
        poll_every: Duration::from_secs(entry.pace.poll_seconds),
        log_span: entry.pace.log_span,
        rpc_url: entry.rpc_url.to_owned(),
        explorer: Some(entry.explorer),
        assets: vec![usdc(entry.usdc.0, entry.usdc.1)],
    }
}

pub fn networks() -> &'static Networks {
    static NETWORKS: LazyLock<Networks> = LazyLock::new(|| Networks::new(ENTRIES.map(network).into()));
    &NETWORKS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_is_found_however_it_is_written() {
        for text in ["eip155:84532", "base-sepolia", " Base Sepolia ", "BASE_SEPOLIA"] {
            assert_eq!(networks().called(text).unwrap().slug, "base-sepolia", "{text}");
        }
        assert_eq!(networks().called("base").unwrap().realm, Realm::Main);
        assert!(networks().called("").is_none());
    }
}
