//! `purser serve`: the real thing.

use anstream::println;

use crate::{
    config::{ConfigFile, KeySource},
    http, metrics, node,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigFile,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    let listener = node::listen(config.listen).await?;
    let (proxies, database) = (config.trusted_proxies()?, config.database()?);
    let (gateway, source) = config.open_gateway(listener.local_addr()?).await?;
    let operator = gateway.operator();
    let (first_run_link, url) = (operator.first_run_link().await?, &operator.settings().public_url);
    let address = listener.local_addr()?;
    let mut router = http::router(gateway.visitor(), false, proxies);
    if let Some(address) = config.metrics_listen {
        let (measured, metrics) = metrics::measure(router, gateway.operator());
        router = measured;
        tokio::spawn(axum::serve(node::listen(address).await?, metrics).into_future());
    }
    node::run(&gateway, listener, router, || {
        tracing::info!(%address, %database, "listening");
        println!("Purser is running at {url}\nMCP clients connect to {}", url.mcp());
        println!("Passes and merchants need gas at the relayer's address, {}", operator.relayer_address());
        if let KeySource::NewFile(path) = &source {
            println!(
                "\nA master key was made at {}. Back it up: the wallets cannot be opened without it.",
                path.display()
            );
        }
        if let Some(link) = first_run_link {
            println!("\nOpen this link to make the first account. It works once:\n{link}");
        }
    })
    .await
}
