//! A form that keeps what was typed when it is refused, and answers the server's passkey prompts.

use gloo_net::http::Request;
use leptos::{prelude::*, task::spawn_local};
use serde::Deserialize;
use web_sys::{FormData, HtmlFormElement, SubmitEvent, UrlSearchParams};

use super::{Look, PROBLEM, passkey, preview::Outline, secret::Secret};

const OFFLINE: &str = "Purser could not be reached. Check your connection and try again.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reply {
    GoTo(String),
    Passkey(passkey::Prompt),
    Outline(Outline),
    Problem(String),
    Secret(Secret),
}

pub(super) fn fields_of(form: &HtmlFormElement) -> Option<UrlSearchParams> {
    UrlSearchParams::new_with_str_sequence_sequence(&FormData::new_with_form(form).ok()?.into()).ok()
}

async fn send(action: &str, fields: &UrlSearchParams) -> Result<Reply, String> {
    let request = Request::post(action).header("accept", "application/json").body(fields.clone());
    let response = request.map_err(|_| OFFLINE)?.send().await.map_err(|_| OFFLINE)?;
    response.json().await.map_err(|_| format!("Purser answered {}. Try again.", response.status()))
}

/// Posts `fields` and stays on this page, whatever the answer.
pub(super) async fn outline(action: &str, fields: UrlSearchParams) -> Result<Outline, String> {
    match send(action, &fields).await? {
        Reply::Outline(outline) => Ok(outline),
        Reply::Problem(problem) => Err(problem),
        _ => Err("You have been signed out. Reload the page.".into()),
    }
}

pub(super) async fn post_quietly(action: &str, fields: UrlSearchParams) {
    drop(send(action, &fields).await);
}

/// Posts `fields`, and again with each passkey answer that is asked for, until the server sends the browser on
/// or gives a secret to show.
pub(super) async fn post(action: &str, fields: UrlSearchParams) -> Result<Option<Secret>, String> {
    loop {
        match send(action, &fields).await? {
            Reply::GoTo(url) => {
                return window().location().assign(&url).map(|()| None).map_err(|_| OFFLINE.into());
            }
            Reply::Passkey(prompt) => fields.set("passkey", &passkey::answer(prompt).await?),
            Reply::Problem(problem) => return Err(problem),
            Reply::Secret(secret) => return Ok(Some(secret)),
            Reply::Outline(_) => return Ok(None),
        }
    }
}

#[island]
pub fn Form(
    #[prop(into)] action: String,
    #[prop(into)] label: String,
    #[prop(optional)] look: Option<Look>,
    /// The form may lead to a passkey prompt, so it cannot be sent before this island is running.
    #[prop(optional)]
    needs_script: Option<bool>,
    children: Children,
) -> impl IntoView {
    let (is_busy, problem) = (RwSignal::new(needs_script == Some(true)), RwSignal::new(None::<String>));
    let secret = RwSignal::new(None::<Secret>);
    Effect::new(move || {
        is_busy.set(false);
        // Going back shows the page as it was left.
        window_event_listener_untyped("pageshow", move |_| is_busy.set(false));
    });

    let target = action.clone();
    let submit = move |event: SubmitEvent| {
        let Some(fields) = fields_of(&event_target(&event)) else { return };
        event.prevent_default();
        // Enter in a field would otherwise make a second credential in place of the one on show.
        if is_busy.get_untracked() || secret.with_untracked(Option::is_some) {
            return;
        }
        is_busy.set(true);
        problem.set(None);
        let target = target.clone();
        spawn_local(async move {
            match post(&target, fields).await {
                // It stays busy while the next page loads, or a second tap would do it all again.
                Ok(None) => return,
                Ok(shown) => secret.set(shown),
                Err(why) => problem.set(Some(why)),
            }
            is_busy.set(false);
        });
    };

    view! {
        <form method="post" action=action class="flex flex-col gap-4" on:submit=submit>
            {children()}
            {move || problem.get().map(|problem| view! { <p role="alert" class=PROBLEM>{problem}</p> })}
            {move || secret.get().map(Secret::show)}
            <button type="submit" class=look.unwrap_or_default().classes() disabled=move || is_busy.get() hidden=move || secret.with(Option::is_some)>
                {label}
            </button>
        </form>
    }
}
