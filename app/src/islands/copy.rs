//! Copies a text to the clipboard.

use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen_futures::JsFuture;

use super::Look;

#[island]
pub fn CopyButton(#[prop(into)] text: String, #[prop(into)] label: String) -> impl IntoView {
    copy_button(text, label)
}

/// For use inside another island.
pub(super) fn copy_button(text: String, label: String) -> impl IntoView {
    let notice = RwSignal::new(None::<&str>);
    let copy = move |_| {
        let written = JsFuture::from(window().navigator().clipboard().write_text(&text));
        spawn_local(async move {
            notice.set(Some(if written.await.is_ok() { "Copied" } else { "Select it to copy" }));
            TimeoutFuture::new(2000).await;
            notice.set(None);
        });
    };
    view! {
        <button type="button" aria-live="polite" class=Look::Small.classes() on:click=copy>
            {move || notice.get().map_or_else(|| label.clone(), str::to_owned)}
        </button>
    }
}
