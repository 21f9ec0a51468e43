//! The networks, tokens and price feeds that Purser knows. Decimals, addresses and signing domains come only from here.

use std::{sync::LazyLock, time::Duration};

use alloy_primitives::{Address as Contract, address};

use crate::{
    address::Address,
    money::{Currency, Units},
    network::{Asset, Family, Network, NetworkId, Networks, Realm, Token},
    price::{Dollars, Feed},
    time::HOUR,
};

fn stablecoin(symbol: &'static str, peg: Currency, contract: Contract, domain_name: &'static str) -> Asset {
    let token = Token { contract: Address::Evm(contract), domain_name, domain_version: "2" };
    Asset { symbol, decimals: 6, priced_as: peg.code(), token: Some(token), mint: None }
}

pub fn usdc(contract: Contract, domain_name: &'static str) -> Asset {
    stablecoin("USDC", Currency::Usd, contract, domain_name)
}

fn eurc(contract: Contract, domain_name: &'static str) -> Asset {
    stablecoin("EURC", Currency::Eur, contract, domain_name)
}

/// A network's own coin, which pays for gas.
pub fn coin(symbol: &'static str) -> Asset {
    Asset { symbol, decimals: 18, priced_as: symbol, token: None, mint: None }
}

fn coin_feed(unit: &'static str, contract: Contract, max_age_hours: u32, floor: Dollars) -> Feed {
    Feed {
        unit,
        contract: Address::Evm(contract),
        max_age: HOUR * max_age_hours,
        plausible: floor..=Dollars::cents(100_000_000),
    }
}

/// It may rest from Friday night to Monday, and report only daily besides.
fn euro_feed(contract: Contract) -> Feed {
    Feed {
        unit: "EUR",
        contract: Address::Evm(contract),
        max_age: HOUR * 74,
        plausible: Dollars::cents(50)..=Dollars::cents(200),
    }
}

const ETH_FLOOR: Dollars = Dollars::cents(1_000);
const SOL_FLOOR: Dollars = Dollars::cents(100);
const ADA_FLOOR: Dollars = Dollars::cents(1);

/// A test network with nothing on it, to build on.
pub fn evm(chain_id: u64, name: &'static str, slug: &'static str, rpc_url: &str) -> Network {
    Network {
        id: NetworkId::evm(chain_id),
        family: Family::Evm { chain_id },
        realm: Realm::Test,
        name,
        slug,
        confirmations: 3,
        poll_every: Duration::from_secs(2),
        log_span: 500,
        bills_gas_limit: false,
        data_fee_allowance: Units::ZERO,
        rpc_url: rpc_url.to_owned(),
        api_key: None,
        explorer: None,
        assets: Vec::new(),
        feeds: Vec::new(),
    }
}

/// A test network that works as `main` does.
fn test_twin(main: &Network, test: Network, explorer: &'static str, tokens: Vec<Asset>) -> Network {
    let Network { id, family, realm, name, slug, rpc_url, feeds, .. } = test;
    let assets = tokens.into_iter().chain(main.coin().cloned()).collect();
    Network {
        id,
        family,
        realm,
        name,
        slug,
        rpc_url,
        feeds,
        assets,
        explorer: Some(explorer),
        ..main.clone()
    }
}

