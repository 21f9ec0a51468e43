//! Opens the database and the gateway that a configuration names.

use std::{fs::DirBuilder, net::SocketAddr, os::unix::fs::DirBuilderExt};

use anyhow::{Context, ensure};
use purser_gateway::{Database, Error, Gateway, Operator, seams::Seams};

use super::{Config, ConfigFile, KeySource};
use crate::files::back_up_if_outdated;

impl ConfigFile {
    /// Runs an operator's command on the database of a server that may be running.
    pub async fn operate(
        &self,
        command: impl AsyncFnOnce(&Operator) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let config = self.load()?;
        config.existing_database()?;
        let (gateway, _) = config.open_gateway(config.listen).await?;
        let outcome = command(&gateway.operator()).await;
        gateway.close().await;
        outcome
    }
}

impl Config {
    pub async fn open_gateway(&self, bound: SocketAddr) -> anyhow::Result<(Gateway, KeySource)> {
        self.make_data_dir()?;
        back_up_if_outdated(&self.database()?, &self.data_dir()).await?;
        self.open(&self.database()?, bound).await
    }

    pub fn make_data_dir(&self) -> anyhow::Result<()> {
        let folder = self.data_dir();
        ensure!(
            !purser_sandbox::is_sandbox_folder(&folder),
            "data_dir: {} is a sandbox's folder",
            folder.display()
        );
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("data_dir: {} could not be made", folder.display()))
    }

    pub async fn open(&self, database: &Database, bound: SocketAddr) -> anyhow::Result<(Gateway, KeySource)> {
        let settings = self.settings(bound)?;
        let seams = Seams::live(&settings.networks, self.private_access()?)?;
        let (master_key, source) = self.master_key()?;
        let gateway = match Gateway::open(settings, database, &master_key, seams).await {
            Err(Error::Denied(_)) => return Err(source.reject()),
            opened => opened.with_context(|| format!("{database} could not be opened"))?,
        };

        Ok((gateway, source))
    }

    pub fn existing_database(&self) -> anyhow::Result<Database> {
        existing(self.database()?)
    }
}

pub fn existing(database: Database) -> anyhow::Result<Database> {
    if let Database::Sqlite(path) = &database {
        ensure!(
            path.is_file(),
            "there is no database at {}; name the server's file with --config",
            path.display()
        );
    }
    Ok(database)
}
