//! Starting points for a policy. One only fills in the form; nothing changes until it is saved.

use purser_domain::{
    money::Micros,
    policy::{Mode, Payees, Policy, Protocol},
};
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    Ask,
    Small,
}

impl Preset {
    /// Each with its name in a link, and what it is called.
    pub const ALL: [(&str, &str); 2] =
        [("ask", "Ask me every time"), ("small", "Small payments on their own")];

    pub fn applied_to(self, policy: &Policy) -> Policy {
        let asking = Policy {
            spending: true,
            mode: Mode::AlwaysAsk,
            per_payment: Micros::whole(5),
            per_day: Micros::whole(20),
            per_month: Micros::whole(100),
            ask_above: None,
            ask_new_payee: true,
            payees: Payees::Any,
            protocols: [Protocol::X402].into(),
            ..policy.clone()
        };
        match self {
            Self::Ask => asking,
            Self::Small => Policy {
                mode: Mode::Autonomous,
                per_day: Micros::whole(5),
                per_month: Micros::whole(50),
                ask_above: Micros::new(250_000).ok(),
                ..asking
            },
        }
    }
}
