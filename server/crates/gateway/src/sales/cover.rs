//! Whether an outside buyer's balance covers all their payments that are under way.
//!
//! Each is tried alone, so many could pass on one balance, and the relayer would pay for all but one to fail.

use purser_chains::ChainError;
use purser_domain::{address::Address, money::Units, sale::Sale};

use crate::{
    Error, Result,
    db::{Json, Tx, sql},
    gateway::Core,
    networks::unavailable,
};

/// The larger of two readings: the latest block may have a deposit, or a payment that is still open here.
pub(super) async fn balance(core: &Core, payer: Address, sale: &Sale) -> Result<Units> {
    let monitor = core.monitors.get(&sale.network).ok_or(Error::NotFound("network"))?;
    let asset = monitor.network.asset(&sale.amount.symbol).ok_or(Error::NotFound("asset"))?;
    let read = async {
        let (chain, heads) = (monitor.chain.evm()?, monitor.heads(core.now()).await?);
        let [latest, accepted] =
            [heads.latest, heads.accepted].map(|block| chain.balance(payer, asset, block.number));
        Ok::<_, ChainError>(futures::try_join!(latest, accepted)?)
    };
    let (latest, accepted) =
        read.await.map_err(|error| Error::Unavailable(unavailable(&monitor.network, &error).message))?;
    Ok(latest.max(accepted))
}

/// What the payer has promised of this sale's asset, in sales that have not landed.
pub(super) async fn promised(tx: &mut Tx, payer: Address, sale: &Sale) -> Result<Units> {
    let open = sql!(
        "SELECT s.document FROM watches w JOIN sales s ON s.id = w.request_id
         WHERE w.holder_id IS NULL AND w.payer = $1 AND w.network = $2 AND w.symbol = $3 AND w.landed_block IS NULL",
        payer, &sale.network, sale.amount.symbol.as_str()
    );
    let open = open.all::<Json<Sale>>(tx).await?;
    Ok(Units(open.iter().fold(0, |sum, Json(open)| sum.saturating_add(open.amount.units.0))))
}
