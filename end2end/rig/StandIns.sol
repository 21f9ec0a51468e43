// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

interface Token {
    function transferFrom(address from, address to, uint256 value) external returns (bool);
    function burn(uint256 value) external;
    function mint(address to, uint256 value) external returns (bool);
}

/// A stand-in for both of CCTP v2's contracts, with their calls and their message format.
contract Bridge {
    event MessageSent(bytes message);
    event DepositForBurn(
        address indexed token, uint256 amount, address indexed depositor, bytes32 recipient, uint32 to,
        bytes32 messenger, bytes32 caller, uint256 maxFee, uint32 indexed finality, bytes hook
    );

    uint32 private domain;
    Token private usdc;
    address private attester;
    mapping(bytes32 => uint256) public usedNonces;

    function configure(uint32 ownDomain, Token token, address signer) external {
        (domain, usdc, attester) = (ownDomain, token, signer);
    }

    function depositForBurn(
        uint256 amount, uint32 to, bytes32 recipient, Token token, bytes32 caller, uint256 maxFee, uint32 finality
    ) external {
        require(token == usdc && maxFee < amount, "not burnable");
        token.transferFrom(msg.sender, address(this), amount);
        token.burn(amount);
        emit DepositForBurn(address(token), amount, msg.sender, recipient, to, 0, caller, maxFee, finality, "");
        bytes memory header = abi.encodePacked(uint32(1), domain, to, new bytes(96), caller, finality, uint32(0));
        emit MessageSent(bytes.concat(header, bytes4(uint32(1)), abi.encode(token, recipient, amount, msg.sender, maxFee, 0, 0)));
    }

    function receiveMessage(bytes calldata message, bytes calldata proof) external returns (bool) {
        address signer = ecrecover(keccak256(message), uint8(proof[64]), bytes32(proof[:32]), bytes32(proof[32:64]));
        require(signer == attester && uint32(bytes4(message[8:12])) == domain, "not attested for here");
        require(usedNonces[bytes32(message[12:44])]++ == 0, "already minted");
        (, address recipient, uint256 amount,, uint256 maxFee, uint256 fee, uint256 expiry) =
            abi.decode(message[152:], (address, address, uint256, address, uint256, uint256, uint256));
        require(fee <= maxFee && (expiry == 0 || expiry > block.number), "too dear or expired");
        return usdc.mint(recipient, amount - fee);
    }
}

/// A stand-in for a network's wrapped coin, with as much of it as Uniswap uses.
contract Wrapped {
    mapping(address => uint256) public balanceOf;

    function deposit() external payable {
        balanceOf[msg.sender] += msg.value;
    }

    function withdraw(uint256 value) external {
        balanceOf[msg.sender] -= value;
        (bool isPaid,) = msg.sender.call{value: value}("");
        require(isPaid);
    }

    function transfer(address to, uint256 value) external returns (bool) {
        balanceOf[msg.sender] -= value;
        balanceOf[to] += value;
        return true;
    }
}
