//! Settles or declines an outside buyer's sale, from what the watcher saw of their authorization.

use std::sync::Arc;

use purser_domain::{
    ids::{MerchantId, SaleId},
    sale::{Decline, SaleState},
};

use super::tills::Till;
use crate::{Result, db::sql, gateway::Core, ledger::Observation};

pub(crate) async fn observe(core: Arc<Core>, id: SaleId, observation: Observation) -> Result<()> {
    let merchant: MerchantId = sql!("SELECT merchant_id FROM sales WHERE id = $1", &id).one(&core.db).await?;
    let mut till = Till::lock(&core, merchant, &id, None).await?;
    let mut sale = till.tills.sale(&id)?;
    let (Some(payment), is_open) = (sale.payment.clone(), sale.state == SaleState::Processing) else {
        return Ok(());
    };
    let statement = match observation {
        Observation::Sighted { sighting, .. }
            if is_open
                && (sighting.payer, sighting.symbol, sighting.paid)
                    == (payment.payer, &sale.amount.symbol, Some((payment.payee, sale.amount.units))) =>
        {
            sale.state = SaleState::Succeeded { at: core.now(), transaction: Some(sighting.transaction) };
            sql!(
                "UPDATE watches SET landed_block = $2, landed_hash = $3 WHERE request_id = $1 AND holder_id IS NULL",
                &id,
                sighting.block,
                sighting.block_hash
            )
        }
        Observation::Reorganised(hash) => {
            sale.state = SaleState::Processing;
            sql!(
                "UPDATE watches SET landed_block = NULL, landed_hash = NULL WHERE request_id = $1 AND holder_id IS NULL AND landed_hash = $2",
                &id,
                hash
            )
        }
        // The payer holds the key, so a nonce that is used with no log of this payment may have gone on anything.
        Observation::Sighted { is_final: true, .. } | Observation::ConsumedUnseen(_) | Observation::Dead
            if is_open =>
        {
            sale.decline(Decline::SettlementFailed);
            sql!("DELETE FROM watches WHERE request_id = $1 AND holder_id IS NULL", &id)
        }
        _ => return Ok(()),
    };
    if statement.execute(&mut till.tx).await? == 0 {
        return Ok(());
    }
    till.tills.put(sale);
    till.commit(&core).await
}
