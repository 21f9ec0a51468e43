//! Chainlink's price feeds.

use alloy::{primitives::U256, sol};
use purser_domain::{
    price::{Dollars, Feed, Round},
    time::Timestamp,
};

sol! {
    function description() returns (string);
    function decimals() returns (uint8);
    function latestRoundData() returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
}

/// `None` unless the contract says that it is this feed, and gives a price that is not negative.
pub fn round(feed: &Feed, description: &str, decimals: u8, latest: &latestRoundDataReturn) -> Option<Round> {
    description.replace(' ', "").strip_prefix(feed.unit).filter(|rest| rest.starts_with("/USD"))?;
    let scaled = U256::try_from(latest.answer).ok()?.checked_mul(U256::from(Dollars::ONE.0))?;
    let price = scaled / U256::from(10).checked_pow(U256::from(decimals))?;
    Some(Round {
        price: Dollars(price.try_into().ok()?),
        updated_at: Timestamp::from_seconds(latest.updatedAt.try_into().ok()?),
    })
}
