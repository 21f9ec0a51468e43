//! `purser serve`: the real thing.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf};

use anyhow::{Context, ensure};
use purser_gateway::{Error, Gateway, seams::Seams};

use crate::{
    config::{Config, KeySource},
    http, node,
};

#[derive(clap::Args)]
pub struct Args {
    /// The TOML file to read [default: purser.toml, if there is one]
    #[arg(long, value_name = "FILE", env = crate::config::FILE_VARIABLE)]
    config: Option<PathBuf>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let config = Config::load(args.config.as_deref())?;
    let listener = node::listen(config.listen).await?;
    let settings = config.settings(listener.local_addr()?)?;
    let (database, folder) = (config.database()?, config.data_dir());
    let seams = Seams::live(&settings.networks, config.private_access()?)?;

    ensure!(
        !purser_sandbox::is_sandbox_folder(&folder),
        "data_dir: {} is a sandbox's folder",
        folder.display()
    );
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("data_dir: {} could not be made", folder.display()))?;
    let (master_key, source) = config.master_key()?;
    let gateway = match Gateway::open(settings, &database, &master_key, seams).await {
        Err(Error::Denied(_)) => return Err(source.reject()),
        opened => opened.with_context(|| format!("{database} could not be opened"))?,
    };

    let operator = gateway.operator();
    let (first_run_link, url) = (operator.first_run_link().await?, &operator.settings().public_url);
    let address = listener.local_addr()?;
    node::run(&gateway, listener, http::router(gateway.visitor(), false), || {
        tracing::info!(%address, %database, "listening");
        println!("Purser is running at {url}\nMCP clients connect to {}", url.mcp());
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
