//! The page behind an operator's recovery link.

use axum::{
    Extension,
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_gateway::Caller;
use serde::de::IgnoredAny;

use crate::{
    islands::Form,
    ui::{Heading, Notice, Tone},
    web::{App, Done, Page, Posted, Result},
};

pub async fn page(State(app): State<App>, Path(token): Path<String>) -> Result<Response> {
    let (_, name) = app.visitor.check_recovery(&token).await?;
    Ok(Page::bare("Recover your account").render(&app, || {
        view! {
            <Heading title="Recover your account" lead=format!("Make a new passkey for {name}. Your wallets and agents stay as they are.") />
            <Form action=format!("/recover/{}", token.trim()) label="Create my new passkey" needs_script=true>
                <Notice tone=Tone::Warn>"Your old passkeys stop working, and every other browser is signed out. Afterwards, check your agents for any that you do not know."</Notice>
            </Form>
        }
    }))
}

pub async fn recover(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    Ok(Done::to("/agents").with(app.visitor.recover(&token, posted.answer, &caller).await?))
}
