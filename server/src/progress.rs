//! A count of rows on the terminal, for a command that may take a while.

use std::io::IsTerminal;

const SHOWN_EVERY: usize = 10_000;

#[derive(Default)]
pub struct Progress(usize);

impl Progress {
    pub fn add(&mut self, rows: usize) {
        self.0 += rows;
        if self.0 % SHOWN_EVERY < rows && std::io::stderr().is_terminal() {
            eprint!("{} rows\r", self.0);
        }
    }
}
