//! Who is calling. Each feature's folder adds its use cases to the handle that may run them.

use std::sync::Arc;

use purser_domain::time::Timestamp;

use crate::{Settings, agents::Agent, gateway::Core, holders::Holder};

/// Nobody yet: can sign in, and can run OAuth.
#[derive(Clone)]
pub struct Visitor {
    pub(crate) core: Arc<Core>,
}

/// One agent, as it stood when this call was authenticated.
#[derive(Clone)]
pub struct AgentHandle {
    pub(crate) core: Arc<Core>,
    pub(crate) agent: Arc<Agent>,
}

#[derive(Clone)]
pub struct HolderHandle {
    pub(crate) core: Arc<Core>,
    pub(crate) holder: Arc<Holder>,
}

/// Whoever runs the process. No HTTP edge of `purser serve` is given this.
#[derive(Clone)]
pub struct Operator {
    pub(crate) core: Arc<Core>,
}

/// Background work, one pass at a time. The caller does the looping.
#[derive(Clone)]
pub struct Workers {
    pub(crate) core: Arc<Core>,
}

macro_rules! sees_settings_and_time {
    ($($handle:ty),+) => {$(
        impl $handle {
            pub fn settings(&self) -> &Settings {
                &self.core.settings
            }

            pub fn now(&self) -> Timestamp {
                self.core.now()
            }
        }
    )+};
}

sees_settings_and_time!(Visitor, AgentHandle, HolderHandle, crate::MerchantHandle, Operator, Workers);

impl AgentHandle {
    pub fn agent(&self) -> &Agent {
        &self.agent
    }
}

impl HolderHandle {
    pub fn holder(&self) -> &Holder {
        &self.holder
    }
}
