//! The page that an AI client opens. It shows a code, and nothing on it grants access.

use axum::{
    Extension,
    extract::{Query, State, rejection::QueryRejection},
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
};
use leptos::prelude::*;
use purser_gateway::{
    Caller, Error,
    oauth::{AuthorizeRequest, Consent, OAuthError},
};

use crate::{
    STATE_HEADER,
    islands::CopyButton,
    ui::{Card, Fact, Heading, Rows},
    web::{App, Page, Result},
};

pub async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    query: std::result::Result<Query<AuthorizeRequest>, QueryRejection>,
) -> Result<Response> {
    let Query(request) = query.map_err(Error::invalid)?;
    let (code, client_label, redirect_uri, set_cookie) = match app.visitor.authorize(&request, &caller).await
    {
        Ok(Consent::Waiting { code, client_label, redirect_uri, set_cookie }) => {
            (code, client_label, redirect_uri, set_cookie)
        }
        Ok(Consent::Connected { client_label }) => {
            let lead = format!("{client_label} is connected. You can close this page.");
            return Ok(Page::bare("Connected").render(&app, || view! { <Heading title="Connected" lead /> }));
        }
        Ok(Consent::Finished(url)) => return Ok(Redirect::to(url.as_str()).into_response()),
        Err(OAuthError::Protocol(_, description)) => return Err(Error::Invalid(description).into()),
        Err(OAuthError::Gateway(error)) => return Err(error.into()),
    };
    let connect_page = format!("{}/connect", app.visitor.settings().public_url);
    let page = Page::bare("Your code").live(code.clone()).render(&app, || {
        view! {
            <Heading title="Enter this code in Purser" lead=format!("{client_label} wants to connect.") />
            <Card>
                <p id="user-code" class="pt-4 text-center font-mono text-4xl font-semibold tracking-widest">{code.clone()}</p>
                <div class="flex justify-center"><CopyButton text=code label="Copy code" /></div>
                <p class="pb-2 text-center text-sm text-muted">
                    "On any device where you are signed in, go to "
                    <a href="/connect" target="_blank" class="font-medium text-brand underline">{connect_page}</a>
                    " and enter it. Keep this page open: it carries on by itself."
                </p>
            </Card>
            <Rows>
                <Fact name="Returns to">{redirect_uri.to_string()}</Fact>
                <Fact name="Code lasts">"10 minutes"</Fact>
            </Rows>
            <p class="text-center text-sm text-muted">"If you have approved it and nothing happens, "<a href="" class="font-medium text-brand underline">"continue"</a>"."</p>
        }
    });
    Ok(([(header::SET_COOKIE, set_cookie)], page).into_response())
}

/// Lets the page look without collecting, which only a real navigation may do.
pub async fn state(
    State(app): State<App>,
    headers: HeaderMap,
    Query(request): Query<AuthorizeRequest>,
) -> Result<Response> {
    Ok(app
        .visitor
        .waiting_code(&request, &headers)
        .await?
        .map(|code| [(STATE_HEADER, code)])
        .map_or_else(|| ().into_response(), IntoResponse::into_response))
}
