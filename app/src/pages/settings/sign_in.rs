//! How the holder signs in, and where they are signed in.

use axum::{
    Extension,
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{audit::SignInMethod, ids::SessionId, time::Timestamp};
use purser_gateway::{
    Caller, HolderHandle,
    holders::{Passkey, SignedIn as Session},
};
use serde::de::IgnoredAny;

use crate::{
    islands::{Form, Look},
    ui::{Badge, Card, Heading, Icon, Item, Section, Tone, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

const PAGE: &str = "/settings/sign-in";

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
) -> Result<Response> {
    let (passkeys, sessions) = (holder.passkeys().await?, holder.sessions(&caller.headers).await?);
    let is_linked = holder.is_linked_to_provider().await?;
    Ok(Page::in_tab(Tab::Settings, "Passkeys and sessions").render(&app, || {
        view! {
            <Heading title="Passkeys and sessions" />
            {passkey_list(&passkeys, holder.now())}
            {provider(&holder, is_linked)}
            {session_list(&holder, &sessions)}
        }
    }))
}

fn passkey_list(passkeys: &[Passkey], now: Timestamp) -> AnyView {
    let advice = match passkeys.len() {
        0 => "Once you add a passkey, approving a payment needs it, as it does outside the sandbox.",
        1 => "Add one on a second device, so that losing one does not lock you out.",
        _ => "Removing a passkey signs out your other browsers, and turns off notifications everywhere.",
    };
    let item = |passkey: &Passkey| {
        let name = if passkey.is_synced { "Synced passkey" } else { "Passkey on one device" };
        let detail = format!("{} · added {}", passkey.browser, words::ago(passkey.created_at, now));
        let action = (passkeys.len() > 1).then(|| format!("/passkeys/{}/remove", passkey.id));
        view! {
            <Item icon=Icon::Key name detail>
                {action.map(|action| view! { <Form action label="Remove" look=Look::Small needs_script=true>""</Form> })}
            </Item>
        }
    };
    let items: Vec<_> = passkeys.iter().map(item).collect();
    view! {
        <Section title="Passkeys">
            <Card>
                {items}
                <Form action="/passkeys" label="Add a passkey" look=Look::Plain needs_script=true>
                    <p class="text-sm text-muted">{advice}</p>
                </Form>
            </Card>
        </Section>
    }
    .into_any()
}

fn provider(holder: &HolderHandle, is_linked: bool) -> Option<AnyView> {
    let name = holder.settings().provider.as_ref()?.name.clone();
    let (action, label, about) = match holder.holder().email.as_ref().filter(|_| is_linked) {
        Some(email) => ("/openid/unlink", format!("Stop signing in with {name}"), format!("{email} can sign in, look and decline. Approving always needs a passkey.")),
        None => (
            "/openid/link",
            format!("Link my {name} account"),
            "Its address must be on this server's list. From then on, you and your agents get in only while it stays there.".to_owned(),
        ),
    };
    let form = view! {
        <Section title=name>
            <Card>
                <Form action label look=Look::Plain needs_script=true><p class="text-sm text-muted">{about}</p></Form>
            </Card>
        </Section>
    };
    Some(form.into_any())
}

fn session_list(holder: &HolderHandle, sessions: &[Session]) -> AnyView {
    let item = |session: &Session| {
        let method = match session.method {
            SignInMethod::Passkey => "a passkey",
            SignInMethod::Provider => {
                holder.settings().provider.as_ref().map_or("a provider", |provider| &provider.name)
            }
            SignInMethod::Link => "a link",
        };
        let detail = format!("Signed in with {method}, {}", words::ago(session.created_at, holder.now()));
        let action = if session.is_current {
            view! { <Badge tone=Tone::Good>"This one"</Badge> }.into_any()
        } else {
            view! { <Form action=format!("/sessions/{}/end", session.id) label="End" look=Look::Small needs_script=true>""</Form> }.into_any()
        };
        view! { <Item icon=Icon::Screen name=session.browser.clone() detail>{action}</Item> }
    };
    let items: Vec<_> = sessions.iter().map(item).collect();
    view! {
        <Section title="Where you are signed in">
            <Card>
                {items}
                <Form action="/sign-out-everywhere" label="Sign out everywhere" look=Look::Danger needs_script=true>
                    <p class="text-sm text-muted">"This also turns off notifications on every device. Your agents stay connected."</p>
                </Form>
            </Card>
        </Section>
    }
    .into_any()
}

pub async fn add_passkey(
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    holder.add_passkey(posted.proof(), &caller).await?;
    Ok(Done::to(PAGE))
}

pub async fn remove_passkey(
    SignedIn(holder): SignedIn,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    holder.remove_passkey(&id, posted.proof(), &caller).await?;
    Ok(Done::to(PAGE))
}

pub async fn link_provider(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Done> {
    Ok(holder.link_provider(posted.proof()).await?.into())
}

pub async fn unlink_provider(SignedIn(holder): SignedIn) -> Result<Done> {
    holder.unlink_provider().await?;
    Ok(Done::to(PAGE))
}

pub async fn end_session(
    SignedIn(holder): SignedIn,
    Path(id): Path<SessionId>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    holder.end_session(&id, posted.proof()).await?;
    Ok(Done::to(PAGE))
}

pub async fn sign_out_everywhere(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Done> {
    Ok(Done::to("/sign-in").with(holder.sign_out_everywhere(posted.proof()).await?))
}
