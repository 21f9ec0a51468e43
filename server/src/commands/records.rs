//! `purser audit …` and `purser receipt verify`.

use std::{
    fs,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anstream::println;
use anyhow::{Context, anyhow, ensure};
use purser_gateway::{Database, records};

use crate::{
    config::{self, ConfigFile},
    files::back_up_if_outdated,
    progress::Progress,
};

#[derive(clap::Subcommand)]
pub enum Audit {
    /// Recompute every holder's hash chain, and fail if a row was changed or removed.
    Verify(Source),
    /// Print every row as a line of JSON.
    Export(Source),
}

#[derive(clap::Args)]
pub struct Source {
    #[command(flatten)]
    config: ConfigFile,
    /// Read this data folder instead: a sandbox's, or a server's on SQLite
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let is_export = matches!(self, Self::Export(_));
        let (Self::Verify(Source { config, data }) | Self::Export(Source { config, data })) = self;
        let (database, folder) = match data {
            Some(folder) if purser_sandbox::is_sandbox_folder(&folder) => {
                (Database::Sqlite(folder.join(purser_sandbox::DATABASE)), folder)
            }
            Some(folder) => (Database::Sqlite(folder.join(config::DATABASE)), folder),
            None => config.load().and_then(|config| Ok((config.database()?, config.data_dir())))?,
        };
        let database = config::existing(database)?;
        back_up_if_outdated(&database, &folder).await?;
        let (mut progress, mut output, mut written) =
            (Progress::default(), BufWriter::new(std::io::stdout()), Ok(()));
        let reports = records::verify_audit(&database, |holder, (sequence, at, event, hash)| {
            progress.add(1);
            if is_export && written.is_ok() {
                written = writeln!(output, r#"{{"holder":"{holder}","sequence":{sequence},"at":"{at}","event":{event},"hash":"{hash}"}}"#);
            }
        }).await?;
        written.and_then(|()| output.flush())?;
        let is_sound = reports.iter().all(|report| report.fault.is_none());
        if is_export {
            ensure!(is_sound, "the audit trail is broken, so this is only part of it");
            return Ok(());
        }
        for records::ChainReport { holder, head, fault } in &reports {
            match fault {
                None => println!("{holder}: sound, {} rows, ending in {}", head.sequence, head.hash),
                Some(fault) => println!("{holder}: BROKEN: {fault}"),
            }
        }
        ensure!(is_sound, "the audit trail is broken");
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
