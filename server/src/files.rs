//! Files that must be whole and on disk: backups, and the folders that name them.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use purser_gateway::{
    Database,
    seams::{Clock, SystemClock},
};

use crate::progress::Progress;

/// A new name is durable only once its folder is.
pub fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    fs::File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()
}

/// The file appears only once it is whole.
pub async fn write_backup(database: &Database, file: &Path) -> anyhow::Result<()> {
    let named = || format!("{} could not be written", file.display());
    ensure!(!file.exists(), "{} is already there; name a new file", file.display());
    let folder = std::path::absolute(file)?.with_file_name("");
    let scratch = tempfile::tempdir_in(&folder).with_context(named)?;
    let (unfinished, mut progress) = (tempfile::NamedTempFile::new_in(&scratch)?, Progress::default());
    purser_gateway::back_up(database, unfinished.path(), SystemClock.now(), |rows| progress.add(rows))
        .await
        .with_context(named)?;
    unfinished.persist_noclobber(file).with_context(named)?.sync_all()?;
    Ok(sync_folder_of(file)?)
}

pub async fn back_up_if_outdated(database: &Database, folder: &Path) -> anyhow::Result<()> {
    if purser_gateway::is_outdated(database)
        .await
        .with_context(|| format!("{database} could not be opened"))?
    {
        let file = folder.join(format!("before-upgrade-{}.backup", SystemClock.now().millis()));
        eprintln!("Backing up to {} before upgrading the database.", file.display());
        write_backup(database, &file).await?;
    }
    Ok(())
}
