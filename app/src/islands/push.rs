//! Subscribes this browser to pushes.

use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification, PushSubscriptionOptionsInit, ServiceWorkerRegistration, UrlSearchParams};

use super::{Look, PROBLEM, form};

#[island]
pub fn PushSwitch(server_key: Vec<u8>) -> impl IntoView {
    let (is_busy, problem) = (RwSignal::new(true), RwSignal::new(None::<String>));
    Effect::new(move || is_busy.set(false));
    let turn_on = move |_| {
        is_busy.set(true);
        let server_key = server_key.clone();
        spawn_local(async move {
            problem.set(register(&server_key).await.err());
            is_busy.set(false);
        });
    };
    view! {
        {move || problem.get().map(|problem| view! { <p role="alert" class=PROBLEM>{problem}</p> })}
        <button type="button" class=Look::Plain.classes() disabled=move || is_busy.get() on:click=turn_on>
            "Notify me on this device"
        </button>
    }
}

async fn register(server_key: &[u8]) -> Result<(), String> {
    if !js_sys::Reflect::has(&window(), &"PushManager".into()).unwrap_or(false) {
        return Err("This browser cannot get notifications. On an iPhone, tap Share, then Add to Home Screen, and open Purser from there.".into());
    }
    let permission = async { JsFuture::from(Notification::request_permission()?).await };
    if permission.await.ok().and_then(|answer| answer.as_string()).as_deref() != Some("granted") {
        return Err(
            "Notifications are blocked for this site. Allow them in your browser's settings, then try again."
                .into(),
        );
    }
    let fields = subscribe(server_key)
        .await
        .map_err(|_| "This browser's push service could not be reached. Try again.")?;
    form::post("/devices", fields).await.map(drop)
}

async fn subscribe(server_key: &[u8]) -> Result<UrlSearchParams, JsValue> {
    let workers = window().navigator().service_worker();
    JsFuture::from(workers.register("/service-worker.js")).await?;
    let registration: ServiceWorkerRegistration = JsFuture::from(workers.ready()?).await?.unchecked_into();
    let options = PushSubscriptionOptionsInit::new();
    options.set_user_visible_only(true);
    options.set_application_server_key(&js_sys::Uint8Array::from(server_key));
    let subscription = JsFuture::from(registration.push_manager()?.subscribe_with_options(&options)?).await?;
    let fields = UrlSearchParams::new()?;
    fields.set("subscription", &String::from(js_sys::JSON::stringify(&subscription)?));
    Ok(fields)
}
