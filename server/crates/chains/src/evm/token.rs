//! The parts of ERC-20 and EIP-3009 that Purser uses.

use alloy::{primitives::U256, sol, sol_types::Eip712Domain};
use purser_domain::network::Token;

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }

    event Transfer(address indexed from, address indexed to, uint256 value);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);

    function approve(address spender, uint256 value) returns (bool);
    function transfer(address to, uint256 value) returns (bool);
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        uint8 v, bytes32 r, bytes32 s
    );
    function balanceOf(address owner) returns (uint256);
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    function DOMAIN_SEPARATOR() returns (bytes32);
}

pub fn domain(chain_id: u64, token: &Token) -> Eip712Domain {
    Eip712Domain::new(
        Some(token.domain_name.into()),
        Some(token.domain_version.into()),
        Some(U256::from(chain_id)),
        Some(super::native(token.contract)),
        None,
    )
}

#[cfg(test)]
mod tests {
    use purser_domain::{catalogue, network::NetworkId};

    #[test]
    fn the_catalogue_gives_the_published_domain_separators() {
        for (chain_id, separator) in [
            (1, "0x06c37168a7db5138defc7866392bb87a741f9b3d104deb5094588ce041cae335"),
            (8453, "0x02fa7265e7c5d81118673727957699e4d68f74cd74b7db77da710fe8a2c7834f"),
            (84532, "0x71f17a3b2ff373b803d70a5a07c046c1a2bc8e89c09ef722fcb047abe94c9818"),
            (43114, "0xbbea200329a938bc3438984a49cb0732e66d66d7bd59c127abacc1710e77f7b3"),
            (143, "0xfe22123edc0dd4aeb912eb7948c5f0e531592c2053b3067612f427db342c93c6"),
            (10143, "0xf1090f5a61ddee19528cecc447be0f91c7205fc2b34dd271fc0de87809a0a48d"),
        ] {
            let usdc = catalogue::networks().get(&NetworkId::evm(chain_id)).unwrap().asset("USDC").unwrap();
            assert_eq!(
                super::domain(chain_id, usdc.token.as_ref().unwrap()).separator().to_string(),
                separator,
                "chain {chain_id}"
            );
        }
    }
}
