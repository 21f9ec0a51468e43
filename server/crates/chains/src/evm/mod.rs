//! EVM networks, over JSON-RPC.

pub mod authorization;
mod feed;
mod logs;
mod rpc;
pub mod statement;
pub mod token;
pub mod transaction;

use purser_domain::address::Address;
pub use rpc::EvmChain;

pub fn native(address: Address) -> alloy::primitives::Address {
    let Address::Evm(address) = address;
    address
}
