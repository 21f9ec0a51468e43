//! Reloads a page when what it shows has changed.

use gloo_net::http::{Method, RequestBuilder};
use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::EventTarget;

/// A page that can change answers `HEAD` with a summary of its state in this header.
pub const STATE_HEADER: &str = "purser-state";
const POLL_MILLIS: u32 = 1000;
/// A reload would cancel the link that was just tapped. The pause ends, because a download leaves the page open.
const POLLS_PAUSED_ON_LEAVING: u8 = 10;

#[island]
pub fn Live(
    state: String,
    /// Keep looking while the tab is hidden.
    in_background: bool,
) -> impl IntoView {
    let (state, paused_polls) = (StoredValue::new(state), StoredValue::new(0_u8));
    let pause = move || paused_polls.set_value(POLLS_PAUSED_ON_LEAVING);
    let look = move || async move {
        if (in_background || !document().hidden())
            && current_state().await.is_some_and(|current| state.with_value(|state| current != *state))
            && paused_polls.get_value() == 0
        {
            pause();
            drop(window().location().reload());
        }
    };
    Effect::new(move || {
        on_navigate(pause);
        // A phone stops the timers of a page that is out of sight.
        for event in ["focus", "visibilitychange"] {
            window_event_listener_untyped(event, move |_| spawn_local(look()));
        }
        spawn_local(async move {
            loop {
                TimeoutFuture::new(POLL_MILLIS).await;
                paused_polls.update_value(|polls| *polls = polls.saturating_sub(1));
                look().await;
            }
        });
    });
}

/// Not `beforeunload`: iPhones never fire that, and Chromium can hang if the page is closed while it runs.
fn on_navigate(listener: impl FnMut() + 'static) -> Option<()> {
    let navigation: EventTarget = window().get("navigation")?.unchecked_into();
    let listener = Closure::<dyn FnMut()>::new(listener).into_js_value();
    navigation.add_event_listener_with_callback("navigate", listener.unchecked_ref()).ok()
}

async fn current_state() -> Option<String> {
    let response =
        RequestBuilder::new(&window().location().href().ok()?).method(Method::HEAD).send().await.ok()?;
    response.ok().then(|| response.headers().get(STATE_HEADER).unwrap_or_default())
}
