//! Signing up from a link, signing in, and signing out.

use axum::{
    Extension,
    extract::{Path, Query, State},
    http::HeaderMap,
    response::Response,
};
use leptos::prelude::*;
use purser_domain::money::Currency;
use purser_gateway::{
    Caller,
    holders::{Arrival, Callback, NewHolder},
};
use serde::Deserialize;

use crate::{
    islands::{Form, Look},
    ui::{Card, Choice, Group, Heading, LinkButton, Notice, TextField, Tone},
    web::{App, Done, Page, Posted, Result, SignedIn},
};

pub async fn welcome_page(State(app): State<App>, Path(token): Path<String>) -> Result<Response> {
    app.visitor.check_invitation(&token).await?;
    Ok(Page::bare("Welcome").render(&app, || {
        view! {
            <Heading title="Welcome to Purser" lead="Your AI agents can pay for things, within limits that only you can raise." />
            <Form action=format!("/welcome/{}", token.trim()) label="Create my passkey" needs_script=true>
                <Card>
                    <TextField name="name" label="Your name" hint="It labels the passkey on your devices." />
                </Card>
                <Group legend="Count limits in">
                    <Choice kind="radio" name="currency" value="USD" checked=true label="US dollars" />
                    <Choice kind="radio" name="currency" value="EUR" checked=false label="Euros" />
                </Group>
                <p class="px-1 text-sm text-muted">
                    "A passkey is your fingerprint, face or screen lock. You use it to sign in and to approve payments. There is no password."
                </p>
            </Form>
            <p class="text-center text-sm text-muted">"Already have an account here? "<a href="/sign-in" class="font-medium text-brand underline">"Sign in with its passkey"</a></p>
        }
    }))
}

#[derive(Deserialize)]
pub struct SignUp {
    name: String,
    currency: Currency,
}

pub async fn sign_up(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
    posted: Posted<SignUp>,
) -> Result<Done> {
    let new = NewHolder { name: &posted.fields.name, currency: posted.fields.currency };
    Ok(Done::to("/start").with(app.visitor.sign_up(&token, &new, posted.answer, &caller).await?))
}

#[derive(Deserialize)]
pub struct Next {
    #[serde(default)]
    next: String,
}

pub async fn sign_in_page(State(app): State<App>, Query(Next { next }): Query<Next>) -> Response {
    let is_sandbox = app.is_sandbox;
    let provider = app.visitor.settings().provider.as_ref().map(|provider| {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", &next).finish();
        (format!("/sign-in/openid?{query}"), format!("Sign in with {}", provider.name))
    });
    Page::bare("Sign in").render(&app, move || {
        view! {
            <Heading title="Sign in" lead="Use the passkey that you made for this Purser." />
            {is_sandbox.then(|| view! {
                <Notice tone=Tone::Warn>"In the sandbox, open the sign-in link that was printed when it started. A passkey works once you have added one."</Notice>
            })}
            <Form action="/sign-in" label="Sign in with a passkey" needs_script=true>
                <input type="hidden" name="next" value=next />
            </Form>
            {provider.map(|(href, label)| view! { <LinkButton href look=Look::Plain>{label}</LinkButton> })}
            <p class="text-center text-sm text-muted">"Lost your passkeys? Whoever runs this server can give you a recovery link."</p>
        }
    })
}

/// Resolved as a browser would, so that no spelling of another site gets through.
fn back_to(app: &App, next: &str) -> Done {
    let home = app.visitor.settings().public_url.url();
    let next =
        home.join(next).ok().filter(|next| next.origin() == home.origin() && next.scheme() == home.scheme());
    Done::to(next.as_ref().unwrap_or(home).as_str())
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    posted: Posted<Next>,
) -> Result<Done> {
    Ok(back_to(&app, &posted.fields.next).with(app.visitor.sign_in(posted.answer, &caller).await?))
}

pub async fn begin_openid(State(app): State<App>, Query(Next { next }): Query<Next>) -> Result<Done> {
    Ok(app.visitor.begin_openid(&next).await?.into())
}

pub async fn finish_openid(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(callback): Query<Callback>,
) -> Result<Done> {
    Ok(match app.visitor.finish_openid(callback, &caller).await? {
        Arrival::SignedIn { session, next } => back_to(&app, &next).with(session),
        Arrival::Newcomer(link) => Done::to(link),
        Arrival::Linked => Done::to("/settings/sign-in"),
    })
}

pub async fn sign_out(SignedIn(holder): SignedIn, headers: HeaderMap) -> Result<Done> {
    Ok(Done::to("/sign-in").with(holder.sign_out(&headers).await?))
}
