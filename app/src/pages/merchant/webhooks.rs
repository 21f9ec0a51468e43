//! A merchant's webhook address, and the log of what was sent to it.

use axum::{
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
};
use leptos::prelude::*;
use purser_domain::ids::EventId;
use purser_gateway::merchants::{Delivery, OwnedMerchant};
use serde::Deserialize;

use super::{Owned, path, render};
use crate::{
    islands::{Form, Look},
    ui::{Badge, Card, Empty, Icon, LinkButton, Rows, Section, TextField, Tone, words},
    web::{App, Done, Posted, Result, Secret},
};

const PAGE_SIZE: usize = 30;

#[derive(Deserialize)]
pub struct Position {
    before: Option<EventId>,
}

pub async fn page(
    State(app): State<App>,
    Owned(owned): Owned,
    Query(position): Query<Position>,
) -> Result<Response> {
    let (url, log) =
        (owned.webhook_url().await?, owned.deliveries(PAGE_SIZE + 1, position.before.as_ref()).await?);
    Ok(render(&app, &owned, "Webhooks", || {
        let (action, value) = (path(&owned, "/webhooks"), url.map(String::from).unwrap_or_default());
        let older = log
            .get(PAGE_SIZE - 1)
            .filter(|_| log.len() > PAGE_SIZE)
            .map(|last| format!("{action}?before={}", last.event));
        let rows: Vec<_> = log.iter().take(PAGE_SIZE).map(|delivery| row(&owned, delivery)).collect();
        let shown = if rows.is_empty() {
            view! { <Empty icon=Icon::Bell title="No events yet">"Each change to a payment is listed here for 30 days, with what your server answered."</Empty> }.into_any()
        } else {
            view! { <Rows>{rows}</Rows> }.into_any()
        };
        view! {
            <Card>
                <Form action label="Save the address" look=Look::Plain needs_script=true>
                    <TextField name="url" label="Send events to" placeholder="https://…" value hint="Saving makes a new signing secret. Leave it blank to send none." />
                </Form>
            </Card>
            <Section title="Events">{shown}</Section>
            {older.map(|href| view! { <LinkButton href look=Look::Plain>"Older events"</LinkButton> })}
        }
        .into_any()
    }))
}

fn row(owned: &OwnedMerchant, delivery: &Delivery) -> AnyView {
    let (tone, standing) = match (delivery.tries.last(), delivery.next_try_at) {
        (None, Some(_)) => (Tone::Quiet, "Sending"),
        (Some(_), Some(_)) => (Tone::Warn, "Retrying"),
        (Some(last), None) if last.is_success => (Tone::Good, "Delivered"),
        (Some(_), None) => (Tone::Bad, "Failed"),
        (None, None) => (Tone::Quiet, "Not sent"),
    };
    let now = owned.now();
    let tries = delivery
        .tries
        .iter()
        .map(|attempt| format!("Your server {}, {}.", attempt.outcome, words::ago(attempt.at, now)));
    let next = delivery.next_try_at.map(|at| format!("The next try is in {}.", words::span(at.since(now))));
    let lines: Vec<_> = tries.chain(next).map(|line| view! { <li>{line}</li> }).collect();
    let replay =
        owned.merchant().has_webhook.then(|| path(owned, &format!("/webhooks/{}/replay", delivery.event)));
    view! {
        <details class="px-4 py-3">
            <summary class="flex items-center gap-3">
                <span class="min-w-0 flex-1">
                    <span class="block text-sm font-medium">{delivery.kind.clone()}</span>
                    <span class="block text-sm text-muted">{words::ago(delivery.created_at, now)}</span>
                </span>
                <Badge tone>{standing}</Badge>
            </summary>
            <div class="flex flex-col gap-3 pt-3 text-sm">
                <ul class="text-muted">{lines}</ul>
                <a href=path(owned, &format!("/payments/{}", delivery.sale)) class="text-brand underline">"See the payment"</a>
                {replay.map(|action| view! { <Form action label="Send again" look=Look::Small>""</Form> })}
            </div>
        </details>
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Typed {
    url: String,
}

pub async fn save(Owned(owned): Owned, posted: Posted<Typed>) -> Result<Response> {
    let (page, advice) = (
        path(&owned, "/webhooks"),
        "Copy this signing secret now: it is not shown again. Any Standard Webhooks library verifies with it.",
    );
    Ok(match owned.set_webhook(&posted.fields.url, posted.proof()).await? {
        Some(secret) => Secret::to_copy(&secret, advice.into(), ("Done", page)).into_response(),
        None => Done::to(page).into_response(),
    })
}

pub async fn replay(Owned(owned): Owned, Path((_, id)): Path<(u32, EventId)>) -> Result<Done> {
    owned.replay(&id).await?;
    Ok(Done::to(path(&owned, "/webhooks")))
}
