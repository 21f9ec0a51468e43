//! The sandbox's data folder, which is never a real one.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use purser_gateway::{seams::SystemEntropy, secrets::MasterKey};

/// Marks the folder, and holds its master key: play money needs no better hiding place.
const MARKER: &str = "sandbox.key";

pub const DATABASE: &str = "sandbox.db";

pub fn is_sandbox_folder(path: &Path) -> bool {
    path.join(MARKER).exists()
}

pub struct Folder {
    path: PathBuf,
    /// Locked while the sandbox runs.
    _marker: File,
}

impl Folder {
    pub fn open(path: &Path) -> anyhow::Result<(Self, MasterKey)> {
        let shown = path.display();
        fs::create_dir_all(path).with_context(|| format!("{shown} could not be made"))?;
        ensure!(
            is_sandbox_folder(path) || fs::read_dir(path)?.next().is_none(),
            "{shown} holds files that are not a sandbox's. Name an empty or new folder."
        );
        let mut marker = File::options().read(true).append(true).create(true).open(path.join(MARKER))?;
        marker.try_lock().map_err(|_| anyhow!("another sandbox is using {shown}"))?;
        let mut key = String::new();
        if marker.read_to_string(&mut key)? == 0 {
            key.push_str(&MasterKey::generate(&SystemEntropy).expose_hex());
            marker.write_all(key.as_bytes())?;
            marker.sync_all()?;
        }
        let key = key.parse().map_err(|why| anyhow!("{shown}/{MARKER} is damaged: {why}"))?;
        Ok((Self { path: path.to_owned(), _marker: marker }, key))
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}
