//! Finds the master key, or makes one at the very first start.

use std::{
    env, fs,
    io::Write,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use figment::value::magic::RelativePathBuf;
use purser_gateway::{seams::SystemEntropy, secrets::MasterKey};

use super::Config;
use crate::files::sync_folder_of;

const VARIABLE: &str = "PURSER_MASTER_KEY";

pub enum KeySource {
    Variable,
    File(PathBuf),
    NewFile(PathBuf),
}

impl KeySource {
    /// For when the database turns out to belong to another key. A key made just now is not left in the real one's place.
    pub fn reject(self) -> anyhow::Error {
        match self {
            Self::Variable => anyhow!("{VARIABLE} is not the master key that this database was made with"),
            Self::File(path) => {
                anyhow!("{} is not the master key that this database was made with", path.display())
            }
            Self::NewFile(path) => {
                drop(fs::remove_file(&path));
                anyhow!(
                    "this database needs the master key that it was made with; put it back at {}",
                    path.display()
                )
            }
        }
    }
}

impl Config {
    fn master_key_path(&self) -> PathBuf {
        self.master_key_file
            .as_ref()
            .map_or_else(|| self.data_dir().join("master.key"), RelativePathBuf::relative)
    }

    /// What is wrong with the key, if there is one yet.
    pub(super) fn check_master_key(&self) -> anyhow::Result<()> {
        let (path, is_given) = (self.master_key_path(), env::var_os(VARIABLE).is_some());
        if !is_given {
            let Ok(file) = fs::metadata(&path) else { return Ok(()) };
            ensure!(
                file.mode() & 0o004 == 0,
                "master_key_file: anyone on this machine can read it; run: chmod 600 {}",
                path.display()
            );
        }
        self.master_key().map(drop)
    }

    pub fn master_key(&self) -> anyhow::Result<(MasterKey, KeySource)> {
        if let Some(text) = env::var_os(VARIABLE) {
            return Ok((
                text.to_string_lossy().parse().map_err(|why| anyhow!("{VARIABLE}: {why}"))?,
                KeySource::Variable,
            ));
        }
        let path = self.master_key_path();
        let named = || format!("master_key_file: {}", path.display());
        if path.try_exists().with_context(named)? {
            let key = fs::read_to_string(&path)
                .with_context(named)?
                .parse()
                .map_err(anyhow::Error::msg)
                .with_context(named)?;
            return Ok((key, KeySource::File(path)));
        }
        let key = MasterKey::generate(&SystemEntropy);
        write_durably(&path, &key).with_context(named)?;
        Ok((key, KeySource::NewFile(path)))
    }
}

/// The key must be on disk before anything is sealed with it.
pub fn write_durably(path: &Path, key: &MasterKey) -> std::io::Result<()> {
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    writeln!(file, "{}", key.expose_hex().as_str())?;
    file.sync_all()?;
    sync_folder_of(path)
}
