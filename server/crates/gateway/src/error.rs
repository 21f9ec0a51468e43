//! Why a use case did not go ahead. A policy's refusal is not among them: that is a result.

use std::sync::Arc;

use crate::holders::Prompt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("There is no such {0}.")]
    NotFound(&'static str),
    /// Things are no longer as the caller saw them.
    #[error("{0}")]
    Conflict(&'static str),
    #[error(
        "This idempotencyKey was already used with other arguments. Use a new key for a different purchase."
    )]
    KeyReused,
    #[error("{0}")]
    WouldWiden(String),
    #[error("{0}")]
    Seller(String),
    #[error("{0}")]
    Denied(&'static str),
    /// Call again with the same arguments and the passkey's answer to this prompt.
    #[error("This needs your passkey.")]
    PasskeyNeeded(Box<Prompt>),
    #[error("{0}")]
    SlowDown(&'static str),
    #[error("{0}")]
    Unavailable(String),
    /// A refusal that the agent and seller APIs name.
    #[error("{}", .0.message)]
    Coded(Box<Coded>),
    #[error("Purser could not use its database: {}. Try again shortly.", storage_cause(.0))]
    Storage(#[source] Arc<sqlx::Error>),
    #[error("Purser met an internal error, which is in its log.")]
    Internal(#[source] Arc<dyn std::error::Error + Send + Sync>),
}

fn storage_cause(error: &sqlx::Error) -> &'static str {
    match (error, error.as_database_error().and_then(|error| error.code()).as_deref()) {
        // SQLite's codes for a full disk and a failed write, and PostgreSQL's.
        (_, Some("13" | "778" | "4874" | "53100")) => "its disk is full or cannot be written to",
        (_, Some("57P01" | "57P02" | "57P03")) => "it is restarting",
        (sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut, _) => "it cannot be reached, or is too busy",
        _ => "the cause is in the server's log",
    }
}

#[derive(Clone, Debug)]
pub struct Coded {
    status: http::StatusCode,
    code: &'static str,
    message: String,
    parameter: Option<&'static str>,
}

impl Error {
    pub fn coded(status: http::StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self::Coded(Box::new(Coded { status, code, message: message.into(), parameter: None }))
    }

    pub fn parameter(name: &'static str, message: impl Into<String>) -> Self {
        Self::coded(http::StatusCode::BAD_REQUEST, "parameter_invalid", message).about(name)
    }

    /// Names the parameter that is at fault.
    pub fn about(mut self, parameter: &'static str) -> Self {
        if let Self::Coded(coded) = &mut self {
            coded.parameter = Some(parameter);
        }
        self
    }

    pub fn parameter_at_fault(&self) -> Option<&'static str> {
        if let Self::Coded(coded) = self { coded.parameter } else { None }
    }

    /// Stable, for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid_arguments",
            Self::NotFound(_) => "not_found",
            Self::Conflict(_) => "conflict",
            Self::KeyReused => "idempotency_key_reused",
            Self::WouldWiden(_) => "would_widen",
            Self::Seller(_) => "seller_unusable",
            Self::Denied(_) => "denied",
            Self::PasskeyNeeded(_) => "passkey_needed",
            Self::SlowDown(_) => "slow_down",
            Self::Unavailable(_) => "unavailable",
            Self::Coded(coded) => coded.code,
            Self::Storage(_) => "storage_unavailable",
            Self::Internal(_) => "internal_error",
        }
    }

    pub fn http_status(&self) -> http::StatusCode {
        use http::StatusCode;
        match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) | Self::KeyReused => StatusCode::CONFLICT,
            Self::Seller(_) => StatusCode::BAD_GATEWAY,
            Self::WouldWiden(_) | Self::Denied(_) | Self::PasskeyNeeded(_) => StatusCode::FORBIDDEN,
            Self::Coded(coded) => coded.status,
            Self::SlowDown(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) | Self::Storage(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::Invalid(message.to_string())
    }

    /// Logs the cause, which the caller is not shown.
    pub fn internal(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let cause = cause.into();
        tracing::error!(%cause, "internal error");
        Self::Internal(cause.into())
    }
}

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        tracing::error!(%cause, "database error");
        Self::Storage(Arc::new(cause))
    }
}

macro_rules! is_internal {
    ($($cause:ty),+) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::internal(cause)
            }
        }
    )+};
}

is_internal!(
    serde_json::Error,
    purser_chains::KeyError,
    purser_domain::money::OutOfRange,
    purser_domain::x402::Mismatch
);
