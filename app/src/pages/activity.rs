//! Past requests, newest first.

use axum::{
    extract::{Query, State},
    response::Response,
};
use leptos::prelude::*;
use serde::Deserialize;

use crate::{
    islands::Look,
    ui::{Empty, Heading, Icon, LinkButton, Rows, request_row},
    web::{App, Page, Result, SignedIn, Tab},
};

const PAGE_SIZE: usize = 30;

#[derive(Deserialize)]
pub struct Position {
    before: Option<String>,
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Query(position): Query<Position>,
) -> Result<Response> {
    let history = holder.history(PAGE_SIZE, position.before.as_deref()).await?;
    Ok(Page::in_tab(Tab::Activity, "Activity").render(&app, move || {
        let rows: Vec<_> = history.items.iter().map(|listed| request_row(listed, holder.holder().currency, holder.now())).collect();
        view! {
            <Heading title="Activity" />
            {if rows.is_empty() {
                view! { <Empty icon=Icon::List title="No requests yet">"Connect an agent and ask it to buy something. Every request is kept here, paid or not."</Empty> }.into_any()
            } else {
                view! { <Rows>{rows}</Rows> }.into_any()
            }}
            {history.next.map(|next| view! { <LinkButton href=format!("/activity?before={next}") look=Look::Plain>"Older requests"</LinkButton> })}
        }
    }))
}
