//! `get_agent_policy` and `tighten_policy`.

use std::collections::BTreeSet;

use purser_domain::{money::Micros, network::Realm, policy::Limit};
use purser_gateway::{AgentHandle, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Effect, Handler, Output};
use crate::mcp::Decimal;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GetAgentPolicy {
    /// Limits are the same for every wallet.
    wallet_id: Option<String>,
    /// Show only the budget that this network draws on.
    network: Option<String>,
}

impl Handler for GetAgentPolicy {
    const NAME: &str = "get_agent_policy";
    const TITLE: &str = "See your limits";
    const DESCRIPTION: &str = "See what you may pay for: whether spending is on, whether the card holder is asked first, your limits \
        in the account currency, and how much of each is left. Only the holder can widen these, at policyUrl.";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, handle: &AgentHandle) -> Result<Output> {
        if self.wallet_id.is_some() {
            handle.wallets(self.wallet_id.as_deref()).await?;
        }
        describe(handle, self.network.as_deref()).await
    }
}

async fn describe(handle: &AgentHandle, network: Option<&str>) -> Result<Output> {
    let (agent, settings) = (handle.agent(), handle.settings());
    let realms: BTreeSet<Realm> = handle.networks(network)?.iter().map(|network| network.realm).collect();
    let (policy, [own, holders]) =
        (settings.ceilings.bound(&agent.policy, &agent.holder.controls), handle.spending().await?);
    let budget = |realm: Realm| {
        let (used, all_agents, controls) = (own.of(realm), holders.of(realm), agent.holder.controls);
        let left = |limits: [Option<Micros>; 2], used| {
            limits.into_iter().flatten().min().unwrap_or(Micros::ABSURD).left_after(used)
        };
        let under_ceiling = left([Some(settings.ceilings.per_day), controls.per_day], all_agents.day);
        let left_this_month =
            policy.per_month.left_after(used.month).min(left([None, controls.per_month], all_agents.month));
        json!({
            "networks": realm,
            "usedDay": used.day,
            "usedMonth": used.month,
            "leftDay": policy.per_day.left_after(used.day).min(under_ceiling).min(left_this_month),
            "leftMonth": left_this_month,
        })
    };
    Ok(json!({
        "agentId": agent.id,
        "name": agent.name,
        "currency": agent.holder.currency,
        "policy": policy,
        "frozen": agent.holder.controls.frozen,
        "tightened": agent.tightening,
        "leases": handle.leases().await?,
        "budgets": realms.into_iter().map(budget).collect::<Vec<_>>(),
        "policyUrl": settings.public_url.policy_page(&agent.id),
    })
    .into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TightenPolicy {
    /// Which limit.
    #[schemars(extend("enum" = Limit::ALL.map(|(_, name)| name)))]
    key: String,
    /// Its new, lower value: an amount in the account currency such as "2.50", or a whole number.
    value: Decimal,
}

impl Handler for TightenPolicy {
    const NAME: &str = "tighten_policy";
    const TITLE: &str = "Lower one of your limits";
    const DESCRIPTION: &str = "Lower one of your own limits, for example before reading untrusted pages. You cannot undo this: only the card holder can raise it again.";
    const EFFECT: Effect = Effect::Restricts;

    async fn run(self, agent: &AgentHandle) -> Result<Output> {
        let limit = Limit::called(&self.key).ok_or_else(|| {
            Error::Invalid(format!("key must be one of: {}.", Limit::ALL.map(|(_, name)| name).join(", ")))
        })?;
        let value = self.value.0.parse().map_err(|why| Error::Invalid(format!("value: {why}.")))?;
        describe(&agent.tighten(limit, value).await?, None).await
    }
}
