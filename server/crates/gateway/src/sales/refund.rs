//! A refund is a request in the ledger of the merchant's owner, who approves it like a withdrawal.

use http::StatusCode;
use purser_domain::{
    ids::{HolderId, RequestId, SaleId},
    money::Units,
    request::{Ask, Request, Status},
    sale::Sale,
    terms::{Purpose, Transfer},
};

use super::{Errand, Replay, tills::unexpected_state, wire};
use crate::{
    Error, MerchantHandle, Result,
    db::sql,
    gateway::Core,
    holders::{Holder, Wallet},
    ledger::{Opening, Outcome, requests},
    transfers,
};

fn unavailable(message: &str) -> Error {
    Error::coded(StatusCode::CONFLICT, "refund_unavailable", message)
}

pub(super) fn check_amount(sale: &Sale, units: Units) -> Result<()> {
    match sale.refundable() {
        _ if sale.taken_at().is_none() => Err(unexpected_state(sale, "refunded")),
        Units::ZERO => Err(unavailable("All of this payment has been refunded, or is waiting to be.")),
        left if units > left => {
            let message =
                format!("At most {} of this payment is left to refund.", sale.amount.with_units(left));
            Err(Error::coded(StatusCode::BAD_REQUEST, "amount_too_large", message).about("amount"))
        }
        _ if units == Units::ZERO => Err(Error::parameter("amount", "A refund must be for more than zero.")),
        _ => Ok(()),
    }
}

/// A refund made between a backup and its restore is on the books only as money that left for the payer.
async fn check_unrecorded(core: &Core, owner: &HolderId, sale: &Sale, refund: &Transfer) -> Result<()> {
    let found = sql!(
        "SELECT document FROM requests WHERE agent_id IS NULL AND id > $1 AND holder_id = $2 AND fingerprint = $3",
        &RequestId::first_at(sale.created_at),
        owner,
        Purpose::Unrecorded.fingerprint()
    );
    let found = requests::select(found, &core.db).await?;
    let is_alike = |sent: &&Transfer| {
        Transfer { amount: sent.amount.with_units(refund.amount.units), ..(*sent).clone() } == *refund
    };
    let alike = found.iter().filter_map(Request::terms).map(|terms| &terms.transfer).filter(is_alike);
    if refund.amount.units
        > alike.fold(sale.refundable(), |left, sent| left.saturating_sub(sent.amount.units))
    {
        return Err(unavailable(
            "This payer was sent money after the backup that this server was restored from, which may have been this refund. If more is owed, withdraw it to them.",
        ));
    }
    Ok(())
}

impl MerchantHandle {
    /// With no amount, all that is left. Returns the owner's request, and the refund as it now stands.
    pub async fn refund(
        &self,
        id: &SaleId,
        units: Option<Units>,
        key: &str,
    ) -> Result<(RequestId, wire::Refund)> {
        let replay = Replay::new(self.merchant.id, key, &("refund", id, units))?;
        if replay.earlier(&self.core.db).await?.is_none() {
            let asked = self.ask_for_refund(self.sale(id).await?, units, replay.clone()).await;
            // The same call, racing this one, may have taken what was left.
            if asked.is_err() && replay.earlier(&self.core.db).await?.is_none() {
                asked?;
            }
        }
        let (request, sale) = (replay.earlier(&self.core.db).await?, self.sale(id).await?);
        let refund = sale.refunds.iter().find(|refund| Some(refund.request.as_str()) == request.as_deref());
        refund
            .map(|refund| (refund.request.clone(), wire::Refund::new(&sale, refund)))
            .ok_or(Error::NotFound("refund"))
    }

    async fn ask_for_refund(&self, sale: Sale, units: Option<Units>, replay: Replay) -> Result<()> {
        let (core, units) = (&self.core, units.unwrap_or(sale.refundable()));
        check_amount(&sale, units)?;
        let payment = sale.payment.as_ref().ok_or_else(|| unexpected_state(&sale, "refunded"))?;
        let owner = Holder::load(core, &self.merchant.owner).await?;
        let wallet = Wallet::all_of(&core.db, &owner.id)
            .await?
            .into_iter()
            .find(|wallet| wallet.addresses.evm == payment.payee);
        let transfer = Transfer { escrow: None,
            wallet: wallet.ok_or_else(|| unavailable("This payment went to an address that is not one of the owner's wallets here, so it must be refunded from there."))?.id,
            network: self.merchant.network(self.settings())?.id.clone(),
            realm: sale.realm,
            payer: payment.payee,
            payee: payment.payer,
            amount: sale.amount.with_units(units),
        };
        check_unrecorded(core, &owner.id, &sale, &transfer).await?;
        let (now, purpose) = (self.now(), Purpose::Refund { sale: self.merchant.reference(sale.id.clone()) });
        let id = RequestId::new(now, core.entropy.bytes());
        let ask = Ask {
            description: sale.description.clone(),
            ..Ask::new(id.clone(), None, id.as_str(), purpose, now)
        };
        let opening = Opening {
            errand: Some(Errand::Refund(replay)),
            ..Opening::new(ask.clone(), ask.purpose.fingerprint(), true)
        };
        match core.open(&owner.id, opening, |_| transfers::quote(core, &owner, &ask, &transfer, true)).await?
        {
            Outcome::Request(refused) if refused.status() == Status::Rejected => {
                Err(unavailable(&refused.explanation()))
            }
            _ => Ok(()),
        }
    }
}
