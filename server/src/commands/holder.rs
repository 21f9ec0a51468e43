//! `purser holder …`: the operator looks after holders. A running server need not be stopped.

use std::io::IsTerminal;

use anstream::println;
use anyhow::{Context, bail, ensure};
use purser_domain::{money::Currency, policy::Controls};
use purser_gateway::{
    Operator,
    holders::{Listing, NewHolder, Proof},
};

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
    /// Make an account from a 24-word phrase, read from standard input, and print its link.
    Import {
        name: String,
        /// The account currency
        #[arg(long, default_value = "USD", value_parser = ["USD", "EUR"], ignore_case = true)]
        currency: String,
    },
    /// Print an account's phrase.
    Phrase {
        /// Its id, name or email address
        holder: String,
    },
    /// Stop all signing for one account, or for all. Its holder unfreezes it with a passkey.
    Freeze {
        /// Its id, name or email address
        #[arg(required_unless_present = "all")]
        holder: Option<String>,
        #[arg(long, conflicts_with = "holder")]
        all: bool,
    },
    /// Delete an account, its phrase and its records.
    Remove {
        /// Its id, name or email address
        holder: String,
        /// Without this, only say what would be deleted
        #[arg(long)]
        yes: bool,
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
                    let stopped = operator.settings().why_stopped(&id, email.as_deref());
                    let standing = stopped.map(|why| format!(" ({why}, so stopped)")).unwrap_or_default();
                    println!("{id}\t{created_at}\t{name}\t{}{standing}", email.unwrap_or_default());
                }
            }
            Self::Invite => {
                println!("This link makes one account, within 7 days:\n{}", operator.invite().await?)
            }
            Self::Import { name, currency } => {
                if std::io::stdin().is_terminal() {
                    eprintln!("Paste the 24 words, then press Enter and Ctrl-D.");
                }
                let currency =
                    if currency.eq_ignore_ascii_case("EUR") { Currency::Eur } else { Currency::Usd };
                let id = operator
                    .import_holder(
                        &NewHolder { name: &name, currency },
                        &std::io::read_to_string(std::io::stdin())?,
                    )
                    .await?;
                println!(
                    "Made {id}. This link gives it its first passkey, within a day:\n{}",
                    operator.recovery_link(&id).await?
                );
            }
            Self::Phrase { holder } => {
                println!("{}", operator.export_phrase(&find(operator, &holder).await?.id).await?.expose())
            }
            Self::Freeze { holder, .. } => {
                let holders = match holder {
                    Some(holder) => vec![find(operator, &holder).await?],
                    None => operator.holders().await?,
                };
                for Listing { id, name, .. } in holders {
                    operator
                        .holder(&id)
                        .await?
                        .change_controls(|controls| Controls { frozen: true, ..controls }, Proof::Session)
                        .await?;
                    println!("Froze {name}.");
                }
            }
            Self::Remove { holder, yes } => {
                let Listing { id, name, .. } = find(operator, &holder).await?;
                ensure!(
                    yes,
                    "this would delete {name} ({id}), with its phrase and records, for good; add --yes to do it"
                );
                operator.remove_holder(&id).await.with_context(|| format!("{name} was not removed"))?;
                println!("Removed {name}.");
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
