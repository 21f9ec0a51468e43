//! A file for each subcommand.

pub mod demo_agent;
pub mod sandbox;
pub mod serve;
