//! `purser init`: a commented configuration, and a master key.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt};

use anstream::println;
use anyhow::{Context, ensure};
use purser_gateway::PublicUrl;

use crate::config::{ConfigFile, KeySource};

const EXAMPLE: &str = include_str!("../../../dist/purser.toml");
const EXAMPLE_URL: &str = "# public_url = \"https://purser.example.com\"";

#[derive(clap::Args)]
pub struct Args {
    /// The https address that people and clients will use
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    #[command(flatten)]
    config: ConfigFile,
}

/// Purser speaks no TLS and listens on loopback, so behind an https address there is a proxy on this machine.
fn example_for(url: &PublicUrl) -> String {
    let text = EXAMPLE.replace(EXAMPLE_URL, &format!("public_url = \"{url}\""));
    if url.is_https() { text.replace("# trusted_proxies", "trusted_proxies") } else { text }
}

pub async fn run(Args { public_url, config: file }: Args) -> anyhow::Result<()> {
    let path = file.path();
    let text = public_url.as_ref().map_or(EXAMPLE.into(), example_for);
    ensure!(!path.exists(), "{} is already there, and was left as it is", path.display());
    let made = File::options().write(true).create_new(true).mode(0o600).open(path);
    made.and_then(|mut made| made.write_all(text.as_bytes()))
        .with_context(|| format!("{} could not be written", path.display()))?;
    println!("Wrote {}.", path.display());

    // Opening the database shows that no wallets are already there under another key.
    let config = file.load()?;
    let (gateway, source) = config.open_gateway(config.listen).await?;
    gateway.close().await;
    if let KeySource::NewFile(key) = source {
        println!(
            "Made the master key, {}. Back it up: the wallets cannot be opened without it.",
            key.display()
        );
    }
    println!("Look through the file, start `purser serve`, and check it with `purser doctor`.");
    Ok(())
}
