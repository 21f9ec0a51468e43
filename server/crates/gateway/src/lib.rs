//! Purser's use cases, each with its SQL.
//!
//! A caller never sees the database or a key. It gets a handle scoped to whoever authenticated:
//! [`Visitor`], [`AgentHandle`], [`HolderHandle`], or, for whoever runs the process, [`Operator`] and [`Workers`].

pub mod agents;
mod caller;
mod db;
mod error;
mod gateway;
mod handles;
pub mod holders;
pub mod jobs;
mod ledger;
pub mod networks;
pub mod oauth;
pub mod outbound;
pub mod payments;
pub mod push;
pub mod records;
pub mod seams;
pub mod secrets;
mod settings;
pub mod transfers;
mod wakeups;

pub use caller::{Caller, network_of};
pub use db::Database;
pub use error::{Error, Result};
pub use gateway::Gateway;
pub use handles::{AgentHandle, HolderHandle, Operator, Visitor, Workers};
pub use settings::{ClientRules, PublicUrl, Settings};
