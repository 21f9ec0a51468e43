//! Uniswap and CCTP on the in-memory chain. Its one pool gives USDC for EURC, at 1.10.

use alloy::{
    primitives::U256,
    sol,
    sol_types::{SolCall, SolValue},
};
use purser_chains::evm::token;
use purser_domain::{Bytes, address::Address, network::Network};
use serde_json::{Value, json};

use super::chain::State;

sol! {
    struct Quoting { address tokenIn; address tokenOut; uint256 amountIn; uint24 fee; uint160 limit; }
    struct Swapping { bytes path; address recipient; uint256 amountIn; uint256 least; }
    function quoteExactInputSingle(Quoting params);
    function exactInput(Swapping params);
    function multicall(uint256 deadline, bytes[] data);
    function depositForBurn(uint256 amount, uint32 to, bytes32 recipient, address token, bytes32 caller, uint256 fee, uint32 finality);
    function receiveMessage(bytes message, bytes attestation);
    function usedNonces(bytes32 nonce);
}

/// No two routes in a history move the same amount, so an amount names its route and is its bridge's nonce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leg {
    Allow { units: u128 },
    Swap { units: u128, least: u128 },
    Burn { units: u128 },
    Mint { units: u128, expires_at: u64 },
}

impl Leg {
    pub fn decode(input: &[u8]) -> Option<Self> {
        if let Ok(call) = token::approveCall::abi_decode(input) {
            Some(Self::Allow { units: call.value.to() })
        } else if let Ok(call) = multicallCall::abi_decode(input) {
            let swap = exactInputCall::abi_decode(&call.data[0]).unwrap().params;
            Some(Self::Swap { units: swap.amountIn.to(), least: swap.least.to() })
        } else if let Ok(call) = depositForBurnCall::abi_decode(input) {
            Some(Self::Burn { units: call.amount.to() })
        } else {
            let message = receiveMessageCall::abi_decode(input).ok()?.message;
            let word = |start: usize| U256::from_be_slice(&message[start..start + 32]);
            Some(Self::Mint { units: word(216).to(), expires_at: word(344).to() })
        }
    }

    /// In USDC.
    pub fn proceeds(self) -> u128 {
        match self {
            Self::Swap { least: units, .. } | Self::Mint { units, .. } => units,
            Self::Allow { .. } | Self::Burn { .. } => 0,
        }
    }
}

impl State {
    fn has_minted(&self, wanted: u128, block: u64) -> bool {
        self.legs(block).any(|leg| matches!(leg, Leg::Mint { units, .. } if units == wanted))
    }

    /// EURC's allowance is the router's, and USDC's the bridge's.
    fn allowance(&self, of_euros: bool) -> u128 {
        let succeeded = self.included(u64::MAX).filter(|(_, mined)| mined.succeeded);
        succeeded.fold(0, |allowed, (sent, _)| match sent.leg {
            Some(Leg::Allow { units }) if is_euros(sent.to) == of_euros => units,
            Some(Leg::Swap { units, .. }) if of_euros => allowed - units,
            Some(Leg::Burn { units }) if !of_euros => allowed - units,
            _ => allowed,
        })
    }

    pub fn allows(&self, leg: Leg) -> bool {
        match leg {
            Leg::Allow { .. } => true,
            Leg::Swap { units, .. } => self.allowance(true) >= units,
            Leg::Burn { units } => self.allowance(false) >= units,
            Leg::Mint { units, expires_at } => {
                self.head().number < expires_at && !self.has_minted(units, u64::MAX)
            }
        }
    }

    pub fn view(&self, input: &[u8], block: u64) -> Option<Bytes> {
        if let Ok(call) = usedNoncesCall::abi_decode(input) {
            return Some(
                U256::from(self.has_minted(U256::from_be_bytes(call.nonce.0).to(), block))
                    .abi_encode()
                    .into(),
            );
        }
        let quoting = quoteExactInputSingleCall::abi_decode(input).unwrap().params;
        let is_pooled = is_euros(Address::Evm(quoting.tokenIn))
            && is("USDC", Address::Evm(quoting.tokenOut))
            && quoting.fee.to::<u32>() == 500;
        is_pooled.then(|| {
            [quoting.amountIn * U256::from(11) / U256::from(10), U256::ZERO, U256::ZERO, U256::ZERO]
                .abi_encode()
                .into()
        })
    }

    /// What Circle's service says of a burn on this chain, once that is final.
    pub fn attestation(&self, hash: &str, expires_at: u64) -> Option<Value> {
        let mut burns = self.included(self.head().number.saturating_sub(super::MemoryChain::FINALITY));
        let (burn, _) = burns.find(|(sent, mined)| mined.succeeded && sent.hash.to_string() == hash)?;
        let (amount, mut message) = (U256::from(burn.tokens.0).to_be_bytes::<32>(), [0; 376]);
        message[11] = 6;
        for (start, word) in [
            (12, amount),
            (184, burn.from.evm()?.into_word().0),
            (216, amount),
            (344, U256::from(expires_at).to_be_bytes()),
        ] {
            message[start..start + 32].copy_from_slice(&word);
        }
        Some(
            json!({ "messages": [{ "status": "complete", "message": Bytes::from(message), "attestation": "0x00" }] }),
        )
    }
}

fn is(symbol: &str, contract: Address) -> bool {
    let has = |network: &Network| network.asset_at(contract).is_some_and(|(asset, _)| asset.symbol == symbol);
    purser_domain::catalogue::networks().iter().any(has)
}

fn is_euros(contract: Address) -> bool {
    is("EURC", contract)
}
