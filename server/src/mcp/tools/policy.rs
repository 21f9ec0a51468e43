//! `get_agent_policy` and `tighten_policy`.

use std::collections::{BTreeMap, BTreeSet};

use purser_domain::{
    ids::AgentId,
    money::{Currency, Micros},
    network::Realm,
    policy::{Lease, Left, Limit, Payees, Policy, Tightening},
};
use purser_gateway::{AgentHandle, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Handler, Output};
use crate::decimal::Decimal;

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
    type Data = Standing;

    async fn run(self, handle: &AgentHandle) -> Result<Output<Self::Data>> {
        if self.wallet_id.is_some() {
            handle.wallets(self.wallet_id.as_deref()).await?;
        }
        describe(handle, self.network.as_deref()).await
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    agent_id: AgentId,
    name: String,
    /// Every limit is in it.
    currency: Currency,
    /// What is in force, under every ceiling.
    policy: Policy,
    /// The only assets that this server allows, if it limits them.
    server_assets: Option<Vec<String>>,
    /// The only payees that this server allows, whatever policy says, if it limits them.
    server_payees: Option<Vec<String>>,
    /// The card holder has stopped all payments.
    frozen: bool,
    /// The limits that you have lowered.
    #[schemars(with = "BTreeMap<String, String>")]
    tightened: Tightening,
    /// Payments that a lease covers need no approval.
    leases: Vec<Lease>,
    /// Real and test money have one each.
    budgets: Vec<Budget>,
    policy_url: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Budget {
    networks: Realm,
    used_day: Micros,
    used_month: Micros,
    left_day: Micros,
    left_month: Micros,
}

async fn describe(handle: &AgentHandle, network: Option<&str>) -> Result<Output<Standing>> {
    let (agent, settings) = (handle.agent(), handle.settings());
    let realms: BTreeSet<Realm> = handle.networks(network)?.iter().map(|network| network.realm).collect();
    let (policy, [own, holders]) =
        (settings.ceilings.bound(&agent.policy, &agent.holder.controls), handle.spending().await?);
    let budget = |realm: Realm| {
        let used = own.of(realm);
        let left = Left::new(&policy, &agent.holder.controls, &settings.ceilings, used, holders.of(realm));
        Budget {
            networks: realm,
            used_day: used.day,
            used_month: used.month,
            left_day: left.day(),
            left_month: left.month(),
        }
    };
    Ok(Standing {
        agent_id: agent.id.clone(),
        name: agent.name.clone(),
        currency: agent.holder.currency,
        server_assets: settings.ceilings.assets.as_ref().map(|assets| assets.iter().cloned().collect()),
        server_payees: match &settings.ceilings.payees {
            Payees::Any => None,
            Payees::Only(listed) => Some(listed.iter().map(ToString::to_string).collect()),
        },
        frozen: agent.holder.controls.frozen,
        tightened: agent.tightening.clone(),
        leases: handle.leases().await?,
        budgets: realms.into_iter().map(budget).collect(),
        policy_url: settings.public_url.policy_page(&agent.id),
        policy,
    }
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
    type Data = Standing;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let limit = Limit::called(&self.key).ok_or_else(|| {
            Error::Invalid(format!("key must be one of: {}.", Limit::ALL.map(|(_, name)| name).join(", ")))
        })?;
        let value = self.value.0.parse().map_err(|why| Error::Invalid(format!("value: {why}.")))?;
        describe(&agent.tighten(limit, value).await?, None).await
    }
}
