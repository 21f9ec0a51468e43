//! A file for each subcommand.

pub mod backup;
pub mod demo_agent;
pub mod doctor;
pub mod holder;
pub mod init;
pub mod key;
pub mod merchant;

pub mod records;
pub mod relayer;
pub mod sandbox;
pub mod serve;
