//! `get_wallets` and `get_balance`.

use purser_domain::{
    address::Address,
    ids::WalletId,
    money::{Currency, Micros},
    network::{NetworkId, Realm},
};
use purser_gateway::{
    AgentHandle, Result,
    holders::Wallet,
    networks::{AssetBalance, Reachability, Unread},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wallets {
    wallets: Vec<ShownWallet>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ShownWallet {
    wallet_id: WalletId,
    name: String,
    networks: Vec<OnNetwork>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct OnNetwork {
    network: NetworkId,
    name: &'static str,
    testnet: bool,
    address: Address,
    reachable: bool,
    problem: Option<String>,
}

impl Handler for GetWallets {
    const NAME: &str = "get_wallets";
    const TITLE: &str = "List wallets";
    const DESCRIPTION: &str = "List the wallets that you may use, with their address on each network and whether that network can be reached now.";
    const EFFECT: Effect = Effect::Reads;
    type Data = Wallets;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let wallets = agent.wallets(self.0.wallet_id.as_deref()).await?;
        let networks = agent.reachability(self.0.network.as_deref()).await?;
        let show = |wallet: &Wallet| {
            let on = |Reachability { network, problem }: &Reachability| OnNetwork {
                network: network.id.clone(),
                name: network.name,
                testnet: network.realm == Realm::Test,
                address: wallet.addresses.on(network),
                reachable: problem.is_none(),
                problem: problem.clone(),
            };
            ShownWallet {
                wallet_id: wallet.id.clone(),
                name: wallet.name.clone(),
                networks: networks.iter().map(on).collect(),
            }
        };
        Ok(Wallets { wallets: wallets.iter().map(show).collect() }.into())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct GetBalance(Filter);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Balances {
    currency: Currency,
    balances: Vec<Balance>,
    /// These are unknown, not zero.
    unread: Vec<Unknown>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Balance {
    wallet_id: WalletId,
    network: NetworkId,
    asset: String,
    amount: String,
    /// Promised to payments that have not settled.
    held: String,
    /// On its way over a bridge, and not yet in amount.
    in_transit: String,
    /// In the account currency.
    value: Option<Micros>,
    /// The value is at a fixed price for test money.
    test_price: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Unknown {
    wallet_id: WalletId,
    network: NetworkId,
    asset: &'static str,
    problem: String,
}

impl Handler for GetBalance {
    const NAME: &str = "get_balance";
    const TITLE: &str = "See balances";
    const DESCRIPTION: &str = "See what your wallets hold, with values in the account currency. `held` is promised to payments that \
        have not settled. A balance that could not be read is listed under `unread`; it is not zero.";
    const EFFECT: Effect = Effect::Reads;
    type Data = Balances;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let balances = agent.balances(self.0.wallet_id.as_deref(), self.0.network.as_deref()).await?;
        let read = |balance: AssetBalance| Balance {
            wallet_id: balance.wallet,
            network: balance.network,
            amount: balance.amount.decimal(),
            asset: balance.amount.symbol,
            held: balance.held.decimal(),
            in_transit: balance.arriving.decimal(),
            value: balance.value,
            test_price: balance.realm == Realm::Test,
        };
        let unread = |unread: Unread| Unknown {
            wallet_id: unread.wallet,
            network: unread.network,
            asset: unread.symbol,
            problem: unread.problem,
        };
        Ok(Balances {
            currency: agent.agent().holder.currency,
            balances: balances.read.into_iter().map(read).collect(),
            unread: balances.unread.into_iter().map(unread).collect(),
        }
        .into())
    }
}
