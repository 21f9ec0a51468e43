//! Purser's use cases, each with its SQL.
//!
//! A caller never sees the database or a key. It gets a handle scoped to whoever authenticated:
//! [`Visitor`], [`AgentHandle`], [`HolderHandle`], [`MerchantHandle`], [`passes::KeyHandle`],
//! or, for whoever runs the process, [`Operator`] and [`Workers`].

pub mod agents;
mod batches;
mod caller;
mod db;
mod error;
mod escrows;
mod gateway;
mod handles;
pub mod health;
pub mod holders;
pub mod jobs;
mod ledger;
pub mod merchants;
pub mod networks;
pub mod oauth;
pub mod outbound;
pub mod passes;
pub mod payments;
mod public_url;
pub mod push;
pub mod records;
pub mod registry;
pub mod relayer;
mod restoring;
pub mod routes;
pub mod sales;
pub mod seams;
pub mod secrets;
mod settings;
mod tallies;
pub mod transfers;
mod wakeups;

pub use caller::{Caller, network_of};
pub use db::{Database, back_up, is_outdated};
pub use error::{Error, Result};
pub use gateway::Gateway;
pub use handles::{AgentHandle, HolderHandle, Operator, Visitor, Workers};
pub use merchants::MerchantHandle;
pub use public_url::PublicUrl;
pub use settings::{ClientRules, Settings};
