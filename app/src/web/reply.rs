//! What handlers answer, and how that reaches a browser with or without scripts.

use axum::{
    Extension, Json,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use leptos::prelude::*;
use purser_gateway::{
    Error,
    holders::{Departure, Session},
    secrets::Token,
};
use serde_json::json;

use super::{App, Page};
use crate::{
    islands::{Outline, Secret},
    ui::{Empty, Icon, LinkButton},
};

pub type Result<T> = std::result::Result<T, Failure>;

/// A form was accepted, and this is where the browser goes next.
pub struct Done {
    to: String,
    set_cookie: Option<String>,
}

#[derive(Clone)]
struct GoTo(String);

impl Done {
    pub fn to(path: impl Into<String>) -> Self {
        Self { to: path.into(), set_cookie: None }
    }

    pub fn with(self, session: Session) -> Self {
        self.setting(session.0)
    }

    pub fn setting(self, cookie: String) -> Self {
        Self { set_cookie: Some(cookie), ..self }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        let cookie = self.set_cookie.map(|cookie| [(header::SET_COOKIE, cookie)]);
        (cookie, Extension(GoTo(self.to.clone())), Redirect::to(&self.to)).into_response()
    }
}

impl From<Departure> for Done {
    fn from(departure: Departure) -> Self {
        Self { to: departure.to.into(), set_cookie: Some(departure.set_cookie) }
    }
}

impl Secret {
    pub fn to_copy(token: &Token, advice: String, (label, href): (&str, String)) -> Self {
        Self { text: token.expose().to_owned(), sequel: Some((advice, label.to_owned(), href)) }
    }
}

impl IntoResponse for Secret {
    fn into_response(self) -> Response {
        Json(json!({ "secret": self })).into_response()
    }
}

impl IntoResponse for Outline {
    fn into_response(self) -> Response {
        Json(json!({ "outline": self })).into_response()
    }
}

#[derive(Clone)]
pub enum Failure {
    SignedOut { back_to: Option<String> },
    Refused(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        match self {
            Self::SignedOut { back_to } => {
                let next = back_to
                    .filter(|path| path != "/")
                    .map(|path| url::form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>());
                Done::to(next.map_or_else(|| "/sign-in".into(), |next| format!("/sign-in?next={next}")))
                    .into_response()
            }
            Self::Refused(error) => (error.http_status(), Extension(error), ()).into_response(),
        }
    }
}

/// Turns away posts from other sites, then gives the outcome as JSON to the form island, or as a page.
pub async fn present(State(app): State<App>, request: Request, next: Next) -> Response {
    let origin = app.visitor.settings().public_url.origin();
    let headers = request.headers();
    let says = |name, expected: &str| headers.get(name).is_some_and(|value| value == expected);
    let is_post = !request.method().is_safe();
    let wants_json = is_post && says(header::ACCEPT, "application/json");
    let mut response = if is_post && !says(header::ORIGIN, origin) {
        let refusal = Error::Invalid(format!("This form must be sent from {origin}."));
        (StatusCode::FORBIDDEN, Extension(refusal), ()).into_response()
    } else {
        next.run(request).await
    };

    let error = response.extensions_mut().remove::<Error>();
    let (status, json) = match (response.extensions_mut().remove::<GoTo>(), error) {
        (Some(GoTo(to)), _) if wants_json => (StatusCode::OK, json!({ "goTo": to })),
        (_, Some(Error::PasskeyNeeded(prompt))) if wants_json => {
            (StatusCode::OK, json!({ "passkey": prompt }))
        }
        (_, Some(error)) if wants_json => (response.status(), json!({ "problem": error.to_string() })),
        (_, Some(error)) => {
            return (response.status(), problem_page(&app, error.to_string())).into_response();
        }
        _ => return response,
    };
    let cookie = response
        .headers()
        .get(header::SET_COOKIE)
        .map(|cookie| [(header::SET_COOKIE, HeaderValue::clone(cookie))]);
    (status, cookie, Json(json)).into_response()
}

fn problem_page(app: &App, problem: String) -> Response {
    Page::bare("That did not work").render(app, || {
        view! {
            <h1 class="sr-only">"That did not work"</h1>
            <Empty icon=Icon::Alert title="That did not work">{problem}</Empty>
            <LinkButton href="/">"Go to Purser"</LinkButton>
        }
    })
}
