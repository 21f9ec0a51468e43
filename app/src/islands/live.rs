//! Reloads a page when what it shows has changed.

use gloo_net::http::{Method, RequestBuilder};
use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};

/// A page that can change answers `HEAD` with a summary of its state in this header.
pub const STATE_HEADER: &str = "purser-state";
const POLL_MILLIS: u32 = 1000;

#[island]
pub fn Live(
    state: String,
    /// Keep looking while the tab is hidden.
    in_background: bool,
) -> impl IntoView {
    Effect::new(move || {
        let state = state.clone();
        spawn_local(async move {
            loop {
                TimeoutFuture::new(POLL_MILLIS).await;
                if (in_background || !document().hidden())
                    && current_state().await.is_some_and(|current| current != state)
                {
                    return drop(window().location().reload());
                }
            }
        });
    });
}

async fn current_state() -> Option<String> {
    let response =
        RequestBuilder::new(&window().location().href().ok()?).method(Method::HEAD).send().await.ok()?;
    response.ok().then(|| response.headers().get(STATE_HEADER).unwrap_or_default())
}
