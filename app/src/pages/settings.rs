//! Settings: the holder's controls, notifications, passkeys and signing out.

use axum::{
    extract::{Path, RawQuery, State},
    http::{HeaderMap, header::USER_AGENT},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::ids::DeviceId;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    islands::{Form, Look, PushSwitch},
    ui::{Card, Glyph, Heading, Icon, LinkButton, Notice, Section, Tone, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let is_saved = query.as_deref() == Some("saved");
    let (name, devices, passkeys) = (holder.name().await?, holder.devices().await?, holder.passkeys().await?);
    let (now, server_key) = (holder.now(), holder.push_key());
    let lead = format!("Signed in as {name}. Limits are in {}.", holder.holder().currency.code());
    let about_passkeys = if passkeys.is_empty() {
        "Once you add a passkey, approving a payment needs it, as it does outside the sandbox."
    } else {
        "Add one on a second device, so that losing one does not lock you out."
    };
    Ok(Page::in_tab(Tab::Settings, "Settings").render(&app, move || {
        let devices: Vec<_> = devices.into_iter().map(|device| {
            let remove = view! { <Form action=format!("/devices/{}/remove", device.id) label="Remove" look=Look::Small>""</Form> };
            item(Icon::Bell, device.name, words::ago(device.created_at, now), Some(remove.into_any()))
        }).collect();
        let passkeys: Vec<_> = passkeys.iter().map(|passkey| {
            let name = if passkey.is_synced { "Synced passkey" } else { "Passkey on one device" };
            item(Icon::Key, name.into(), words::ago(passkey.created_at, now), None)
        }).collect();
        view! {
            <Heading title="Settings" lead />
            {is_saved.then(|| view! { <Notice tone=Tone::Good>"Limits saved."</Notice> })}
            {super::controls::show(&holder)}
            <Section title="Notifications">
                <Card>
                    {devices}
                    <p class="text-sm text-muted">"A notification opens the request. It never approves anything."</p>
                    <PushSwitch server_key />
                </Card>
            </Section>
            <Section title="Passkeys">
                <Card>
                    {passkeys}
                    <Form action="/passkeys" label="Add a passkey" look=Look::Plain needs_script=true>
                        <p class="text-sm text-muted">{about_passkeys}</p>
                    </Form>
                </Card>
            </Section>
            <LinkButton href="/backup" look=Look::Plain>"Recovery phrase"</LinkButton>
            <Form action="/sign-out" label="Sign out" look=Look::Danger>""</Form>
        }
    }))
}

fn item(icon: Icon, name: String, added: String, action: Option<AnyView>) -> AnyView {
    view! {
        <div class="flex items-center gap-3">
            <span class="rounded-full bg-brandsoft p-2 text-brand"><Glyph icon /></span>
            <span class="min-w-0 flex-1">
                <span class="block font-medium">{name}</span>
                <span class="block text-sm text-muted">{format!("Added {added}")}</span>
            </span>
            {action}
        </div>
    }
    .into_any()
}

pub async fn add_passkey(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Done> {
    holder.add_passkey(posted.proof()).await?;
    Ok(Done::to("/settings"))
}

#[derive(Deserialize)]
pub struct Subscribed {
    subscription: String,
}

pub async fn add_device(
    SignedIn(holder): SignedIn,
    headers: HeaderMap,
    posted: Posted<Subscribed>,
) -> Result<Done> {
    let agent = headers.get(USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let kind = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]
        .into_iter()
        .find(|kind| agent.contains(kind));
    holder.add_device(&posted.fields.subscription, kind.unwrap_or("Browser")).await?;
    Ok(Done::to("/settings"))
}

pub async fn remove_device(SignedIn(holder): SignedIn, Path(id): Path<DeviceId>) -> Result<Done> {
    holder.remove_device(&id).await?;
    Ok(Done::to("/settings"))
}
