//! `purser audit verify` and `purser receipt verify`.

use std::{
    fs,
    io::IsTerminal,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use purser_gateway::{Database, records};

use crate::config::{self, ConfigFile};

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Recompute every holder's hash chain, and fail if a row was changed or removed.
    Verify {
        #[command(flatten)]
        config: ConfigFile,
        /// Check this data folder instead: a sandbox's, or a server's on SQLite
        #[arg(long, value_name = "DIR")]
        data: Option<PathBuf>,
    },
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Verify { config, data } = self;
        let database = match data {
            Some(folder) if purser_sandbox::is_sandbox_folder(&folder) => {
                Database::Sqlite(folder.join(purser_sandbox::DATABASE))
            }
            Some(folder) => Database::Sqlite(folder.join(config::DATABASE)),
            None => config.load()?.database()?,
        };
        if let Database::Sqlite(path) = &database {
            ensure!(path.is_file(), "there is no database at {}", path.display());
        }
        let is_watched = std::io::stderr().is_terminal();
        let reports = records::verify_audit(&database, |rows| {
            if is_watched {
                eprint!("{rows} rows\r")
            }
        })
        .await?;
        for records::ChainReport { holder, head, fault } in &reports {
            match fault {
                None => println!("{holder}: sound, {} rows, ending in {}", head.sequence, head.hash),
                Some(fault) => println!("{holder}: BROKEN: {fault}"),
            }
        }
        ensure!(reports.iter().all(|report| report.fault.is_none()), "the audit trail is broken");
        println!("The audit trail is sound.");
        Ok(())
    }
}

#[derive(clap::Subcommand)]
pub enum Receipt {
    /// Check a receipt's signature and what allowed the payment, offline.
    Verify {
        file: PathBuf,
        /// Also check that this file is what was delivered
        #[arg(long, value_name = "FILE")]
        content: Option<PathBuf>,
    },
}

impl Receipt {
    pub fn run(self) -> anyhow::Result<()> {
        let Self::Verify { file, content } = self;
        let read =
            |path: &Path| fs::read(path).with_context(|| format!("{} could not be read", path.display()));
        let (json, content) = (read(&file)?, content.as_deref().map(read).transpose()?);
        // Editors on Windows add a byte order mark.
        let findings = records::verify_receipt(
            json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json),
            content.as_deref(),
        );
        println!(
            "The receipt is valid.\n{}",
            findings.map_err(|why| anyhow!("the receipt is not valid: {why}"))?.join("\n")
        );
        Ok(())
    }
}
