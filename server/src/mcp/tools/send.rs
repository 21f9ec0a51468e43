//! `send`.

use purser_gateway::{AgentHandle, Result, payments::Source, transfers::Order};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Effect, Handler, Output};
use crate::{
    decimal::Decimal,
    mcp::{arguments, views},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SendMoney {
    /// The recipient's address, copied exactly.
    to: String,
    /// A symbol, such as "USDC", "EURC" or "ETH".
    asset: String,
    /// How much of that asset, such as "2.50".
    amount: Decimal,
    /// Your own unique name for this transfer. Reuse it when retrying: the same key never sends twice.
    idempotency_key: String,
    /// One short sentence on why, shown to the card holder.
    reason: Option<String>,
    /// How long to wait for approval and confirmation: 0 (default) to 25.
    wait_seconds: Option<u32>,
    /// True to really send again what you have just sent or asked to.
    repeat: Option<bool>,
    /// Needed only if you have several wallets.
    wallet_id: Option<String>,
    /// Needed only if you have several networks, such as "base".
    network: Option<String>,
}

impl Handler for SendMoney {
    const NAME: &str = "send";
    const TITLE: &str = "Send money";
    const DESCRIPTION: &str = "Send the card holder's money to an address. It cannot be undone. The wallet pays the network fee in the \
        network's own coin, and the fee counts against your limits. The policy decides as for pay_x402. Always follow the result's `next` sentence.";
    const EFFECT: Effect = Effect::MovesMoney;
    type Data = views::Report;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let order = Order { to: self.to, asset: self.asset, amount: self.amount.0 };
        let how = arguments::instruction(
            Source { wallet: self.wallet_id, network: self.network },
            self.idempotency_key,
            self.reason,
            self.repeat,
            self.wait_seconds,
        );
        views::report(agent, &agent.send(order, how).await?, 0)
    }
}
