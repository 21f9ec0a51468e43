//! The chain on disk: a line for each block, with its time and its transaction if it has one.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
};

use alloy::hex;

pub struct Journal(File);

impl Journal {
    pub fn open(
        path: &Path,
        mut replay: impl FnMut(u64, Option<&[u8]>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        // A line that a crash cut short was never acknowledged.
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        file.set_len(text.len() as u64)?;
        for line in text.lines() {
            let (timestamp, raw) = line.split_once(' ').unwrap_or((line, ""));
            let raw = hex::decode(raw)?;
            replay(timestamp.parse()?, Some(raw.as_slice()).filter(|raw| !raw.is_empty()))?;
        }
        Ok(Self(file))
    }

    pub fn append(&mut self, timestamp: u64, raw: Option<&[u8]>) -> std::io::Result<()> {
        self.0.write_all(format!("{timestamp} {}\n", hex::encode(raw.unwrap_or_default())).as_bytes())?;
        if raw.is_some() { self.0.sync_data() } else { Ok(()) }
    }
}
