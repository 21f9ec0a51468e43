//! The time left to answer.

use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};

fn now_seconds() -> u64 {
    js_sys::Date::now() as u64 / 1000
}

/// Counts from when the page was loaded, so a device whose clock is wrong still shows the right time.
#[island]
pub fn Countdown(seconds: u64) -> impl IntoView {
    let left = RwSignal::new(seconds);
    Effect::new(move || {
        let end = now_seconds() + seconds;
        spawn_local(async move {
            while left.get_untracked() > 0 {
                TimeoutFuture::new(1000).await;
                left.set(end.saturating_sub(now_seconds()));
            }
        });
    });
    view! { <span role="timer" class="tabular-nums">{move || format!("{}:{:02}", left.get() / 60, left.get() % 60)}</span> }
}
