//! `purser holder …`: the operator lists, invites and recovers holders. A running server need not be stopped.

use anyhow::bail;
use purser_gateway::{Operator, holders::Listing};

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
    /// List the accounts.
    List,
    /// Print a link that makes one new account.
    Invite,
    /// Print a link that replaces all of an account's passkeys with a new one.
    Recover {
        /// Its id, name or email address
        holder: String,
    },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    args.config.operate(async |operator| args.action.run(operator).await).await
}

impl Action {
    async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        match self {
            Self::List => {
                for Listing { id, name, email, created_at } in operator.holders().await? {
                    let is_allowed = |email: &String| operator.settings().allowed_emails.contains(email);
                    let standing = if email.iter().all(is_allowed) {
                        ""
                    } else {
                        " (not in allowed_emails, so stopped)"
                    };
                    println!("{id}\t{created_at}\t{name}\t{}{standing}", email.unwrap_or_default());
                }
            }
            Self::Invite => {
                println!("This link makes one account, within 7 days:\n{}", operator.invite().await?)
            }
            Self::Recover { holder } => {
                let Listing { id, name, .. } = find(operator, &holder).await?;
                println!(
                    "Whoever opens this link within a day takes over the account of {name}, money and all. \
                     Be sure who is asking for it.\n{}",
                    operator.recovery_link(&id).await?
                );
            }
        }
        Ok(())
    }
}

/// A holder chooses their own name, so anything that two accounts answer to is refused.
async fn find(operator: &Operator, typed: &str) -> anyhow::Result<Listing> {
    let wanted = typed.trim().to_lowercase();
    let mut holders = operator.holders().await?;
    if let Some(index) = holders.iter().position(|holder| holder.id.as_str() == wanted) {
        return Ok(holders.swap_remove(index));
    }
    holders.retain(|holder| holder.name.to_lowercase() == wanted || holder.email.as_ref() == Some(&wanted));
    match (holders.pop(), holders.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => {
            bail!("several accounts answer to “{typed}”; give an id from `purser holder list`")
        }
        (None, _) => bail!("no account answers to “{typed}”; see `purser holder list`"),
    }
}
