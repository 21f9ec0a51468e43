//! `swap`, `bridge` and `plan_funding`.

use purser_domain::{
    money::{Micros, Units},
    network::NetworkId,
    reason::Reason,
};
use purser_gateway::{
    AgentHandle, Result,
    payments::Source,
    routes::{self, Exchange},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Handler, Output};
use crate::{
    decimal::Decimal,
    mcp::{
        arguments,
        steps::{self, Step},
        views,
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Swap {
    /// The symbol to give, such as "USDC".
    from_asset: String,
    /// The symbol to get.
    to_asset: String,
    /// How much of fromAsset.
    amount: Decimal,
    /// Your own unique name for this. Reuse it when retrying.
    idempotency_key: String,
    /// In basis points. By default, the most that your policy allows.
    slippage_bps: Option<u32>,
    /// Why, for the card holder.
    reason: Option<String>,
    /// How long to wait: 0 (default) to 25.
    wait_seconds: Option<u32>,
    /// True to really do it again.
    repeat: Option<bool>,
    /// Needed only if you have several.
    wallet_id: Option<String>,
    /// Needed only if you have several.
    network: Option<String>,
}

impl Handler for Swap {
    const NAME: &str = "swap";
    const TITLE: &str = "Swap one asset for another";
    const DESCRIPTION: &str = "Swap one asset for another in the same wallet. The card holder always approves. Not needed before pay_x402, which swaps and bridges by itself. Follow `next`.";
    const EFFECT: Effect = Effect::MovesMoney;
    type Data = views::Report;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let swap =
            Exchange::Swap { from: self.from_asset, to: self.to_asset, slippage_bps: self.slippage_bps };
        let how = arguments::instruction(
            Source { wallet: self.wallet_id, network: self.network },
            self.idempotency_key,
            self.reason,
            self.repeat,
            self.wait_seconds,
        );
        views::report(agent, &agent.exchange(swap, &self.amount.0, how).await?, 0)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Bridge {
    /// Where it is to arrive, such as "base".
    to_network: String,
    /// How much USDC leaves.
    amount: Decimal,
    /// Your own unique name for this. Reuse it when retrying.
    idempotency_key: String,
    /// Where it leaves from.
    network: Option<String>,
    /// Why, for the card holder.
    reason: Option<String>,
    /// How long to wait: 0 (default) to 25.
    wait_seconds: Option<u32>,
    /// True to really do it again.
    repeat: Option<bool>,
    /// Needed only if you have several.
    wallet_id: Option<String>,
}

impl Handler for Bridge {
    const NAME: &str = "bridge";
    const TITLE: &str = "Move USDC to another network";
    const DESCRIPTION: &str = "Move USDC to the same wallet on another EVM network. It needs gas on both, and the card holder always approves. Follow `next`.";
    const EFFECT: Effect = Effect::MovesMoney;
    type Data = views::Report;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let bridge = Exchange::Bridge { to_network: self.to_network };
        let how = arguments::instruction(
            Source { wallet: self.wallet_id, network: self.network },
            self.idempotency_key,
            self.reason,
            self.repeat,
            self.wait_seconds,
        );
        views::report(agent, &agent.exchange(bridge, &self.amount.0, how).await?, 0)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlanFunding {
    /// The symbol that you need.
    asset: String,
    /// How much of it you need in all.
    amount: Decimal,
    /// Where you need it.
    network: Option<String>,
    /// Needed only if you have several.
    wallet_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    network: NetworkId,
    asset: String,
    /// What the wallet has of it that is not promised elsewhere.
    available: String,
    missing: String,
    /// One for each other balance. The best comes first.
    routes: Vec<Way>,
    /// What keeps there from being any route, or a balance from being considered.
    reasons: Vec<Reason>,
    next: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Way {
    from_network: NetworkId,
    from_asset: String,
    steps: Vec<Step>,
    /// The most that fees and slippage can come to, in the account currency.
    cost: Option<Micros>,
    /// Roughly, once approved.
    seconds: Option<u64>,
    /// Empty if it can be taken.
    blocked_by: Vec<Reason>,
}

impl Handler for PlanFunding {
    const NAME: &str = "plan_funding";
    const TITLE: &str = "Plan how to get an asset";
    const DESCRIPTION: &str = "Find the cheapest swaps and bridges that would get the wallet an amount of an asset, with fees and time, or what blocks them. Moves nothing.";
    const EFFECT: Effect = Effect::Reads;
    type Data = Plan;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let source = Source { wallet: self.wallet_id, network: self.network };
        let plan = agent.plan_funding(&self.asset, &self.amount.0, &source).await?;
        let next = match plan.ways.first() {
            _ if plan.missing.units == Units::ZERO => "No money moved. The wallet already has enough.",
            Some(best) if best.obstacles.is_empty() => {
                "No money moved. pay_x402 would take the first route by itself; otherwise call swap and bridge as its steps say."
            }
            _ => {
                "No money moved, and no route can be taken: tell the card holder what reasons and blockedBy say."
            }
        };
        let show = |routes::Way { network, symbol, route, obstacles }| Way {
            from_network: network,
            from_asset: symbol,
            steps: route.as_ref().map(steps::planned).unwrap_or_default(),
            cost: route.as_ref().and_then(|route| route.cost()),
            seconds: route.map(|route| route.seconds(&agent.settings().networks)),
            blocked_by: obstacles,
        };
        Ok(Plan {
            network: plan.network,
            available: plan.free.decimal(),
            missing: plan.missing.decimal(),
            asset: plan.missing.symbol,
            routes: plan.ways.into_iter().map(show).collect(),
            reasons: plan.obstacles,
            next,
        }
        .into())
    }
}
