//! Circle's CCTP v2: burning USDC on one network, and minting it to the same address on another.

use alloy::{
    primitives::{B256, Bytes, U256},
    sol,
    sol_types::SolCall,
};
use purser_domain::{
    catalogue,
    money::Units,
    network::{Network, NetworkId},
    terms::Transfer,
};

use super::Call;
use crate::{Chain, ChainError};

pub const FAST: u32 = 1000;
pub const STANDARD: u32 = 2000;

// Where each field of a message starts.
const DOMAINS: usize = 4;
const NONCE: usize = 12;
const RECIPIENT: usize = 148 + 36;
const AMOUNT: usize = 148 + 68;
const EXPIRY_BLOCK: usize = 148 + 196;

sol! {
    event DepositForBurn(
        address indexed burnToken, uint256 amount, address indexed depositor, bytes32 mintRecipient, uint32 destinationDomain,
        bytes32 destinationTokenMessenger, bytes32 destinationCaller, uint256 maxFee, uint32 indexed minFinalityThreshold, bytes hookData
    );

    function depositForBurn(
        uint256 amount, uint32 destinationDomain, bytes32 mintRecipient, address burnToken,
        bytes32 destinationCaller, uint256 maxFee, uint32 minFinalityThreshold
    );
    function receiveMessage(bytes message, bytes attestation) returns (bool);
    function usedNonces(bytes32 nonce) returns (uint256);
}

/// Anyone may make the mint, so it does not depend on this server.
pub(super) fn burn_call(
    network: &Network,
    transfer: &Transfer,
    to: &NetworkId,
    most_fee: Units,
    is_fast: bool,
) -> Option<Call> {
    let burn = depositForBurnCall {
        amount: U256::from(transfer.amount.units.0),
        destinationDomain: catalogue::networks()
            .get(to)
            .filter(|to| to.realm == network.realm)?
            .cctp()?
            .domain,
        mintRecipient: transfer.payer.evm()?.into_word(),
        burnToken: network.asset(&transfer.amount.symbol)?.token.as_ref()?.contract.evm()?,
        destinationCaller: B256::ZERO,
        maxFee: U256::from(most_fee.0),
        minFinalityThreshold: if is_fast { FAST } else { STANDARD },
    };
    Some((network.cctp()?.messenger, U256::ZERO, burn.abi_encode().into()))
}

pub fn mint_call(network: &Network, attested: Bytes) -> Option<Call> {
    Some((network.cctp()?.transmitter, U256::ZERO, attested))
}

pub struct Attested {
    pub call_data: Bytes,
    pub nonce: B256,
    /// The first block at which it must be attested again.
    pub expires_at: Option<u64>,
}

impl Attested {
    /// `None` unless the message is of `burn`. The contract checks the signature.
    pub fn read(
        message: Bytes,
        attestation: Bytes,
        burn: &Transfer,
        [from, to]: [&Network; 2],
    ) -> Option<Self> {
        let word = |start: usize| B256::try_from(message.get(start..start + 32)?).ok();
        let domains = [from.cctp()?.domain.to_be_bytes(), to.cctp()?.domain.to_be_bytes()].concat();
        let is_of_burn = message.get(DOMAINS..NONCE)? == domains
            && word(RECIPIENT)? == burn.payer.evm()?.into_word()
            && word(AMOUNT)? == B256::from(U256::from(burn.amount.units.0));
        let (nonce, expiry) = (word(NONCE)?, U256::from_be_bytes(word(EXPIRY_BLOCK)?.0).saturating_to());
        is_of_burn.then(|| Self {
            call_data: receiveMessageCall { message, attestation }.abi_encode().into(),
            nonce,
            expires_at: (expiry > 0).then_some(expiry),
        })
    }

    pub async fn is_minted(
        &self,
        chain: &dyn Chain,
        network: &Network,
        block: u64,
    ) -> Result<bool, ChainError> {
        let unusable = || ChainError::Contract("bridge");
        let call = mint_call(network, usedNoncesCall { nonce: self.nonce }.abi_encode().into())
            .ok_or_else(unusable)?;
        let answer = chain.view(call, Some(block)).await?.ok_or_else(unusable)?;
        usedNoncesCall::abi_decode_returns(&answer).map(|used| !used.is_zero()).map_err(|_| unusable())
    }
}
