//! Says what the form around it would mean, as it is filled in.

use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsCast;
use web_sys::Element;

use super::form;

const TYPING_PAUSE_MILLIS: u32 = 300;

/// Headings, each with its sentences.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline(pub Vec<(String, Vec<String>)>);

#[island]
pub fn Preview(action: String, first: Outline) -> impl IntoView {
    let (outline, edits) = (RwSignal::new(first), StoredValue::new(0_u32));
    Effect::new(move || {
        let action = action.clone();
        window_event_listener_untyped("input", move |event| {
            let edited = event_target::<Element>(&event).closest("form:has(#preview)").ok().flatten();
            let Some(fields) = edited.and_then(|edited| form::fields_of(edited.unchecked_ref())) else {
                return;
            };
            edits.update_value(|edits| *edits += 1);
            let (edit, action) = (edits.get_value(), action.clone());
            spawn_local(async move {
                TimeoutFuture::new(TYPING_PAUSE_MILLIS).await;
                if edits.get_value() != edit {
                    return;
                }
                let answer = form::outline(&action, fields).await;
                if edits.get_value() == edit {
                    outline.set(answer.unwrap_or_else(|problem| {
                        Outline(vec![("This cannot be saved yet".into(), vec![problem])])
                    }));
                }
            });
        });
    });
    let part = |(heading, sentences): (String, Vec<String>)| {
        view! { <p><b class="mb-1 block font-semibold">{heading}</b>{sentences.join(" ")}</p> }
    };
    view! {
        <div id="preview" aria-live="polite" class="flex flex-col gap-3 rounded-2xl bg-brandsoft p-4 text-sm">
            {move || outline.get().0.into_iter().map(part).collect::<Vec<_>>()}
        </div>
    }
}
