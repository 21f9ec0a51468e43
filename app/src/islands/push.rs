//! Subscribes this browser to pushes, and keeps its subscription current.

use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Notification, NotificationPermission, PushSubscription, PushSubscriptionOptionsInit,
    ServiceWorkerRegistration, UrlSearchParams,
};

use super::{Look, PROBLEM, form};

fn can_get_pushes() -> bool {
    js_sys::Reflect::has(&window(), &"PushManager".into()).unwrap_or(false)
}

/// Its children are shown in place of its button where the browser has no push, as on an iPhone outside the installed app.
#[island]
pub fn PushSwitch(action: String, server_key: Vec<u8>, children: Children) -> impl IntoView {
    let (is_able, is_busy, problem) =
        (RwSignal::new(true), RwSignal::new(true), RwSignal::new(None::<String>));
    Effect::new(move || {
        is_able.set(can_get_pushes());
        is_busy.set(false);
    });
    let turn_on = move |_| {
        is_busy.set(true);
        let (action, server_key) = (action.clone(), server_key.clone());
        spawn_local(async move {
            problem.set(register(&action, &server_key).await.err());
            is_busy.set(false);
        });
    };
    view! {
        {move || problem.get().map(|problem| view! { <p role="alert" class=PROBLEM>{problem}</p> })}
        <div hidden=move || is_able.get()>{children()}</div>
        <button type="button" class=Look::Primary.classes() hidden=move || !is_able.get() disabled=move || is_busy.get() on:click=turn_on>
            "Notify me on this device"
        </button>
    }
}

/// A browser can change or drop its subscription without telling anyone.
#[island]
pub fn Resubscribe(action: String, server_key: Vec<u8>, is_gone: bool) -> impl IntoView {
    Effect::new(move || {
        let (action, server_key) = (action.clone(), server_key.clone());
        spawn_local(async move {
            // An iPhone's browser and its installed app may begin with the same cookies.
            if !can_get_pushes() {
                return;
            }
            let fields = match Notification::permission() {
                NotificationPermission::Granted => subscribe(&server_key, is_gone).await,
                _ => UrlSearchParams::new(),
            };
            if let Ok(fields) = fields {
                form::post_quietly(&action, fields).await;
            }
        });
    });
}

async fn register(action: &str, server_key: &[u8]) -> Result<(), String> {
    let permission = async { JsFuture::from(Notification::request_permission()?).await };
    if permission.await.ok().and_then(|answer| answer.as_string()).as_deref() != Some("granted") {
        return Err(
            "Notifications are blocked for this site. Allow them in your browser's settings, then try again."
                .into(),
        );
    }
    let fields = subscribe(server_key, true)
        .await
        .map_err(|_| "This browser's push service could not be reached. Try again.")?;
    form::post(action, fields).await.map(drop)
}

/// Unless `is_fresh`, a subscription that the browser already has is kept.
async fn subscribe(server_key: &[u8], is_fresh: bool) -> Result<UrlSearchParams, JsValue> {
    let workers = window().navigator().service_worker();
    JsFuture::from(workers.register("/service-worker.js")).await?;
    let registration: ServiceWorkerRegistration = JsFuture::from(workers.ready()?).await?.unchecked_into();
    let manager = registration.push_manager()?;
    let old = JsFuture::from(manager.get_subscription()?).await?;
    if is_fresh && !old.is_null() {
        JsFuture::from(old.unchecked_into::<PushSubscription>().unsubscribe()?).await?;
    }
    let options = PushSubscriptionOptionsInit::new();
    options.set_user_visible_only(true);
    options.set_application_server_key(&js_sys::Uint8Array::from(server_key));
    let subscription = JsFuture::from(manager.subscribe_with_options(&options)?).await?;
    let fields = UrlSearchParams::new()?;
    fields.set("subscription", &String::from(js_sys::JSON::stringify(&subscription)?));
    Ok(fields)
}
