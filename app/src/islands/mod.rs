//! The few parts of a page that run in the browser.

mod copy;
mod form;
mod live;
mod passkey;
mod push;
mod secret;

pub use live::STATE_HEADER;
use serde::{Deserialize, Serialize};
#[cfg(feature = "ssr")]
pub use {copy::CopyButton, form::Form, live::Live, push::PushSwitch, secret::Secret};

use crate::tw;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Look {
    #[default]
    Primary,
    Plain,
    Danger,
    Small,
}

impl Look {
    pub fn classes(self) -> String {
        let base = tw(
            "flex shrink-0 items-center justify-center whitespace-nowrap rounded-xl font-semibold disabled:opacity-60",
        );
        let own = match self {
            Self::Primary => tw("h-12 w-full bg-brand px-5 text-onbrand"),
            Self::Plain => tw("h-12 w-full border border-line bg-card px-5"),
            Self::Danger => tw("h-12 w-full border border-line bg-card px-5 text-bad"),
            Self::Small => tw("h-10 bg-brandsoft px-4 text-sm text-brand"),
        };
        format!("{base} {own}")
    }
}

const PROBLEM: &str = tw("rounded-xl bg-badsoft px-4 py-3 text-sm text-bad");
