//! `purser merchant …`: the operator decides which merchants may take real money.

use anstream::println;
use purser_domain::ids::MerchantId;
use purser_gateway::{Operator, merchants::Merchant};

use crate::config::ConfigFile;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the merchants.
    List,
    /// Let a merchant take payments on a main network, and show payers that you vouch for its name.
    Verify { id: u32 },
    /// Take that back. Payments already confirmed go ahead.
    Unverify { id: u32 },
}

pub async fn run(Args { action, config }: Args) -> anyhow::Result<()> {
    config
        .operate(async |operator: &Operator| {
            let (id, is_verified) = match action {
                Action::Verify { id } => (id, true),
                Action::Unverify { id } => (id, false),
                Action::List => {
                    for Merchant { id, owner, name, network, payout, is_verified, .. } in
                        operator.merchants().await?
                    {
                        let (network, standing) = (
                            operator.settings().networks.name_of(&network),
                            if is_verified { "verified" } else { "unverified" },
                        );
                        println!("{id}\t{standing}\t{name}\t{network}\t{payout}\t{owner}");
                    }
                    return Ok(());
                }
            };
            let merchant = operator.verify_merchant(MerchantId(id), is_verified).await?;
            println!("{} is {}verified.", merchant.name, if is_verified { "" } else { "no longer " });
            Ok(())
        })
        .await
}
