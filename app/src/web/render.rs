//! The document around every page.

use std::sync::Arc;

use axum::{
    http::header,
    response::{Html, IntoResponse, Response},
};
use hydration_context::SsrSharedContext;
use leptos::{
    nonce::{provide_nonce, use_nonce},
    prelude::*,
};

use super::App;
use crate::{
    STATE_HEADER,
    islands::Live,
    ui::{Icon, TabBar, TopBar},
};

/// Leptos would wait for the browser to be idle, which a busy phone may not be, and Approve is off until then.
const HYDRATE_AT_ONCE: &str = "delete window.requestIdleCallback";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Inbox,
    Activity,
    Agents,
    Wallets,
    Settings,
}

impl Tab {
    pub const ALL: [(Self, &str, &str, Icon); 5] = [
        (Self::Inbox, "Inbox", "/", Icon::Inbox),
        (Self::Activity, "Activity", "/activity", Icon::List),
        (Self::Agents, "Agents", "/agents", Icon::Agent),
        (Self::Wallets, "Wallets", "/wallets", Icon::Wallet),
        (Self::Settings, "Settings", "/settings", Icon::Sliders),
    ];
}

pub struct Page {
    title: String,
    tab: Option<Tab>,
    state: Option<String>,
}

impl Page {
    pub fn in_tab(tab: Tab, title: impl Into<String>) -> Self {
        Self { tab: Some(tab), ..Self::bare(title) }
    }

    /// For someone who is not signed in.
    pub fn bare(title: impl Into<String>) -> Self {
        Self { title: title.into(), tab: None, state: None }
    }

    /// The page reloads itself once its state is no longer `state`.
    pub fn live(self, state: String) -> Self {
        Self { state: Some(state), ..self }
    }

    /// What a live page answers to `HEAD`, without being rendered.
    pub fn state_only(state: String) -> Response {
        [(STATE_HEADER, state)].into_response()
    }

    pub fn render<V: IntoView + 'static>(self, app: &App, content: impl FnOnce() -> V) -> Response {
        let state = self.state.clone().map(|state| [(STATE_HEADER, state)]);
        let owner = Owner::new_root(Some(Arc::new(SsrSharedContext::new_islands())));
        let (nonce, html) = owner.with(|| {
            provide_nonce();
            (
                use_nonce().map(|nonce| nonce.to_string()).unwrap_or_default(),
                self.document(app, content().into_any()).to_html(),
            )
        });
        owner.unset_with_forced_cleanup();
        let policy = format!(
            "default-src 'self'; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        );
        ([(header::CONTENT_SECURITY_POLICY, policy)], state, Html(html)).into_response()
    }

    fn document(self, app: &App, content: AnyView) -> AnyView {
        let Self { title, tab, state } = self;
        let options = LeptosOptions::builder().output_name("app").site_pkg_dir(app.bundle_path).build();
        // Without scripts, a page that waits on someone else looks again by itself.
        let refresh = (state.is_some() && tab.is_none())
            .then(|| view! { <noscript><meta http-equiv="refresh" content="3" /></noscript> });
        view! {
            <!DOCTYPE html>
            <html lang="en">
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover" />
                    <title>{format!("{title} · Purser")}</title>
                    <link rel="stylesheet" href=format!("/{}/app.css", app.bundle_path) />
                    <meta name="theme-color" content="#f4f5f2" media="(prefers-color-scheme: light)" />
                    <meta name="theme-color" content="#0d1413" media="(prefers-color-scheme: dark)" />
                    <link rel="icon" href="/icon.svg" />
                    <link rel="apple-touch-icon" href="/icon.png" />
                    <link rel="manifest" href="/manifest.webmanifest" />
                    <script nonce=use_nonce()>{HYDRATE_AT_ONCE}</script>
                    <HydrationScripts options islands=true />
                    {refresh}
                </head>
                <body class="min-h-screen bg-canvas text-ink">
                    <TopBar tab is_sandbox=app.is_sandbox />
                    <main class="mx-auto flex max-w-xl flex-col gap-5 px-4 pb-28 pt-2 md:pt-8">{content}</main>
                    {tab.map(|tab| view! { <TabBar tab /> })}
                    {state.map(|state| view! { <Live state in_background=tab.is_none() /> })}
                </body>
            </html>
        }
        .into_any()
    }
}
