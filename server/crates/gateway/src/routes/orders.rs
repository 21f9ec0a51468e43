//! An agent asks for a swap or a bridge.

use purser_domain::{
    catalogue,
    reason::Code,
    route::Leg,
    terms::{Purpose, Terms},
};

use super::planner::{Planner, Size};
use crate::{
    AgentHandle, Error, Result,
    ledger::{Candidate, Opening, Quote},
    payments::Report,
    transfers::{Instruction, asset_called, positive_amount},
};

/// As it was typed.
pub enum Exchange {
    Swap { from: String, to: String, slippage_bps: Option<u32> },
    Bridge { to_network: String },
}

impl AgentHandle {
    /// It allows the most slippage that the policy does.
    pub(super) async fn planner(&self, wallet: Option<&str>) -> Result<Planner<'_>> {
        Ok(Planner {
            handle: self,
            wallet: self.core.open_wallet(&self.agent.holder.id, &self.wallet_to_pay_from(wallet)?).await?,
            slippage_bps: self.agent.policy.slippage_bps.min(self.settings().ceilings.slippage_bps),
        })
    }

    pub async fn exchange(&self, exchange: Exchange, amount: &str, how: Instruction) -> Result<Report> {
        let (core, holder) = (&self.core, &self.agent.holder);
        let mut planner = self.planner(how.source.wallet.as_deref()).await?;
        let network = self.network_to_send_on(how.source.network.as_deref())?;
        let (from, to, far_side, asked_bps) = match &exchange {
            Exchange::Swap { from, to, slippage_bps } => {
                (asset_called(from, network)?, Some(asset_called(to, network)?), network, *slippage_bps)
            }
            Exchange::Bridge { to_network } => {
                // One that is not turned on is refused with its reason, rather than taken for a slip.
                let far_side = self
                    .network_called(to_network)
                    .or_else(|unknown| catalogue::networks().called(to_network).ok_or(unknown))?;
                (asset_called("USDC", network)?, None, far_side, None)
            }
        };
        if far_side.id == network.id && to.is_none_or(|to| to == from) {
            return Err(Error::invalid(if to.is_some() {
                "fromAsset and toAsset are the same."
            } else {
                "network and toNetwork are the same."
            }));
        }
        let amount = positive_amount(amount, from)?;
        let asked = (
            planner.wallet.owner(network).wallet,
            &network.id,
            &amount,
            to.map(|to| to.symbol),
            &far_side.id,
        );
        let digest = core.vault.digest("exchange", &serde_json::to_vec(&asked)?);
        let purpose = if to.is_some() { Purpose::Swap { digest } } else { Purpose::Bridge { digest } };
        let ask = self.ask(purpose, &how.key, how.reason.as_deref())?;
        let opening = Opening::new(
            ask,
            core.vault.digest("arguments", &serde_json::to_vec(&(digest, asked_bps))?),
            how.repeat,
        );
        if let Some(earlier) = core.precedent(&holder.id, &opening).await? {
            return self.follow(earlier, how.wait).await;
        }

        let most_bps = planner.slippage_bps;
        planner.slippage_bps = asked_bps.unwrap_or(most_bps);
        let legs =
            match to {
                _ if planner.slippage_bps > most_bps => Err(Code::SlippageLimit
                    .because(format!("slippageBps can be at most {most_bps} for this agent."))),
                Some(to) => planner.swap(network, [from, to], Size::Giving(amount.units)).await,
                None => planner.bridge([network, far_side], Size::Giving(amount.units)).await,
            };
        let terms = &legs.map(|legs| planner.own_move(legs));
        let quote = |is_fresh| async move {
            Ok(match terms {
                Ok(terms) => Quote::only(
                    Candidate::read_terms(
                        core,
                        holder,
                        terms.as_ref().ok_or(Error::NotFound("route"))?,
                        is_fresh,
                    )
                    .await?,
                    is_fresh,
                ),
                Err(reason) => Quote { candidates: Vec::new(), unpayable: vec![reason.clone()], is_fresh },
            })
        };
        self.follow(core.open(&holder.id, opening, quote).await?.into_request()?, how.wait).await
    }
}

impl Planner<'_> {
    /// Terms, as yet unpriced, for legs that no payment follows.
    pub(super) fn own_move(&self, legs: Vec<Leg>) -> Option<Terms> {
        let given = Terms::new(legs.first()?.transfer.clone(), None, None);
        Some(Terms { route: Some(self.route(legs, false)), ..given })
    }
}
