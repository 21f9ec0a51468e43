// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.39;

/// A stand-in for a Chainlink feed, which reports whatever a test sets.
contract Feed {
    string public description;
    uint8 public constant decimals = 8;
    int256 private answer;
    uint256 private updatedAt;

    function report(string calldata pair, int256 price, uint256 time) external {
        (description, answer, updatedAt) = (pair, price, time);
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        return (1, answer, updatedAt, updatedAt, 1);
    }
}
