//! The card holder's web app. Pages are rendered on the server; only `islands` runs in the browser.

#![recursion_limit = "256"]

mod islands;
#[cfg(feature = "ssr")]
mod pages;
#[cfg(feature = "ssr")]
mod ui;
#[cfg(feature = "ssr")]
mod web;

pub use islands::STATE_HEADER;
#[cfg(feature = "ssr")]
pub use web::{App, router};

/// Marks Tailwind classes that are not written in a `class` attribute, so that the build finds them.
const fn tw(classes: &'static str) -> &'static str {
    classes
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_islands();
}
