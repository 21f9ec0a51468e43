//! `purser backup` and `purser restore`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anstream::println;
use anyhow::{Context, ensure};
use purser_gateway::{
    Database,
    seams::{Clock, SystemClock},
};

use super::progress::Progress;
use crate::config::{ConfigFile, KeySource};

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

#[derive(clap::Args)]
pub struct Args {
    /// The backup's file
    file: PathBuf,
    #[command(flatten)]
    config: ConfigFile,
}

/// The file appears only once it is whole.
async fn write(database: &Database, file: &Path) -> anyhow::Result<()> {
    let named = || format!("{} could not be written", file.display());
    ensure!(!file.exists(), "{} is already there; name a new file", file.display());
    let folder = std::path::absolute(file)?.with_file_name("");
    let scratch = tempfile::tempdir_in(&folder).with_context(named)?;
    let (unfinished, mut progress) = (tempfile::NamedTempFile::new_in(&scratch)?, Progress::default());
    purser_gateway::back_up(database, unfinished.path(), SystemClock.now(), |rows| progress.add(rows))
        .await
        .with_context(named)?;
    unfinished.persist_noclobber(file).with_context(named)?.sync_all()?;
    Ok(fs::File::open(folder)?.sync_all()?)
}

pub async fn back_up_if_outdated(database: &Database, folder: &Path) -> anyhow::Result<()> {
    if purser_gateway::is_outdated(database)
        .await
        .with_context(|| format!("{database} could not be opened"))?
    {
        let file = folder.join(format!("before-upgrade-{}.backup", SystemClock.now().millis()));
        eprintln!("Backing up to {} before upgrading the database.", file.display());
        write(database, &file).await?;
    }
    Ok(())
}

pub async fn back_up(Args { file, config }: Args) -> anyhow::Result<()> {
    write(&config.load()?.existing_database()?, &file).await?;
    println!("Wrote {}. It opens only with the master key, so keep the two apart.", file.display());
    Ok(())
}

pub async fn restore(Args { file, config }: Args) -> anyhow::Result<()> {
    let (config, mut header) = (config.load()?, [0; 16]);
    let mut opened =
        fs::File::open(&file).with_context(|| format!("{} could not be read", file.display()))?;
    ensure!(
        std::io::Read::read_exact(&mut opened, &mut header).is_ok() && header == *SQLITE_HEADER,
        "{} is not a backup",
        file.display()
    );
    config.make_data_dir()?;
    let scratch = tempfile::tempdir_in(config.data_dir())?;
    let copy = scratch.path().join("restoring.db");
    std::io::copy(&mut fs::File::open(&file)?, &mut fs::File::create(&copy)?)?;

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
