//! Records that can be checked afterwards: the audit chains, and a receipt for each payment.

mod audit;
mod receipt;
mod verify;

pub use audit::{AuditRow, ChainReport, verify_audit};
pub(crate) use receipt::Approved;
pub use verify::verify_receipt;
