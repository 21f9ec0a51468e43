//! The one clock of the sandbox's gateway and chain, which a test can move forward.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Context;
use parking_lot::RwLock;
use purser_domain::time::Timestamp;
use purser_gateway::seams::{Clock, SystemClock};

pub struct MovableClock {
    seconds_ahead: RwLock<u64>,
    file: PathBuf,
}

impl MovableClock {
    pub fn open(file: PathBuf) -> anyhow::Result<Self> {
        let mut seconds_ahead = 0;
        if file.exists() {
            seconds_ahead = fs::read_to_string(&file)?
                .trim()
                .parse()
                .with_context(|| format!("{} is damaged", file.display()))?;
        }
        Ok(Self { seconds_ahead: seconds_ahead.into(), file })
    }

    pub fn advance(&self, seconds: u32) -> std::io::Result<()> {
        let mut ahead = self.seconds_ahead.write();
        let (moved, draft) = (ahead.saturating_add(seconds.into()), self.file.with_extension("new"));
        fs::write(&draft, moved.to_string())?;
        fs::rename(draft, &self.file)?;
        *ahead = moved;
        Ok(())
    }
}

impl Clock for MovableClock {
    fn outside_now(&self) -> Timestamp {
        SystemClock.now()
    }

    fn now(&self) -> Timestamp {
        SystemClock.now() + Duration::from_secs(*self.seconds_ahead.read())
    }
}