fn base() -> [Network; 2] {
    let main = Network {
        realm: Realm::Main,
        // Five millionths of an ether, for the cost of posting a transfer to Ethereum.
        data_fee_allowance: Units(5_000_000_000_000),
        explorer: Some("https://basescan.org"),
        assets: vec![
            usdc(address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), "USD Coin"),
            eurc(address!("0x60a3E35Cc302bFA44Cb288Bc5a4F316Fdb1adb42"), "EURC"),
            coin("ETH"),
        ],
        feeds: vec![
            coin_feed("ETH", address!("0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70"), 2, ETH_FLOOR),
            euro_feed(address!("0xc91D87E81faB8f93699ECf7Ee9B44D11e1D53F0F")),
            coin_feed("SOL", address!("0x975043adBb80fc32276CbF9Bbcfd4A601a12462D"), 25, SOL_FLOOR),
            coin_feed("ADA", address!("0x34cD971a092d5411bD69C10a5F0A7EEF72C69041"), 25, ADA_FLOOR),
        ],
        ..evm(8453, "Base", "base", "https://mainnet.base.org")
    };
    let tokens = vec![
        usdc(address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"), "USDC"),
        eurc(address!("0x808456652fdb597867f38412077A9182bf77359F"), "EURC"),
    ];
    let test = test_twin(
        &main,
        evm(84532, "Base Sepolia", "base-sepolia", "https://sepolia.base.org"),
        "https://sepolia.basescan.org",
        tokens,
    );
    [main, test]
}

fn ethereum() -> [Network; 2] {
    let main = Network {
        realm: Realm::Main,
        poll_every: Duration::from_secs(6),
        explorer: Some("https://etherscan.io"),
        assets: vec![
            usdc(address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), "USD Coin"),
            eurc(address!("0x1aBaEA1f7C830bD89Acc67eC4af516284b1bC33c"), "Euro Coin"),
            coin("ETH"),
        ],
        feeds: vec![
            coin_feed("ETH", address!("0x5f4eC3Df9cbd43714FE2740f5E3616155c5b8419"), 2, ETH_FLOOR),
            euro_feed(address!("0xb49f677943BC038e9857d61E7d053CaA2C1734C1")),
        ],
        ..evm(1, "Ethereum", "ethereum", "https://ethereum-rpc.publicnode.com")
    };
    let tokens = vec![
        usdc(address!("0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238"), "USDC"),
        eurc(address!("0x08210F9170F89Ab7658F0B5E3fF39b0E03C594D4"), "EURC"),
    ];
    let test = test_twin(
        &main,
        evm(11_155_111, "Ethereum Sepolia", "sepolia", "https://ethereum-sepolia-rpc.publicnode.com"),
        "https://sepolia.etherscan.io",
        tokens,
    );
    [main, test]
}

fn avalanche() -> [Network; 2] {
    let main = Network {
        realm: Realm::Main,
        confirmations: 1,
        explorer: Some("https://snowtrace.io"),
        assets: vec![
            usdc(address!("0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"), "USD Coin"),
            eurc(address!("0xC891EB4cbdEFf6e073e859e987815Ed1505c2ACD"), "Euro Coin"),
            coin("AVAX"),
        ],
        feeds: vec![coin_feed(
            "AVAX",
            address!("0x0A77230d17318075983913bC2145DB16C7366156"),
            25,
            Dollars::cents(5),
        )],
        ..evm(43114, "Avalanche", "avalanche", "https://api.avax.network/ext/bc/C/rpc")
    };
    let tokens = vec![
        usdc(address!("0x5425890298aed601595a70AB815c96711a31Bc65"), "USD Coin"),
        eurc(address!("0x5e44db7996c682e92a960b65ac713a54ad815c6b"), "Euro Coin"),
    ];
    let test = test_twin(
        &main,
        evm(43113, "Avalanche Fuji", "avalanche-fuji", "https://api.avax-test.network/ext/bc/C/rpc"),
        "https://testnet.snowtrace.io",
        tokens,
    );
    [main, test]
}

