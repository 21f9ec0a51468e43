//! `get_approval_status`, `cancel_request` and `get_transactions`.

use purser_domain::ids::RequestId;
use purser_gateway::{
    AgentHandle, Error, Result,
    payments::{Lookup, Source},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Effect, Handler, Output};
use crate::mcp::{arguments, views};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GetApprovalStatus {
    /// From an earlier result. Give this or idempotencyKey.
    request_id: Option<String>,
    /// The key that the request was made with.
    idempotency_key: Option<String>,
    /// Wait until the request is delivered or over: 0 (default) to 25.
    wait_seconds: Option<u32>,
    /// To read on in a long response, its nextOffset.
    offset: Option<u32>,
    /// True to include the signed receipt of a settled payment.
    receipt: Option<bool>,
}

impl Handler for GetApprovalStatus {
    const NAME: &str = "get_approval_status";
    const TITLE: &str = "Check a request";
    const DESCRIPTION: &str = "Read one of your requests: whether the card holder has answered, whether it was paid, and the content \
        that it bought. Use waitSeconds 25 to wait for an approval. It never moves money.";
    const EFFECT: Effect = Effect::Reads;
    type Data = views::Report;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let lookup = match (self.request_id, self.idempotency_key) {
            (Some(id), _) => Lookup::Id(id.as_str().into()),
            (None, Some(key)) => Lookup::Key(key),
            (None, None) => return Err(Error::invalid("Give requestId or idempotencyKey.")),
        };
        let report = agent.status(lookup, arguments::wait(self.wait_seconds)).await?;
        let mut output = views::report(agent, &report, self.offset.unwrap_or(0) as usize)?;
        if self.receipt == Some(true) {
            output.data.receipt = Some(agent.receipt(report.request.id()).await?.into());
        }
        Ok(output)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GetTransactions {
    /// From 1 to 100; 20 by default.
    limit: Option<u32>,
    /// The nextCursor of the page before.
    cursor: Option<String>,
    /// Only this wallet.
    wallet_id: Option<String>,
    /// Only this network.
    network: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    transactions: Vec<views::Summary>,
    /// Null on the last page.
    next_cursor: Option<RequestId>,
}

impl Handler for GetTransactions {
    const NAME: &str = "get_transactions";
    const TITLE: &str = "List past requests";
    const DESCRIPTION: &str = "List your own payment requests, newest first, paid or not.";
    const EFFECT: Effect = Effect::Reads;
    type Data = History;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let source = Source { wallet: self.wallet_id, network: self.network };
        let page = agent.history(&source, self.limit.unwrap_or(20) as usize, self.cursor.as_deref()).await?;
        Ok(History { transactions: page.items.iter().map(views::summary).collect(), next_cursor: page.next }
            .into())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CancelRequest {
    /// From an earlier result.
    request_id: String,
}

impl Handler for CancelRequest {
    const NAME: &str = "cancel_request";
    const TITLE: &str = "Cancel a request";
    const DESCRIPTION: &str = "Withdraw one of your requests that is no longer needed, so that the card holder is not asked about it. Once it is signed it cannot be cancelled.";
    const EFFECT: Effect = Effect::Restricts;
    type Data = views::Report;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        views::report(agent, &agent.cancel(self.request_id.as_str().into()).await?, 0)
    }
}
