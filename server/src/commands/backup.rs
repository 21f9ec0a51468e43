//! `purser backup` and `purser restore`.

use std::{fs, io::Read, path::PathBuf};

use anstream::println;
use anyhow::{Context, ensure};
use purser_gateway::Database;

use crate::{
    config::{ConfigFile, KeySource},
    files::write_backup,
    progress::Progress,
};

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

#[derive(clap::Args)]
pub struct Args {
    /// The backup's file
    file: PathBuf,
    #[command(flatten)]
    config: ConfigFile,
}

pub async fn back_up(Args { file, config }: Args) -> anyhow::Result<()> {
    write_backup(&config.load()?.existing_database()?, &file).await?;
    println!("Wrote {}. It opens only with the master key, so keep the two apart.", file.display());
    Ok(())
}

pub async fn restore(Args { file, config }: Args) -> anyhow::Result<()> {
    let (config, mut header) = (config.load()?, [0; 16]);
    let mut opened =
        fs::File::open(&file).with_context(|| format!("{} could not be read", file.display()))?;
    ensure!(
        opened.read_exact(&mut header).is_ok() && header == *SQLITE_HEADER,
        "{} is not a backup",
        file.display()
    );
    config.make_data_dir()?;
    let scratch = tempfile::tempdir_in(config.data_dir())?;
    let copy = scratch.path().join("restoring.db");
    std::io::copy(&mut header.chain(opened), &mut fs::File::create(&copy)?)?;

    let (gateway, source) = config.open(&Database::Sqlite(copy), config.listen).await?;
    let mut progress = Progress::default();
    let restored = gateway.operator().restore_into(&config.database()?, |rows| progress.add(rows)).await;
    gateway.close().await;
    if restored.is_err() && matches!(source, KeySource::NewFile(_)) {
        drop(source.reject());
    }
    let restored = restored?;
    println!(
        "Restored to {}. Make sure that the old server is off, and start this one.\n\
         Every account is frozen until the chains are final past {}, and every credential is ended.\n\
         Run `purser holder recover` for each holder in `purser holder list`.",
        restored.backed_up_at, restored.quiet_at
    );
    Ok(())
}