fn monad() -> [Network; 2] {
    let main = Network {
        realm: Realm::Main,
        poll_every: Duration::from_secs(1),
        log_span: 100,
        bills_gas_limit: true,
        explorer: Some("https://monadscan.com"),
        assets: vec![usdc(address!("0x754704Bc059F8C67012fEd69BC8A327a5aafb603"), "USDC"), coin("MON")],
        feeds: vec![
            coin_feed("MON", address!("0xBcD78f76005B7515837af6b50c7C52BCf73822fb"), 25, Dollars(10_000)),
            euro_feed(address!("0x00D7E359c8CE46168eFDD4D65b708fFb16c4b99a")),
            coin_feed("SOL", address!("0x16F8008c3e89f62e5e2b909Ce70999370D38F4F2"), 25, SOL_FLOOR),
            coin_feed("ADA", address!("0xA7cd3368eBC801df68812d46AB6b3F47d4BF37ea"), 25, ADA_FLOOR),
        ],
        ..evm(143, "Monad", "monad", "https://rpc.monad.xyz")
    };
    let tokens = vec![usdc(address!("0x534b2f3A21130d7a60830c2Df862319e593943A3"), "USDC")];
    let test = test_twin(
        &main,
        evm(10143, "Monad Testnet", "monad-testnet", "https://testnet-rpc.monad.xyz"),
        "https://testnet.monadscan.com",
        tokens,
    );
    [main, test]
}

fn minted(symbol: &'static str, peg: Currency, mint: &'static str) -> Asset {
    Asset { symbol, decimals: 6, priced_as: peg.code(), token: None, mint: Some(mint) }
}

fn solana() -> [Network; 2] {
    let cluster = |id: &str, realm, name, slug, rpc_url, usdc| Network {
        id: id.into(),
        family: Family::Solana,
        realm,
        explorer: Some("https://explorer.solana.com"),
        assets: vec![
            minted("USDC", Currency::Usd, usdc),
            minted("EURC", Currency::Eur, "HzwqbKZw8HxMN6bF2yFZNrht3c2iXXzpKcFu7uBEDKtr"),
            Asset { decimals: 9, ..coin("SOL") },
        ],
        ..evm(0, name, slug, rpc_url)
    };
    [
        cluster(
            "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
            Realm::Main,
            "Solana",
            "solana",
            "https://api.mainnet-beta.solana.com",
            "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v",
        ),
        cluster(
            "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1",
            Realm::Test,
            "Solana Devnet",
            "solana-devnet",
            "https://api.devnet.solana.com",
            "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU",
        ),
    ]
}

fn cardano() -> Vec<Network> {
    let network = |(id, realm, name, slug), (magic, slot_zero_seconds), explorer, escrow: &str, usdm| {
        Some(Network {
            id: NetworkId::from(format!("cardano:{id}").as_str()),
            family: Family::Cardano { magic, slot_zero_seconds, escrow: escrow.parse().ok()? },
            realm,
            poll_every: Duration::from_secs(10),
            explorer: Some(explorer),
            assets: vec![minted("USDM", Currency::Usd, usdm), Asset { decimals: 6, ..coin("ADA") }],
            ..evm(0, name, slug, &format!("https://cardano-{id}.blockfrost.io/api/v0"))
        })
    };
    let main = network(
        ("mainnet", Realm::Main, "Cardano", "cardano"),
        (764_824_073, 1_591_566_291),
        "https://cardanoscan.io",
        "addr1wxs4e6wc95hkwezlccjw9mdvq0r0rsgx6zk34avptga3ftgge2j6d",
        "c48cbb3d5e57ed56e276bc45f99ab39abe94e6cd7ac39fb402da47ad.0014df105553444d",
    );
    let test = network(
        ("preprod", Realm::Test, "Cardano Preprod", "cardano-preprod"),
        (1, 1_655_683_200),
        "https://preprod.cardanoscan.io",
        "addr_test1wzs4e6wc95hkwezlccjw9mdvq0r0rsgx6zk34avptga3ftgn37w4g",
        "e675b46e4d2242c991a8932a99db3044e80515ae14b4c4ccf6b3f4c9.0014df10745553444d",
    );
    main.into_iter().chain(test).collect()
}

pub fn networks() -> &'static Networks {
    static NETWORKS: LazyLock<Networks> = LazyLock::new(|| {
        Networks::new([[base(), ethereum(), avalanche(), monad(), solana()].concat(), cardano()].concat())
    });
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
