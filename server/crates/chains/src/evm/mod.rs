//! EVM networks, over JSON-RPC.

pub mod authorization;
mod logs;
mod rpc;
pub mod token;

use purser_domain::address::Address;
pub use rpc::EvmChain;

pub fn native(address: Address) -> alloy::primitives::Address {
    let Address::Evm(address) = address;
    address
}
