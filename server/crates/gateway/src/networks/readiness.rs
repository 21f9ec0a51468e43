//! What must be read from a network before anything is signed on it, or the reason why nothing can be.

use std::time::Duration;

use purser_chains::ChainError;
use purser_domain::{
    gas::Market,
    ids::HolderId,
    network::{Network, NetworkId},
    reason::{Code, Reason},
    terms::Transfer,
};

use super::monitor::{MAX_AGE, MAX_SKEW, Monitor, Monitors, Owner};
use crate::{Error, Result, gateway::Core, ledger::Sight};

impl Monitors {
    fn find(&self, core: &Core, network: &NetworkId) -> Result<&Monitor, Reason> {
        let name = core.settings.networks.name_of(network);
        self.get(network).ok_or_else(|| {
            Code::UnsupportedNetwork.because(format!("{name} is no longer turned on for this server."))
        })
    }

    /// What is needed to judge a payment, or why none can be signed now. `gas` names the coin, if it pays any.
    pub async fn sight(
        &self,
        core: &Core,
        holder: &HolderId,
        transfer: &Transfer,
        gas: Option<&str>,
        is_fresh: bool,
    ) -> Result<Result<Sight, Reason>> {
        let monitor = match self.find(core, &transfer.network) {
            Ok(monitor) => monitor,
            Err(reason) => return Ok(Err(reason)),
        };
        let owner =
            Owner { holder: holder.clone(), wallet: transfer.wallet.clone(), address: transfer.payer };
        let asset = |symbol| monitor.network.asset(symbol).ok_or(Error::NotFound("asset"));
        let (paid, max_age) =
            (asset(&transfer.amount.symbol)?, if is_fresh { Duration::ZERO } else { MAX_AGE });
        let reading = monitor.reading(core, &owner, paid, max_age).await?;
        let gas = match gas {
            Some(coin) if coin != paid.symbol => {
                monitor.reading(core, &owner, asset(coin)?, max_age).await?.map(|gas| Some(gas.balance))
            }
            Some(_) => Ok(None),
            // With no gas to pay, it is an authorization that will be signed.
            None if reading.is_ok() => monitor.verify_domain(paid).await.map(|()| None),
            None => Ok(None),
        };
        let read = reading
            .and_then(|reading| Ok((reading, gas?)))
            .map_err(|error| unavailable(&monitor.network, &error));
        Ok(read.and_then(|(reading, gas)| {
            monitor.check_skew(reading.skew).map(|()| Sight {
                balance: reading.balance,
                gas,
                block: reading.heads.accepted.number,
            })
        }))
    }

    /// Gas prices, the account's next nonce, and a block from before anything now signed can land.
    pub async fn outlook(
        &self,
        core: &Core,
        transfer: &Transfer,
        needs_true_clock: bool,
    ) -> Result<(Market, u64, u64), Reason> {
        let monitor = self.find(core, &transfer.network)?;
        let failed = |error| unavailable(&monitor.network, &error);
        let heads = monitor.heads(core.now()).await.map_err(failed)?;
        if needs_true_clock {
            monitor.check_skew(core.now().distance(heads.latest.time))?;
        }
        let chain = monitor.chain.evm().map_err(failed)?;
        let market = chain.market().await.map_err(failed)?;
        Ok((
            market,
            chain.sent_count(transfer.payer, heads.latest.number).await.map_err(failed)?,
            heads.finalized.number,
        ))
    }
}

pub(crate) fn unavailable(network: &Network, error: &ChainError) -> Reason {
    Code::NetworkUnavailable.because(format!("{} cannot be used just now: {error}.", network.name))
}

impl Monitor {
    fn check_skew(&self, skew: Duration) -> Result<(), Reason> {
        if skew <= MAX_SKEW {
            return Ok(());
        }
        Err(Code::ClockSkew.because(format!(
            "This server's clock is {} seconds from that of {}, so nothing is signed. Its operator should check the clock and the RPC endpoint.",
            skew.as_secs(), self.network.name
        )))
    }
}
