//! A file for each subcommand.

pub mod demo_agent;
pub mod holder;
pub mod merchant;
pub mod records;
pub mod relayer;
pub mod sandbox;
pub mod serve;
