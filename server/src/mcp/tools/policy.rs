//! `get_agent_policy`.

use std::collections::BTreeSet;

use purser_domain::network::Realm;
use purser_gateway::{AgentHandle, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Handler};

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

    async fn run(self, handle: &AgentHandle) -> Result<Value> {
        if self.wallet_id.is_some() {
            handle.wallets(self.wallet_id.as_deref()).await?;
        }
        let (agent, settings) = (handle.agent(), handle.settings());
        let realms: BTreeSet<Realm> =
            handle.networks(self.network.as_deref())?.iter().map(|network| network.realm).collect();
        let (policy, [own, holders]) = (settings.ceilings.bound(&agent.policy), handle.spending().await?);
        let budget = |realm: Realm| {
            let (used, under_ceiling) =
                (own.of(realm), settings.ceilings.per_day.left_after(holders.of(realm).day));
            let left_this_month = policy.per_month.left_after(used.month);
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
            "budgets": realms.into_iter().map(budget).collect::<Vec<_>>(),
            "policyUrl": settings.public_url.policy_page(&agent.id),
        }))
    }
}
