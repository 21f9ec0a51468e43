//! The one way that money is reserved, signed for, settled or released.
//!
//! Commands queue per holder and are applied in batches: lock the holder, load what the commands need,
//! fold them in memory, write multi-row statements, commit, and only then answer.

mod acquaintances;
pub(crate) mod bars;
mod books;
pub(crate) mod budgets;
mod command;
mod effects;
mod fold;
pub(crate) mod holdings;
mod intake;
pub(crate) mod leases;
mod loading;
mod lock;
mod memory;
mod nonces;
mod outlays;
mod permit;
mod preview;
mod queue;
pub(crate) mod requests;
mod tidings;
mod watches;
mod writes;

pub(crate) use acquaintances::subject_of;
pub(crate) use command::{
    Approving, Candidate, Change, Command, Observation, Opening, Outcome, Outlook, Quote, ReadyMint,
    Reckoning, Sight, Signable,
};
pub(crate) use fold::{ALREADY_ANSWERED, CHANGED_SINCE};
pub(crate) use lock::Locked;
pub(crate) use memory::Memories;
pub(crate) use permit::Permit;
pub(crate) use preview::{objections, preview, preview_burst, refusals};
