//! A file for each subcommand.

pub mod demo_agent;
pub mod holder;
pub mod records;
pub mod sandbox;
pub mod serve;
