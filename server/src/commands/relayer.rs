//! `purser relayer`: the account that the operator funds with gas.

use anstream::println;
use purser_gateway::{Operator, relayer::RelayerBalance};

use crate::config::ConfigFile;

#[derive(clap::Args)]
pub struct Args {
    /// Print the account's private key instead, to take back what is left in it
    #[arg(long)]
    export_key: bool,
    #[command(flatten)]
    config: ConfigFile,
}

pub async fn run(Args { export_key, config }: Args) -> anyhow::Result<()> {
    config
        .operate(async |operator: &Operator| {
            if export_key {
                println!("{}", operator.expose_relayer_key().as_str());
                return Ok(());
            }
            println!("The relayer's address, on every EVM network, is {}", operator.relayer_address());
            for network in operator.settings().networks.evm() {
                match operator.relayer_balance(&network.id).await {
                    Ok(RelayerBalance { amount, payments_left: Some(left) }) => {
                        println!("{}: {amount}, enough for about {left} payments", network.name)
                    }
                    Ok(RelayerBalance { amount, .. }) => println!("{}: {amount}", network.name),
                    Err(error) => println!("{}: unknown, because {error}", network.name),
                }
            }
            Ok(())
        })
        .await
}
