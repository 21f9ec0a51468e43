//! Starting points for a policy.

use leptos::prelude::*;
use purser_domain::{
    money::Micros,
    policy::{Mode, Payees, Policy, Protocol},
};
use purser_gateway::HolderHandle;
use serde::Deserialize;

use super::outline;
use crate::ui::{Choice, Group};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Changes nothing.
    #[default]
    Closed,
    Ask,
    Small,
}

impl Preset {
    /// Each with its name in a link, and what it is called.
    pub const OPEN: [(Self, &str, &str); 2] =
        [(Self::Ask, "ask", "Ask me every time"), (Self::Small, "small", "Small payments on their own")];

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
            Self::Closed => policy.clone(),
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

/// For a new agent, posted as `preset`.
pub fn choice(holder: &HolderHandle, closed: &Policy) -> AnyView {
    let open = Preset::OPEN.map(|(preset, value, label)| {
        let hint = outline::amounts(&preset.applied_to(closed), holder.holder().currency).join(" ");
        view! { <Choice kind="radio" name="preset" value checked=false label hint /> }
    });
    view! {
        <Group legend="What it may pay">
            <Choice kind="radio" name="preset" value="closed" checked=true label="Nothing for now" hint="It can see balances, and every payment is refused." />
            {open}
        </Group>
    }
    .into_any()
}
