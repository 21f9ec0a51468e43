//! The few parts of a page that run in the browser.

mod copy;
mod countdown;
mod form;
mod live;
mod passkey;
mod preview;
mod push;
mod secret;

pub use live::STATE_HEADER;
use serde::{Deserialize, Serialize};
#[cfg(feature = "ssr")]
pub use {
    copy::CopyButton,
    countdown::Countdown,
    form::Form,
    live::Live,
    preview::{Outline, Preview},
    push::{PushSwitch, Resubscribe},
    secret::Secret,
};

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
            "flex shrink-0 items-center justify-center rounded-xl text-center font-semibold leading-tight disabled:opacity-60",
        );
        let own = match self {
            Self::Primary => tw("h-12 w-full bg-brand px-5 text-onbrand"),
            Self::Plain => tw("h-12 w-full border border-line bg-card px-5"),
            Self::Danger => tw("h-12 w-full border border-line bg-card px-5 text-bad"),
            Self::Small => tw("h-10 whitespace-nowrap bg-brandsoft px-4 text-sm text-brand"),
        };
        format!("{base} {own}")
    }
}

const PROBLEM: &str = tw("rounded-xl bg-badsoft px-4 py-3 text-sm text-bad");
