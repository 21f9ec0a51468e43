//! Where each EVM network swaps and bridges.

use alloy_primitives::{Address, address};

use crate::network::{Network, Realm};

#[derive(Clone, Copy, Debug)]
pub struct Uniswap {
    /// QuoterV2.
    pub quoter: Address,
    /// SwapRouter02.
    pub router: Address,
    /// The token that stands for the network's coin in a pool.
    pub wrapped: Address,
}

/// Circle's CCTP v2.
#[derive(Clone, Copy, Debug)]
pub struct Cctp {
    pub domain: u32,
    pub messenger: Address,
    pub transmitter: Address,
    /// A standard transfer from here waits for Ethereum's finality.
    pub is_slow: bool,
}

impl Network {
    pub fn uniswap(&self) -> Option<Uniswap> {
        let [quoter, router, wrapped] = match self.family.chain_id()? {
            1 => [
                address!("0x61fFE014bA17989E743c5F6cB21bF9697530B21e"),
                address!("0x68b3465833fb72A70ecDF485E0e4C7bD8665Fc45"),
                address!("0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2"),
            ],
            11_155_111 => [
                address!("0xEd1f6473345F45b75F8179591dd5bA1888cf2FB3"),
                address!("0x3bFA4769FB09eefC5a80d6E87c3B9C650f7Ae48E"),
                address!("0xfFf9976782d46CC05630D1f6eBAb18b2324d6B14"),
            ],
            8453 => [
                address!("0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a"),
                address!("0x2626664c2603336E57B271c5C0b26F421741e481"),
                address!("0x4200000000000000000000000000000000000006"),
            ],
            84532 => [
                address!("0xC5290058841028F1614F3A6F0F5816cAd0df5E27"),
                address!("0x94cC0AaC535CCDB3C01d6787D6413C739ae12bc4"),
                address!("0x4200000000000000000000000000000000000006"),
            ],
            43114 => [
                address!("0xbe0F5544EC67e9B3b2D979aaA43f18Fd87E6257F"),
                address!("0xbb00FF08d01D300023C629E8fFfFcb65A5a578cE"),
                address!("0xB31f66AA3C1e785363F0875A1B74E27b85FD66c7"),
            ],
            143 => [
                address!("0x661e93cca42afacb172121ef892830ca3b70f08d"),
                address!("0xfe31f71c1b106eac32f1a19239c9a9a72ddfb900"),
                address!("0x3bd359C1119dA7Da1D913D1C4D2B7c461115433A"),
            ],
            _ => return None,
        };
        Some(Uniswap { quoter, router, wrapped })
    }

    pub fn cctp(&self) -> Option<Cctp> {
        let (domain, is_slow) = match self.family.chain_id()? {
            1 | 11_155_111 => (0, true),
            43114 | 43113 => (1, false),
            8453 | 84532 => (6, true),
            143 | 10143 => (15, false),
            _ => return None,
        };
        let [messenger, transmitter] = match self.realm {
            Realm::Main => [
                address!("0x28b5a0e9C621a5BadaA536219b3a228C8168cf5d"),
                address!("0x81D40F21F12A8F0E3252Bccb954D722d4c464B64"),
            ],
            Realm::Test => [
                address!("0x8FE6B999Dc680CcFDD5Bf7EB0974218be2542DAA"),
                address!("0xE737e5cEBEEBa77EFE34D4aa090756590b1CE275"),
            ],
        };
        Some(Cctp { domain, messenger, transmitter, is_slow })
    }
}
