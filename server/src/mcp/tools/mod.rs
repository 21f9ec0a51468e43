//! The tools. Each is its arguments, with what a model is told of them, and one call to the gateway.

mod policy;
#[cfg(test)]
mod reference;
mod registry;
mod requests;
mod routes;
mod send;
mod wallets;
mod x402;

use std::{pin::Pin, sync::LazyLock};

use purser_gateway::{AgentHandle, Result};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{arguments, envelope::Output, schemas};

#[derive(PartialEq, Eq)]
enum Effect {
    Reads,
    /// Makes a request of a seller, which may act on it.
    CallsOut,
    /// Changes something in Purser, and can only make the agent able to do less.
    Restricts,
    MovesMoney,
}

trait Handler: DeserializeOwned + JsonSchema + Send {
    const NAME: &str;
    const TITLE: &str;
    const DESCRIPTION: &str;
    const EFFECT: Effect;
    type Data: Serialize + JsonSchema;

    fn run(self, agent: &AgentHandle) -> impl Future<Output = Result<Output<Self::Data>>> + Send;
}

type Running = Pin<Box<dyn Future<Output = Result<Output<Value>>> + Send>>;

pub struct Entry {
    pub tool: Tool,
    run: fn(AgentHandle, JsonObject) -> Running,
}

impl Entry {
    /// Any tool may be given `walletId` and `network`. One that has no use for them drops them.
    pub fn call(&self, agent: AgentHandle, mut arguments: JsonObject) -> Running {
        let has_use = |name: &str| {
            self.tool.input_schema.get("properties").is_some_and(|properties| properties.get(name).is_some())
        };
        arguments.retain(|name, _| !matches!(name.as_str(), "walletId" | "network") || has_use(name));
        (self.run)(agent, arguments)
    }
}

fn entry<H: Handler>() -> Entry {
    let annotations = ToolAnnotations::new()
        .read_only(H::EFFECT == Effect::Reads)
        .destructive(H::EFFECT == Effect::MovesMoney)
        .idempotent(true)
        .open_world(matches!(H::EFFECT, Effect::CallsOut | Effect::MovesMoney));
    Entry {
        tool: Tool::new(H::NAME, H::DESCRIPTION, schemas::input::<H>())
            .with_raw_output_schema(schemas::output::<H::Data>().into())
            .with_title(H::TITLE)
            .with_annotations(annotations),
        run: |agent, given| {
            Box::pin(async move {
                let Output { data, attachment } = arguments::parse::<H>(given)?.run(&agent).await?;
                Ok(Output { data: serde_json::to_value(data)?, attachment })
            })
        },
    }
}

pub static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        entry::<x402::Pay>(),
        entry::<x402::Inspect>(),
        entry::<requests::GetApprovalStatus>(),
        entry::<send::SendMoney>(),
        entry::<requests::CancelRequest>(),
        entry::<policy::TightenPolicy>(),
        entry::<requests::GetTransactions>(),
        entry::<policy::GetAgentPolicy>(),
        entry::<wallets::GetBalance>(),
        entry::<wallets::GetWallets>(),
        entry::<routes::Swap>(),
        entry::<routes::Bridge>(),
        entry::<routes::PlanFunding>(),
        entry::<registry::FindAgents>(),
        entry::<registry::VerifyAgent>(),
    ]
});

pub fn find(name: &str) -> Option<&'static Entry> {
    ALL.iter().find(|entry| entry.tool.name == name)
}
