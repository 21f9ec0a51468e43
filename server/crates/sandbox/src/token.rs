//! The sandbox's own token, and the house account that mints it and pays everyone's gas.

use std::sync::LazyLock;

use alloy::{
    hex,
    primitives::{Address, B256, Bytes, TxKind, U256, keccak256},
    signers::local::Secp256k1Signer,
    sol,
    sol_types::SolCall,
};
use purser_chains::evm::native;
use purser_domain::{catalogue, money::Units, network::Asset};

use crate::chain::Chain;

const BYTECODE: &str = include_str!("../token/TestDollar.hex");
pub const NAME: &str = "Purser Test USDC";
pub const VERSION: &str = "2";
const ONE_COIN: u64 = 1_000_000_000_000_000_000;

sol! {
    function mint(address to, uint256 value);
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce, bytes signature
    );
}

/// Its key is no secret. It is the same in every sandbox, so the token's address is too.
#[expect(clippy::expect_used, reason = "a constant, which every sandbox test exercises")]
pub static HOUSE: LazyLock<Secp256k1Signer> =
    LazyLock::new(|| Secp256k1Signer::from_bytes(&keccak256("Purser sandbox house")).expect("a valid key"));

pub fn contract() -> Address {
    HOUSE.address().create(0)
}

pub fn asset() -> Asset {
    catalogue::usdc(contract(), NAME)
}

pub fn deploy_once(chain: &Chain) -> anyhow::Result<()> {
    if chain.read(|ledger| ledger.account(contract(), u64::MAX).is_none()) {
        chain.send_from_house(TxKind::Create, U256::ZERO, hex::decode(BYTECODE.trim())?.into())?;
    }
    Ok(())
}

pub fn send(chain: &Chain, call: &impl SolCall) -> anyhow::Result<B256> {
    chain.send_from_house(contract().into(), U256::ZERO, call.abi_encode().into())
}

/// Gas costs nothing here, but some wallets will not send without a coin, so one comes along.
pub fn faucet(chain: &Chain, to: purser_domain::address::Address, units: Units) -> anyhow::Result<B256> {
    anyhow::ensure!(to.evm().is_some(), "the faucet needs an EVM address");
    let to = native(to);
    if chain.read(|ledger| ledger.account(to, u64::MAX).is_none()) {
        chain.send_from_house(to.into(), U256::from(ONE_COIN), Bytes::new())?;
    }
    send(chain, &mintCall { to, value: U256::from(units.0) })
}
