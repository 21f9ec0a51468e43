//! A form that keeps what was typed when it is refused, and answers the server's passkey prompts.

use gloo_net::http::Request;
use leptos::{prelude::*, task::spawn_local};
use serde::Deserialize;
use web_sys::{FormData, HtmlFormElement, SubmitEvent, UrlSearchParams};

use super::{Look, PROBLEM, passkey, secret::Secret};

const OFFLINE: &str = "Purser could not be reached. Check your connection and try again.";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reply {
    GoTo(String),
    Passkey(passkey::Prompt),
    Problem(String),
    Secret(Secret),
}

/// Posts `fields`, and again with each passkey answer that is asked for, until the server sends the browser on
/// or gives a secret to show.
pub(super) async fn post(action: &str, fields: UrlSearchParams) -> Result<Option<Secret>, String> {
    loop {
        let request = Request::post(action).header("accept", "application/json").body(fields.clone());
        let response = request.map_err(|_| OFFLINE)?.send().await.map_err(|_| OFFLINE)?;
        match response
            .json()
            .await
            .map_err(|_| format!("Purser answered {}. Try again.", response.status()))?
        {
            Reply::GoTo(url) => {
                return window().location().assign(&url).map(|()| None).map_err(|_| OFFLINE.into());
            }
            Reply::Passkey(prompt) => fields.set("passkey", &passkey::answer(prompt).await?),
            Reply::Problem(problem) => return Err(problem),
            Reply::Secret(secret) => return Ok(Some(secret)),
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
    Effect::new(move || is_busy.set(false));

    let target = action.clone();
    let submit = move |event: SubmitEvent| {
        let data = FormData::new_with_form(&event_target::<HtmlFormElement>(&event));
        let Ok(fields) = data.and_then(|data| UrlSearchParams::new_with_str_sequence_sequence(&data)) else {
            return;
        };
        event.prevent_default();
        // Enter in a field would otherwise make a second credential in place of the one on show.
        if secret.with_untracked(Option::is_some) {
            return;
        }
        is_busy.set(true);
        problem.set(None);
        let target = target.clone();
        spawn_local(async move {
            match post(&target, fields).await {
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
