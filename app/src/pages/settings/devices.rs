//! The devices that get notifications, wherever they are listed.

use axum::{
    Extension,
    extract::{Path, Query},
};
use leptos::prelude::*;
use purser_domain::{ids::DeviceId, time::Timestamp};
use purser_gateway::{
    Caller, HolderHandle,
    push::{Device, Kind},
    secrets::hash_token,
};
use serde::Deserialize;

use crate::{
    islands::{Form, Look, PushSwitch, Resubscribe},
    ui::{Badge, Icon, Item, Notice, Tone, words},
    web::{Done, Posted, Result, SignedIn},
};

/// The page that a form was sent from.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Start,
    #[default]
    Settings,
}

#[derive(Deserialize)]
pub struct Sender {
    #[serde(default)]
    from: Origin,
}

impl Origin {
    fn query(self) -> &'static str {
        if matches!(self, Self::Start) { "?from=start" } else { "" }
    }

    pub fn back(self) -> Done {
        Done::to(if matches!(self, Self::Start) { "/start" } else { "/settings/notifications" })
    }
}

pub fn state(devices: &[Device]) -> String {
    hash_token(&format!("{devices:?}")).to_string()
}

pub fn resubscribe(holder: &HolderHandle, this_device: Option<&Device>) -> Option<AnyView> {
    let device = this_device?;
    let action = format!("/devices/{}/renew", device.id);
    Some(view! { <Resubscribe action server_key=holder.push_key() is_gone=device.is_gone /> }.into_any())
}

fn last_delivery(device: &Device, now: Timestamp) -> String {
    match (device.sent_at, device.received_at) {
        (sent, Some(received)) if sent <= Some(received) => {
            format!("Last one arrived {}", words::ago(received, now))
        }
        (Some(sent), _) => format!("Last one sent {}", words::ago(sent, now)),
        (None, _) if device.problem.is_none() => "Sending a test…".to_owned(),
        (None, _) => "Nothing sent yet".to_owned(),
    }
}

fn item(device: &Device, is_this_one: bool, now: Timestamp, origin: Origin) -> AnyView {
    let button = |verb: &str, label: &'static str| {
        let action = format!("/devices/{}/{verb}{}", device.id, origin.query());
        view! { <Form action label look=Look::Small>""</Form> }
    };
    let problem = device.problem.clone().map(|problem| {
        let cure =
            if device.is_gone { "Open Purser on it to mend that." } else { "Send a test to try again." };
        view! { <Notice tone=Tone::Bad>{format!("{problem} {cure}")}</Notice> }
    });
    let is_unproven = device.problem.is_none() && device.sent_at.is_some() && device.received_at.is_none();
    let icon = if device.kind == Kind::Browser { Icon::Screen } else { Icon::Bell };
    view! {
        <Item icon name=device.name.clone() detail=last_delivery(device, now)>
            {is_this_one.then(|| view! { <Badge tone=Tone::Good>"This one"</Badge> })}
        </Item>
        {problem}
        <div class="flex flex-wrap gap-2 border-b border-line pb-4">
            {is_unproven.then(|| button("arrived", "It arrived"))}
            {(!device.is_gone).then(|| button("test", "Send a test"))}
            {button("remove", "Remove")}
        </div>
    }
    .into_any()
}

pub fn list(
    holder: &HolderHandle,
    devices: &[Device],
    this_device: Option<&Device>,
    origin: Origin,
) -> AnyView {
    let is_this_one = |device: &Device| this_device.is_some_and(|this| this.id == device.id);
    let items: Vec<_> =
        devices.iter().map(|device| item(device, is_this_one(device), holder.now(), origin)).collect();
    let switch = this_device.is_none_or(|device| device.is_gone).then(|| {
        view! {
            <PushSwitch action=format!("/devices{}", origin.query()) server_key=holder.push_key()>
                <Notice tone=Tone::Warn>
                    <p class="font-semibold">"On an iPhone or iPad, install Purser first"</p>
                    <ol class="flex list-decimal flex-col gap-1 pl-4">
                        <li>"In Safari, tap Share, then Add to Home Screen."</li>
                        <li>"Open Purser from the Home Screen, and sign in."</li>
                        <li>"Turn on notifications there, under Settings."</li>
                    </ol>
                    <p>"Anywhere else, use a browser that can get notifications, outside a private window."</p>
                </Notice>
            </PushSwitch>
        }
    });
    view! {
        {items}
        <p class="text-sm text-muted">"A notification opens the request, and can never approve it. Turning them on sends a test."</p>
        {switch}
        {resubscribe(holder, this_device)}
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Subscribed {
    #[serde(default, deserialize_with = "serde_html_form::de::empty_as_none")]
    subscription: Option<String>,
}

pub async fn add(
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
    Query(sender): Query<Sender>,
    posted: Posted<Subscribed>,
) -> Result<Done> {
    Ok(sender
        .from
        .back()
        .setting(holder.add_device(&posted.fields.subscription.unwrap_or_default(), &caller).await?))
}

pub async fn renew(
    SignedIn(holder): SignedIn,
    Path(id): Path<DeviceId>,
    posted: Posted<Subscribed>,
) -> Result<Done> {
    holder.resubscribe(&id, posted.fields.subscription.as_deref()).await?;
    Ok(Origin::Settings.back())
}

pub async fn test(
    SignedIn(holder): SignedIn,
    Path(id): Path<DeviceId>,
    Query(sender): Query<Sender>,
) -> Result<Done> {
    holder.send_test(&id).await?;
    Ok(sender.from.back())
}

pub async fn arrived(
    SignedIn(holder): SignedIn,
    Path(id): Path<DeviceId>,
    Query(sender): Query<Sender>,
) -> Result<Done> {
    holder.confirm_arrival(&id).await?;
    Ok(sender.from.back())
}

pub async fn remove(
    SignedIn(holder): SignedIn,
    Path(id): Path<DeviceId>,
    Query(sender): Query<Sender>,
) -> Result<Done> {
    holder.remove_device(&id).await?;
    Ok(sender.from.back())
}
