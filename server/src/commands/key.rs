//! `purser rotate-key`: a new master key, with the old ones kept for older backups.

use std::fs;

use anstream::println;
use anyhow::{Context, bail};
use purser_gateway::seams::SystemEntropy;

use crate::{
    config::{ConfigFile, KeySource, write_durably},
    files::sync_folder_of,
};

pub async fn rotate(file: ConfigFile) -> anyhow::Result<()> {
    // First, so that a key which is not this database's is never built on.
    file.operate(async |_| Ok(())).await?;
    let (old, KeySource::File(path)) = file.load()?.master_key()? else {
        bail!(
            "the key is in PURSER_MASTER_KEY: put a new one before it there, with a comma between, and restart"
        );
    };
    let next = path.with_extension("next");
    drop(fs::remove_file(&next));
    let replaced = write_durably(&next, &old.rotated(&SystemEntropy)).and_then(|()| fs::rename(&next, &path));

    replaced
        .and_then(|()| sync_folder_of(&path))
        .with_context(|| format!("{} could not be replaced", path.display()))?;
    // Opening seals the database under the first key in the file.
    file.operate(async |_| Ok(())).await?;
    println!(
        "{} now starts with a new key; the older ones in it open older backups. Back it up, and give it to every node.",
        path.display()
    );
    Ok(())
}
