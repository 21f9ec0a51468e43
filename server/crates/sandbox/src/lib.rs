//! The same gateway with play money: a local chain, a demo seller, and controls that script the holder.

mod chain;
mod clock;
mod controls;
mod edge;
mod folder;
mod seller;
mod selling;
mod token;
mod token_seller;

use std::{net::Ipv4Addr, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use axum::Router;
pub use folder::{DATABASE, is_sandbox_folder};
use parking_lot::RwLock;
use purser_domain::{
    B256,
    address::Address,
    catalogue,
    intent::Evidence,
    money::{Currency, Units},
    network::{Network, NetworkId, Networks},
};
use purser_gateway::{
    Database, Gateway, HolderHandle, PublicUrl, Settings,
    holders::NewHolder,
    outbound::PrivateAccess,
    seams::{Presence, Seams, SystemEntropy},
    secrets::Token,
};
pub use seller::REPORT_PATH;
use serde::Serialize;
use tokio::net::TcpListener;

use crate::{chain::Chain, clock::MovableClock, folder::Folder, seller::Seller, token_seller::TokenSeller};

const SLUG: &str = "sandbox";
const HOLDER: &str = "Sandbox holder";
const OPENING_BALANCE: Units = Units(1_000_000_000);

pub struct Options<'a> {
    pub folder: &'a Path,
    pub public_url: PublicUrl,
    /// Where this process listens, as an origin. The demo seller is reached there even behind a tunnel.
    pub local_origin: String,
    pub private_access: PrivateAccess,
}

/// What `--json` prints.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Welcome {
    pub url: String,
    pub mcp_url: String,
    pub sign_in_url: String,
    pub control_token: String,
    pub seller_url: String,
    pub rpc_url: String,
    pub network: NetworkId,
    pub asset: Address,
    pub asset_name: &'static str,
    pub asset_version: &'static str,
}

pub struct Sandbox {
    gateway: Gateway,
    chain: Arc<Chain>,
    clock: Arc<MovableClock>,
    seller: Arc<Seller>,
    holder: RwLock<HolderHandle>,
    control_hash: B256,
    sign_in_hash: B256,
    _folder: Folder,
}

/// The holder needs a passkey only once they have added one. A test control needs none.
struct LenientPresence;

impl Presence for LenientPresence {
    fn accepts(&self, evidence: &Evidence, has_passkey: bool) -> bool {
        *evidence == Evidence::TestControl || !has_passkey
    }
}

fn network(rpc_url: String) -> Network {
    Network {
        confirmations: 1,
        poll_every: Duration::from_millis(250),
        log_span: 10_000,
        assets: vec![token::asset(), catalogue::coin("ETH")],
        ..catalogue::evm(chain::CHAIN_ID, "Sandbox", SLUG, &rpc_url)
    }
}

impl Sandbox {
    pub async fn open(options: Options<'_>) -> anyhow::Result<(Arc<Self>, Welcome)> {
        let (folder, master_key) = Folder::open(options.folder)?;
        let clock = Arc::new(MovableClock::open(folder.file("clock"))?);
        let chain = Arc::new(Chain::open(&folder.file("chain.log"), clock.clone())?);
        token::deploy_once(&chain)?;

        let rpc = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let network = network(format!("http://{}", rpc.local_addr()?));
        tokio::spawn(axum::serve(rpc, chain::rpc_router(chain.clone())).into_future());

        let url = options.public_url;
        let (control, sign_in) = (Token::new("pct", &SystemEntropy), Token::new("psi", &SystemEntropy));

        let welcome = Welcome {
            url: url.to_string(),
            mcp_url: url.mcp(),
            sign_in_url: format!("{url}/sandbox/sign-in/{}", sign_in.expose()),
            control_token: control.expose().to_owned(),
            seller_url: format!("{}{REPORT_PATH}", options.local_origin),
            rpc_url: network.rpc_url.clone(),
            network: network.id.clone(),
            asset: Address::Evm(token::contract()),
            asset_name: token::NAME,
            asset_version: token::VERSION,
        };

        let networks = Networks::new(vec![network]);
        let seams = Seams {
            clock: clock.clone(),
            presence: Arc::new(LenientPresence),
            ..Seams::live(&networks, options.private_access)?
        };
        let settings = Settings::new(url, networks);
        let gateway =
            Gateway::open(settings, &Database::Sqlite(folder.file(DATABASE)), &master_key, seams).await?;
        let holder =
            match gateway.operator().holders().await?.into_iter().rfind(|holder| holder.name == HOLDER) {
                Some(newest) => gateway.operator().holder(&newest.id).await?,
                None => new_holder(&gateway, &chain).await?,
            };
        let (control_hash, sign_in_hash) = (control.hash(), sign_in.hash());
        Ok((
            Arc::new(Self {
                seller: Arc::new(Seller::new(chain.clone(), TokenSeller::open(&gateway).await?)),
                gateway,
                chain,
                clock,
                holder: holder.into(),
                control_hash,
                sign_in_hash,
                _folder: folder,
            }),
            welcome,
        ))
    }

    pub fn gateway(&self) -> &Gateway {
        &self.gateway
    }

    /// The demo seller under `/demo`, and the controls and sign-in link under `/sandbox`.
    pub fn router(self: &Arc<Self>) -> Router {
        seller::router(self.seller.clone()).nest("/sandbox", controls::router(self.clone()))
    }

    fn holder(&self) -> HolderHandle {
        self.holder.read().clone()
    }
}

async fn new_holder(gateway: &Gateway, chain: &Chain) -> anyhow::Result<HolderHandle> {
    let holder =
        gateway.operator().create_holder(&NewHolder { name: HOLDER, currency: Currency::Usd }).await?;
    let wallet = holder.wallets().await?.pop().context("a new holder has no wallet")?;
    token::faucet(chain, wallet.addresses.evm, OPENING_BALANCE)?;
    Ok(holder)
}
