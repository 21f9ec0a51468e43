//! The one way that money is reserved, signed for, settled or released.
//!
//! Commands queue per holder and are applied in batches: lock the holder, load what the commands need,
//! fold them in memory, write multi-row statements, commit, and only then answer.

mod acquaintances;
mod books;
pub(crate) mod budgets;
mod command;
mod decide;
mod effects;
pub(crate) mod holdings;
mod lock;
mod queue;
pub(crate) mod requests;
mod writes;

pub(crate) use books::preview;
pub(crate) use command::{Candidate, Change, Command, Opening, Outcome, Permit, Quote, Sight, Signable};
pub(crate) use decide::{ALREADY_ANSWERED, CHANGED_SINCE};
pub(crate) use lock::Locked;
pub(crate) use queue::Queues;
