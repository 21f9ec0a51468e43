//! Script tokens, for clients that cannot do OAuth.

use std::time::Duration;

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{
    ids::AgentId,
    time::{DAY, Timestamp},
};
use purser_gateway::{Error, HolderHandle, secrets::Token};
use serde::Deserialize;

use super::{connect::Scope, policy::presets};
use crate::{
    islands::{Form, Look},
    ui::{Card, Choice, Group, Heading, Section, TextField, scope_fields, words},
    web::{App, Page, Posted, Result, Secret, SignedIn, Tab},
};

const LIFETIMES_IN_DAYS: [(u32, &str); 3] = [(30, "30 days"), (90, "90 days"), (365, "A year")];
const USUAL_DAYS: u32 = 90;

fn lifetime_choices() -> AnyView {
    let choices = LIFETIMES_IN_DAYS.map(|(days, label)| view! { <Choice kind="radio" name="days" value=days.to_string() checked=days == USUAL_DAYS label /> });
    view! { <div class="flex flex-wrap gap-x-6">{choices}</div> }.into_any()
}

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let (policy, wallets) = (holder.default_policy().await?, holder.wallets().await?);
    Ok(Page::in_tab(Tab::Agents, "Make a token").render(&app, || {
        let scope = (scope_fields(&policy, &wallets, &holder.settings().networks), presets::choice(&holder, &policy));
        view! {
            <Heading title="Make a token" lead="For a script, or a client that cannot open a browser. It cannot pay until you allow it." />
            <Form action="/scripts" label="Make the token" needs_script=true>
                <Card><TextField name="name" label="Name" placeholder="Nightly report" /></Card>
                <Group legend="It lasts">{lifetime_choices()}</Group>
                {scope}
            </Form>
        }
    }))
}

/// For the agent's own page.
pub fn renewal(agent: &AgentId, expires_at: Option<Timestamp>) -> AnyView {
    let standing = expires_at.map_or_else(
        || "Its token no longer works.".to_owned(),
        |expiry| format!("Its token works until {}. Making a new one ends it.", words::date_and_time(expiry)),
    );
    let action = format!("/agents/{agent}/token");
    view! {
        <Section title="Token">
            <Card>
                <Form action label="Make a new token" look=Look::Plain needs_script=true>
                    <p class="text-sm text-muted">{standing}</p>
                    {lifetime_choices()}
                </Form>
            </Card>
        </Section>
    }
    .into_any()
}

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    name: String,
    days: u32,
}

impl Wanted {
    fn lifetime(&self) -> Result<Duration> {
        Ok((1..=365)
            .contains(&self.days)
            .then(|| DAY * self.days)
            .ok_or_else(|| Error::invalid("A token lasts from 1 to 365 days."))?)
    }
}

fn shown(holder: &HolderHandle, token: &Token, next: (&str, String)) -> Secret {
    let advice = format!(
        "Copy it now: it is not shown again. Send it to {} as “Authorization: Bearer”.",
        holder.settings().public_url.mcp()
    );
    Secret::to_copy(token, advice, next)
}

pub async fn create(SignedIn(holder): SignedIn, posted: Posted<Wanted>) -> Result<Secret> {
    let (policy, wanted) = (posted.also::<Scope>()?.policy()?, &posted.fields);
    let (agent, token) =
        holder.create_agent(&wanted.name, &policy, wanted.lifetime()?, posted.proof()).await?;
    Ok(shown(
        &holder,
        &token,
        (
            if policy.spending { "Done" } else { "Choose what it may pay" },
            format!("/agents/{agent}?done=connected"),
        ),
    ))
}

pub async fn renew(
    SignedIn(holder): SignedIn,
    Path(id): Path<AgentId>,
    posted: Posted<Wanted>,
) -> Result<Secret> {
    let token = holder.replace_token(&id, posted.fields.lifetime()?, posted.proof()).await?;
    Ok(shown(&holder, &token, ("Done", format!("/agents/{id}"))))
}
