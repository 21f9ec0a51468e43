//! Asks Jupiter for a swap.

use purser_chains::solana::{Built, WRAPPED_SOL};
use purser_domain::{network::Asset, reason::Code, terms::Transfer};

use super::Found;
use crate::{gateway::Core, outbound::ServiceCall};

/// Fewer than Jupiter's 64, to leave room for our own instruction.
const MOST_ACCOUNTS: u32 = 56;

/// `None` if it knows no route.
pub(super) async fn build(
    core: &Core,
    given: &Transfer,
    [from, to]: [&Asset; 2],
    slippage_bps: u32,
) -> Found<Option<Built>> {
    let (settings, [from, to]) =
        (&core.settings.exchanges, [from, to].map(|asset| asset.mint.unwrap_or(WRAPPED_SOL)));
    let url = format!(
        "{}/swap/v2/build?inputMint={from}&outputMint={to}&amount={}&taker={}&slippageBps={slippage_bps}&maxAccounts={MOST_ACCOUNTS}",
        settings.jupiter_origin.as_deref().unwrap_or("https://api.jup.ag"),
        given.amount.units,
        given.payer
    );
    let call =
        ServiceCall { url, key: settings.jupiter_key.as_ref().map(|key| ("x-api-key", key)), body: None };
    call.send(&*core.transport)
        .await
        .map_err(|why| Code::NetworkUnavailable.because(format!("Jupiter {why}.")))
}
