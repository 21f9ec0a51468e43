//! `find_agents` and `verify_agent`.

use purser_domain::address::Address;
use purser_gateway::{
    AgentHandle, Result,
    registry::{Finding, Listing, Search, Verification},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Handler, Output};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FindAgents {
    /// Words to search for.
    query: Option<String>,
    /// Only agents with this capability.
    capability: Option<String>,
    /// Only agents with this tag.
    tag: Option<String>,
    /// From 1 to 50; 10 by default.
    limit: Option<u32>,
    /// Needed only if you have both Cardano networks.
    network: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    agents: Vec<Agent>,
    next: &'static str,
}

/// All of it is the entry's own word.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Agent {
    agent_identifier: String,
    name: String,
    description: String,
    url: String,
    status: String,
    capability: String,
    tags: Vec<String>,
}

impl Handler for FindAgents {
    const NAME: &str = "find_agents";
    const TITLE: &str = "Find agents to hire";
    const DESCRIPTION: &str = "Search the Masumi registry of AI agents that sell work on Cardano. Anyone can list anything, so check one with verify_agent before paying it.";
    const EFFECT: Effect = Effect::CallsOut;
    type Data = Found;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let Self { query, capability, tag, limit, network } = self;
        let listings = agent
            .find_agents(&Search { query, capability, tag, limit: limit.unwrap_or(10), network })
            .await?;
        let show = |Listing { id, name, description, url, status, capability, tags }| Agent {
            agent_identifier: id,
            name,
            description,
            url,
            status,
            capability,
            tags,
        };
        Ok(Found {
            agents: listings.into_iter().map(show).collect(),
            next: "None of this has been checked: call verify_agent before paying one.",
        }
        .into())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct VerifyAgent {
    /// From find_agents, or from the seller.
    agent_identifier: String,
    /// The URL that you would pay. It is asked for its price with a GET.
    url: Option<String>,
    /// The Cardano address that would be paid.
    seller_address: Option<String>,
    /// Needed only if you have both Cardano networks.
    network: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    /// The entry's own word.
    name: Option<String>,
    /// The address that holds the entry.
    holder: Option<Address>,
    checks: Vec<Check>,
    /// What this does not show.
    limits: &'static str,
    next: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Check {
    /// "entry", "endpoint", "seller" or "price".
    check: &'static str,
    /// Null if there was nothing to compare.
    holds: Option<bool>,
    message: String,
}

impl Handler for VerifyAgent {
    const NAME: &str = "verify_agent";
    const TITLE: &str = "Check a registry entry";
    const DESCRIPTION: &str = "Check on chain that a Masumi registry entry exists, who holds it, and whether its endpoint, seller address and price match what you would pay. It cannot show that the agent is honest.";
    const EFFECT: Effect = Effect::CallsOut;
    type Data = Verified;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let verification = agent
            .verify_agent(
                &self.agent_identifier,
                self.url.as_deref(),
                self.seller_address.as_deref(),
                self.network.as_deref(),
            )
            .await?;
        let next = match verification.failure() {
            Some(_) => "A check failed: do not pay this seller as that agent.",
            None => "No check failed: to pay, call pay_x402 with escrow true.",
        };
        let checks = verification
            .findings
            .into_iter()
            .map(|Finding { check, holds, words }| Check { check, holds, message: words })
            .collect();
        Ok(Verified {
            name: verification.name,
            holder: verification.holder,
            checks,
            limits: Verification::LIMITS,
            next,
        }
        .into())
    }
}
