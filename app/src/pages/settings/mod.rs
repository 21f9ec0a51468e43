//! Settings: the holder's controls, notifications and signing out.

pub mod sign_in;

use axum::{
    Extension,
    extract::{Path, RawQuery, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::ids::DeviceId;
use purser_gateway::Caller;
use serde::Deserialize;

use crate::{
    islands::{Form, Look, PushSwitch},
    ui::{Card, Heading, Icon, Item, LinkRow, Notice, Rows, Section, Tone, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let is_saved = query.as_deref() == Some("saved");
    let (name, devices) = (holder.name().await?, holder.devices().await?);
    let (now, server_key) = (holder.now(), holder.push_key());
    let lead = format!("Signed in as {name}. Limits are in {}.", holder.holder().currency.code());
    Ok(Page::in_tab(Tab::Settings, "Settings").render(&app, move || {
        let devices: Vec<_> = devices.into_iter().map(|device| {
            let remove = view! { <Form action=format!("/devices/{}/remove", device.id) label="Remove" look=Look::Small>""</Form> };
            view! { <Item icon=Icon::Bell name=device.name detail=format!("Added {}", words::ago(device.created_at, now))>{remove}</Item> }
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
            <Rows>
                <LinkRow href="/settings/sign-in" icon=Icon::Key name="Passkeys and sessions" detail="How and where you sign in" />
                <LinkRow href="/backup" icon=Icon::Wallet name="Recovery phrase" detail="Opens your wallets without this server" />
            </Rows>
            <Form action="/sign-out" label="Sign out" look=Look::Danger>""</Form>
        }
    }))
}

#[derive(Deserialize)]
pub struct Subscribed {
    subscription: String,
}

pub async fn add_device(
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
    posted: Posted<Subscribed>,
) -> Result<Done> {
    holder.add_device(&posted.fields.subscription, &caller.browser()).await?;
    Ok(Done::to("/settings"))
}

pub async fn remove_device(SignedIn(holder): SignedIn, Path(id): Path<DeviceId>) -> Result<Done> {
    holder.remove_device(&id).await?;
    Ok(Done::to("/settings"))
}
