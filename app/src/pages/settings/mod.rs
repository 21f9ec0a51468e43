//! Settings: the holder's controls, and the way to everything else about their account.

pub mod devices;
pub mod notifications;
pub mod sign_in;

use axum::{
    extract::{RawQuery, State},
    response::Response,
};
use leptos::prelude::*;

use crate::{
    islands::{Form, Look},
    ui::{Heading, Icon, LinkRow, Notice, Rows, Tone, words},
    web::{App, Page, Result, SignedIn, Tab},
};

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let is_saved = query.as_deref() == Some("saved");
    let lead =
        format!("Signed in as {}. Limits are in {}.", holder.name().await?, holder.holder().currency.code());
    let notifications = match holder.devices().await?.iter().filter(|device| device.problem.is_none()).count()
    {
        0 => "None can reach you".to_owned(),
        count => format!("On for {}", words::count(count as u64, "device")),
    };
    let backup = if holder.is_backed_up().await? { "Backed up" } else { "Not backed up yet" };
    Ok(Page::in_tab(Tab::Settings, "Settings").render(&app, move || {
        view! {
            <Heading title="Settings" lead />
            {is_saved.then(|| view! { <Notice tone=Tone::Good>"Limits saved."</Notice> })}
            <Rows>
                <LinkRow href="/settings/notifications" icon=Icon::Bell name="Notifications" detail=notifications />
                <LinkRow href="/settings/sign-in" icon=Icon::Key name="Passkeys and sessions" detail="How and where you sign in" />
                <LinkRow href="/backup" icon=Icon::Wallet name="Recovery phrase" detail=backup />
            </Rows>
            {super::controls::show(&holder)}
            <Form action="/sign-out" label="Sign out" look=Look::Danger>""</Form>
        }
    }))
}
