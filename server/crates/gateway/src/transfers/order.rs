//! Reads an order to transfer, and works out its terms with the fee.

use std::sync::Arc;

use purser_domain::{
    address::Address,
    decimal,
    gas::{Fee, PLAIN_GAS},
    money::{Amount, Units},
    network::{Asset, Network},
    reason::Code,
    request::Ask,
    sanitize,
    terms::Transfer,
};

use super::{Drafting, relayed};
use crate::{
    Error, Result,
    gateway::Core,
    holders::Holder,
    ledger::{
        Candidate, Quote,
        holdings::{self, HoldingKey},
    },
    networks::{Owner, unavailable},
    relayer::Sponsor,
};

/// For the fee of a token transfer that cannot be tried, because the wallet lacks the tokens.
const USUAL_TOKEN_GAS: u64 = 65_000;

pub(crate) fn recipient(typed: &str, network: &Network) -> Result<Address> {
    let payee = Address::recipient(typed)
        .map_err(|why| Error::Invalid(format!("That address cannot be sent to: {why}.")))?;
    if !network.has(payee) {
        return Err(Error::Invalid(format!("That is not an address on {}.", network.name)));
    }
    let is_mint = |asset: &&Asset| asset.mint.is_some_and(|mint| mint.parse() == Ok(payee));
    if let Some(token) =
        network.asset_at(payee).map(|(token, _)| token).or(network.assets.iter().find(is_mint))
    {
        return Err(Error::Invalid(format!(
            "That address is the {} contract itself. Money sent there is lost.",
            token.symbol
        )));
    }
    Ok(payee)
}

/// As it was typed.
pub struct Order {
    pub to: String,
    pub asset: String,
    pub amount: String,
}

pub(crate) fn asset_called<'n>(typed: &str, network: &'n Network) -> Result<&'n Asset> {
    network.asset(typed).ok_or_else(|| {
        let symbols: Vec<_> = network.assets.iter().map(|asset| asset.symbol).collect();
        Error::Invalid(format!(
            "{} has no asset “{}”. It has: {}.",
            network.name,
            sanitize::line(typed, 20),
            symbols.join(", ")
        ))
    })
}

pub(crate) fn positive_amount(typed: &str, asset: &Asset) -> Result<Amount> {
    let units = decimal::parse(&decimal::without_unit(typed, asset.symbol), asset.decimals);
    match units.map_err(|why| Error::Invalid(format!("amount: {why}.")))? {
        0 => Err(Error::invalid("amount must be more than zero.")),
        units => Ok(asset.amount(Units(units))),
    }
}

impl Order {
    pub(super) fn transfer(&self, owner: &Owner, network: &Network) -> Result<Transfer> {
        let asset = asset_called(&self.asset, network)?;
        let payee = recipient(&self.to, network)?;
        if payee == owner.address {
            return Err(Error::invalid("That is this wallet's own address."));
        }
        Ok(owner.transfer(network, payee, positive_amount(&self.amount, asset)?))
    }
}

/// The wallet pays its own gas if it can. If not, the relayer carries a token, when it is able to.
pub(crate) async fn quote(
    core: &Arc<Core>,
    holder: &Holder,
    ask: &Ask,
    transfer: &Transfer,
    is_fresh: bool,
) -> Result<Quote> {
    if transfer.payer.evm().is_none() {
        return Ok(Quote::only(
            Drafting { core, holder, ask, transfer, offer: None, is_fresh }.candidate().await?,
            is_fresh,
        ));
    }
    let own = quote_own_gas(core, holder, transfer, is_fresh).await?;
    let gas = own.candidates.first().and_then(|candidate| {
        Some((candidate.sight.as_ref().ok()?.gas?, &candidate.terms.fee.as_ref()?.most))
    });
    let (Some((balance, needed)), Some(network)) = (gas, core.settings.networks.get(&transfer.network))
    else {
        return Ok(own);
    };
    let holding = holdings::get(&core.db, &holder.id, &HoldingKey::of(transfer, &needed.symbol)).await?;
    if holding.cover(balance) >= needed.units
        || core.settings.relayer.is_too_small(&transfer.amount)
        || core.relay_obstacle(network, &Sponsor::Holder(holder.id.clone())).await?.is_some()
    {
        return Ok(own);
    }
    relayed::quote(core, holder, ask, transfer, is_fresh).await
}

async fn quote_own_gas(
    core: &Arc<Core>,
    holder: &Holder,
    transfer: &Transfer,
    is_fresh: bool,
) -> Result<Quote> {
    let monitor = core.monitors.get(&transfer.network).ok_or(Error::NotFound("network"))?;
    let network = &monitor.network;
    let asset = network.asset(&transfer.amount.symbol).ok_or(Error::NotFound("asset"))?;
    let costs = async {
        monitor.verify(core.now()).await?;
        let chain = monitor.chain.evm()?;
        Ok((chain.market().await?, chain.estimate(transfer, asset).await?))
    };
    let (fee, obstacle) = match costs.await {
        Err(error) => (None, Some(unavailable(network, &error))),
        Ok((market, estimate)) => {
            let usual = if asset.token.is_some() { USUAL_TOKEN_GAS } else { PLAIN_GAS };
            let fee = Fee::plan(network, *estimate.as_ref().unwrap_or(&usual), market)
                .ok_or_else(|| Error::Unavailable(format!("{} quotes an absurd fee.", network.name)))?;
            (
                Some(fee),
                estimate.err().map(|words| {
                    Code::WouldFail
                        .because(format!("The network says that this transfer would fail: “{words}”."))
                }),
            )
        }
    };
    let mut candidate = Candidate::read(core, holder, transfer.clone(), fee, is_fresh).await?;
    // A transfer of more than the wallet holds fails too, and the shortfall says that better.
    let is_short = candidate.sight.as_ref().is_ok_and(|sight| sight.balance.units < transfer.amount.units);
    if let Some(obstacle) = obstacle.filter(|obstacle| !is_short || obstacle.code != Code::WouldFail) {
        candidate.sight = Err(obstacle);
    }
    Ok(Quote::only(candidate, is_fresh))
}
