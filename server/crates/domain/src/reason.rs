//! Why a request was refused, is waiting or went wrong.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stable, for programs. `docs/codes.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    // The agent's policy, which the holder can change.
    SpendingOff,
    PolicyExpired,
    ProtocolNotAllowed,
    WalletNotAllowed,
    NetworkNotAllowed,
    PayeeNotAllowed,
    PerPaymentLimit,
    PerDayLimit,
    PerMonthLimit,
    PerMinuteLimit,
    SlippageLimit,

    // What the holder has set over all their agents.
    AccountFrozen,
    HolderPerPayment,
    HolderPerDay,
    HolderPerMonth,
    // The pass that an agent key pays from.
    PassInactive,
    PassPerPayment,
    PassPerDay,
    // The operator's ceilings.
    CeilingPerPayment,
    CeilingPerDay,
    CeilingAsset,
    CeilingPayee,
    // Other grounds for refusal.
    AgentRevoked,
    AboveMaxAmount,
    InsufficientFunds,
    InsufficientGas,
    WouldFail,
    TooManyWaiting,
    PriceUnavailable,
    NetworkUnavailable,
    ClockSkew,
    RelayerUnavailable,
    GasBudgetExceeded,
    NoRoute,
    PoorRate,
    // Offers that cannot be paid.
    UnsupportedScheme,
    UnsupportedNetwork,
    UnsupportedAsset,
    DomainMismatch,
    InvalidOffer,
    RegistryMismatch,
    // Why the holder is asked.
    AlwaysAsk,
    AboveAskThreshold,
    NewPayee,
    PayeeChanged,
    TermsChanged,
    Withdrawal,
    Refund,
    // How a request ended, or why it is stuck.
    Declined,
    ApprovalExpired,
    SellerUnreachable,
    SellerError,
    ResourceFree,
    NeverCollected,
    Reorganised,
    Cancelled,
    FeesRose,
    InputsBusy,
    Recalled,
    Reverted,
    NonceTaken,
    InTransit,
    StoppedPartway,
}

/// Collects a reason for each rule that holds. A message is only written when it is needed.
macro_rules! reasons {
    ($($holds:expr => $code:ident($($message:tt)+);)+) => {{
        let mut reasons = Vec::new();
        $(if $holds { reasons.push(Code::$code.because(format!($($message)+))); })+
        reasons
    }};
}

pub(crate) use reasons;

impl Code {
    /// Whether editing the agent's policy would lift this refusal.
    pub fn is_in_policy(self) -> bool {
        use Code::*;
        matches!(
            self,
            SpendingOff
                | PolicyExpired
                | ProtocolNotAllowed
                | WalletNotAllowed
                | NetworkNotAllowed
                | PayeeNotAllowed
                | PerPaymentLimit
                | PerDayLimit
                | PerMonthLimit
                | PerMinuteLimit
        )
    }

    /// Whether the holder could lift this refusal in their settings.
    pub fn is_in_controls(self) -> bool {
        matches!(
            self,
            Self::AccountFrozen | Self::HolderPerPayment | Self::HolderPerDay | Self::HolderPerMonth
        )
    }

    pub fn is_in_pass(self) -> bool {
        matches!(self, Self::PassInactive | Self::PassPerPayment | Self::PassPerDay)
    }

    /// Whether this is one of the agent's own amount limits, which the holder may be asked to pass.
    pub fn is_agent_limit(self) -> bool {
        matches!(self, Self::PerPaymentLimit | Self::PerDayLimit | Self::PerMonthLimit)
    }

    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason { code: self, message: message.into() }
    }
}

/// The message is read by both the agent and the holder, and says what would fix the matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    #[schemars(with = "String")]
    pub code: Code,
    pub message: String,
}
