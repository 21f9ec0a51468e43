//! EVM networks, over JSON-RPC.

pub mod authorization;
pub mod cctp;
mod feed;
mod logs;
mod rpc;

pub mod token;
pub mod transaction;
pub mod uniswap;

use purser_domain::address::Address;
pub use rpc::EvmChain;
pub use transaction::Call;

/// Callers check that an address is of its network, and signing checks again.
pub fn native(address: Address) -> alloy::primitives::Address {
    address.evm().unwrap_or_default()
}
