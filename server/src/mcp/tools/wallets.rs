//! `get_wallets` and `get_balance`.

use purser_domain::network::Realm;
use purser_gateway::{
    AgentHandle, Result,
    holders::Wallet,
    networks::{AssetBalance, Reachability, Unread},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Effect, Handler, Output};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Filter {
    /// Only this wallet.
    wallet_id: Option<String>,
    /// Only this network, such as "base" or "eip155:8453".
    network: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct GetWallets(Filter);

impl Handler for GetWallets {
    const NAME: &str = "get_wallets";
    const TITLE: &str = "List wallets";
    const DESCRIPTION: &str = "List the wallets that you may use, with their address on each network and whether that network can be reached now.";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, agent: &AgentHandle) -> Result<Output> {
        let wallets = agent.wallets(self.0.wallet_id.as_deref()).await?;
        let networks = agent.reachability(self.0.network.as_deref()).await?;
        let show = |wallet: &Wallet| {
            let on = |Reachability { network, problem }: &Reachability| {
                json!({
                    "network": network.id,
                    "name": network.name,
                    "testnet": network.realm == Realm::Test,
                    "address": wallet.evm_address,
                    "reachable": problem.is_none(),
                    "problem": problem,
                })
            };
            json!({ "walletId": wallet.id, "name": wallet.name, "networks": networks.iter().map(on).collect::<Vec<_>>() })
        };
        Ok(json!({ "wallets": wallets.iter().map(show).collect::<Vec<_>>() }).into())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct GetBalance(Filter);

impl Handler for GetBalance {
    const NAME: &str = "get_balance";
    const TITLE: &str = "See balances";
    const DESCRIPTION: &str = "See what your wallets hold, with values in the account currency. `held` is promised to payments that \
        have not settled. A balance that could not be read is listed under `unread`; it is not zero.";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, agent: &AgentHandle) -> Result<Output> {
        let balances = agent.balances(self.0.wallet_id.as_deref(), self.0.network.as_deref()).await?;
        let read = |balance: &AssetBalance| {
            json!({
                "walletId": balance.wallet,
                "network": balance.network,
                "asset": balance.amount.symbol,
                "amount": balance.amount.decimal(),
                "held": balance.held.decimal(),
                "value": balance.value,
                "testPrice": balance.realm == Realm::Test,
            })
        };
        let unread = |unread: &Unread| json!({ "walletId": unread.wallet, "network": unread.network, "asset": unread.symbol, "problem": unread.problem });
        Ok(json!({
            "currency": agent.agent().holder.currency,
            "balances": balances.read.iter().map(read).collect::<Vec<_>>(),
            "unread": balances.unread.iter().map(unread).collect::<Vec<_>>(),
        })
        .into())
    }
}
