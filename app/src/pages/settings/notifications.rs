//! Where the holder is notified, and of what.

use std::collections::BTreeSet;

use axum::{
    extract::{RawQuery, State},
    http::{HeaderMap, Method},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::news::Topic;
use serde::{Deserialize, de::IgnoredAny};

use super::devices::{self, Origin};
use crate::{
    islands::{Form, Look},
    ui::{Card, Choice, Fold, Group, Heading, Notice, Rows, Section, TextField, Tone},
    web::{App, Done, Page, Posted, Result, Secret, SignedIn, Tab},
};

const PAGE: &str = "/settings/notifications";
/// Each with its form value and its label.
const TOPICS: [(Topic, &str, &str); 6] = [
    (Topic::Access, "access", "A new agent or passkey"),
    (Topic::Refusal, "refusal", "A refusal that I could fix"),
    (Topic::Limit, "limit", "A limit that is nearly used"),
    (Topic::Balance, "balance", "A low balance"),
    (Topic::Undelivered, "undelivered", "A payment without delivery"),
    (Topic::DailyTotal, "daily_total", "Each day's total spent without asking"),
];

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    method: Method,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    let devices = holder.devices().await?;
    if method == Method::HEAD {
        return Ok(Page::state_only(devices::state(&devices)));
    }
    let (this_device, muted) = (holder.this_device(&headers).await?, holder.muted_topics().await?);
    Ok(Page::in_tab(Tab::Settings, "Notifications").live(devices::state(&devices)).render(&app, || {
        let (list, topic) = (devices::list(&holder, &devices, this_device.as_ref(), Origin::Settings), holder.suggested_topic(&headers, &devices));
        let topics = TOPICS.map(|(topic, value, label)| view! { <Choice name="topics" value checked=!muted.contains(&topic) label /> });
        let pairing = holder.settings().apns.is_some().then(|| {
            view! {
                <Fold label="This server's iPhone app" is_row=true>
                    <Form action="/settings/pairing" label="Make a pairing code" look=Look::Plain needs_script=true>""</Form>
                </Fold>
            }
        });
        view! {
            <Heading title="Notifications" lead="You always hear when a request waits for you." />
            {(query.as_deref() == Some("saved")).then(|| view! { <Notice tone=Tone::Good>"Saved."</Notice> })}
            <Section title="Devices"><Card>{list}</Card></Section>
            <Form action=PAGE label="Save choices" look=Look::Plain>
                <Group legend="Also tell me of">{topics}</Group>
            </Form>
            <Section title="Add another way">
                <Rows>
                    <Fold label="An ntfy topic" is_row=true>
                        <Form action="/settings/ntfy" label="Add this topic" look=Look::Plain needs_script=true>
                            <p class="text-sm text-muted">"Subscribe to it in the ntfy app first. Its server, and anyone who knows its name, can read who asks for how much."</p>
                            <TextField name="topic" label="Topic" value=topic />
                            <TextField name="access_token" label="Access token (optional)" placeholder="tk_…" />
                        </Form>
                    </Fold>
                    {pairing}
                </Rows>
            </Section>
        }
    }))
}

#[derive(Deserialize)]
pub struct Chosen {
    #[serde(default)]
    topics: BTreeSet<Topic>,
}

pub async fn choose_news(SignedIn(holder): SignedIn, posted: Posted<Chosen>) -> Result<Done> {
    holder.mute_topics(&(&BTreeSet::from(TOPICS.map(|(topic, ..)| topic)) - &posted.fields.topics)).await?;
    Ok(Done::to(format!("{PAGE}?saved")))
}

#[derive(Deserialize)]
pub struct Ntfy {
    topic: String,
    access_token: String,
}

pub async fn add_topic(SignedIn(holder): SignedIn, posted: Posted<Ntfy>) -> Result<Done> {
    holder.add_topic(&posted.fields.topic, &posted.fields.access_token, posted.proof()).await?;
    Ok(Done::to(PAGE))
}

pub async fn pairing_code(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Secret> {
    let advice = "Paste it into the app within 10 minutes. It works once.".to_owned();
    Ok(Secret::to_copy(&holder.pairing_code(posted.proof()).await?, advice, ("Done", PAGE.into())))
}
