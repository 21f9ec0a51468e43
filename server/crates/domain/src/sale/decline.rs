//! Why a payment to a merchant did not go through, in as much detail as the merchant may know.

use serde::{Deserialize, Serialize};

use crate::reason::{Code, Reason};

/// Where several apply, the first is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decline {
    CredentialInvalid,
    AccountFrozen,
    PassInactive,
    LimitExceeded,
    InsufficientFunds,
    TerminalLimitExceeded,
    SettlementFailed,
}

impl Decline {
    pub fn for_reasons(reasons: &[Reason]) -> Self {
        let decline = |reason: &Reason| match reason.code {
            Code::AgentRevoked | Code::SpendingOff | Code::PolicyExpired => Self::CredentialInvalid,
            Code::AccountFrozen => Self::AccountFrozen,
            Code::PassInactive => Self::PassInactive,
            Code::InsufficientFunds => Self::InsufficientFunds,
            Code::TooManyWaiting
            | Code::CeilingPerPayment
            | Code::CeilingPerDay
            | Code::CeilingAsset
            | Code::CeilingPayee => Self::LimitExceeded,
            code if code.is_in_policy() || code.is_in_controls() || code.is_in_pass() => Self::LimitExceeded,
            _ => Self::SettlementFailed,
        };
        reasons.iter().map(decline).min().unwrap_or(Self::SettlementFailed)
    }

    pub fn code(self) -> &'static str {
        match self {
            Self::CredentialInvalid => "credential_invalid",
            Self::AccountFrozen => "account_frozen",
            Self::PassInactive => "pass_inactive",
            Self::LimitExceeded => "limit_exceeded",
            Self::InsufficientFunds => "insufficient_funds",
            Self::TerminalLimitExceeded => "terminal_limit_exceeded",
            Self::SettlementFailed => "settlement_failed",
        }
    }

    /// It names no limit or balance: those are the payer's business.
    pub fn message(self) -> &'static str {
        match self {
            Self::CredentialInvalid => {
                "The token is unknown here, expired, used, switched off, or for another merchant or a smaller amount."
            }
            Self::AccountFrozen => "The payer's account is frozen.",
            Self::PassInactive => "The payer's pass is frozen, revoked or expired.",
            Self::LimitExceeded => "The payment is outside the payer's limits.",
            Self::InsufficientFunds => "The payer's wallet does not hold enough.",
            Self::TerminalLimitExceeded => "The payment would take the terminal past its daily cap.",
            Self::SettlementFailed => "The chain does not show the payment, and it can no longer be made.",
        }
    }
}
