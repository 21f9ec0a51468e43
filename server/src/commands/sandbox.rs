//! `purser sandbox`: the gateway with play money.

use std::{net::SocketAddr, path::PathBuf};

use anstream::println;
use anyhow::ensure;
use purser_gateway::{PublicUrl, outbound::PrivateAccess};
use purser_sandbox::{Options, Sandbox, Welcome};
use url::{Origin, Url};

use crate::{config, http, node};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the chain and the ledger here across restarts [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A loopback address. Port 0 picks a free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8402", value_parser = config::parse_listen)]
    listen: SocketAddr,
    /// The https address of a tunnel to this sandbox, for a phone or a hosted client
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// A private origin that agents may buy from. Behind a tunnel, loopback sellers must be named too
    #[arg(long, value_name = "ORIGIN", value_parser = config::parse_origin)]
    allow_origin: Vec<Origin>,
    /// Print one line of JSON for a program to read
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    ensure!(
        args.listen.ip().is_loopback(),
        "the sandbox listens only on loopback; to reach it from elsewhere, use a tunnel and --public-url"
    );
    let listener = node::listen(args.listen).await?;
    let address = listener.local_addr()?;
    let (local_url, local_origin) = (config::localhost(address)?, format!("http://{address}"));

    let mut origins = args.allow_origin;
    origins.extend([Url::parse(&local_origin)?.origin(), local_url.url().origin()]);
    let private_access = PrivateAccess { origins, any_loopback: args.public_url.is_none() };
    let temporary;
    let folder = match &args.data {
        Some(folder) => folder.as_path(),
        None => {
            temporary = tempfile::Builder::new().prefix("purser-sandbox-").tempdir()?;
            temporary.path()
        }
    };
    let options =
        Options { folder, public_url: args.public_url.unwrap_or(local_url), local_origin, private_access };
    let (sandbox, welcome) = Sandbox::open(options).await?;

    let greeting = if args.json { serde_json::to_string(&welcome)? } else { greeting(&welcome) };
    let router = http::router(sandbox.gateway().visitor(), true, Vec::new()).merge(sandbox.router());
    node::run(sandbox.gateway(), listener, router, || println!("{greeting}")).await
}

fn greeting(Welcome { url, mcp_url, sign_in_url, control_token, seller_url, .. }: &Welcome) -> String {
    let program = std::env::args().next().unwrap_or_else(|| "purser".into());
    format!(
        "Purser's sandbox is running, with play money and a chain of its own.

1. Sign in:
   {sign_in_url}

2. Connect an MCP client to {mcp_url}, such as Claude Code:
   claude mcp add --transport http purser {mcp_url}
   Then ask it to buy {seller_url}

   No client? Run the demo agent in another terminal:
   {program} demo-agent --url {url}

Token for the test controls: {control_token}"
    )
}
