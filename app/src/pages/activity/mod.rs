//! Past requests, newest first.

pub mod export;
mod filter;
pub mod spending;

use axum::{
    extract::{Query, State},
    response::Response,
};
use filter::Asked;
use leptos::prelude::*;

use crate::{
    islands::Look,
    ui::{Empty, Heading, Icon, LinkButton, Rows, Section, Segments, request_row, words},
    web::{App, Page, Result, SignedIn, Tab},
};

const PAGE_SIZE: usize = 30;
/// The newest. An older agent's requests are reached from its own page, or by its name.
const AGENTS_OFFERED: usize = 20;

fn head(current: &'static str) -> AnyView {
    let links = vec![("Requests", "/activity".to_owned()), ("Spending", "/activity/spending".to_owned())];
    view! { <Heading title="Activity" /><Segments label="Activity" links current /> }.into_any()
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Query(asked): Query<Asked>,
) -> Result<Response> {
    let filter = asked.filter()?;
    let (found, mut agents) = (
        holder.search(&filter, PAGE_SIZE, Some(&asked.before)).await?,
        holder.agents(None, AGENTS_OFFERED).await?,
    );
    if let Some(chosen) = filter.agent.filter(|chosen| agents.iter().all(|agent| agent.id != *chosen)) {
        agents.extend(holder.agent(&chosen).await.ok());
    }
    Ok(Page::in_tab(Tab::Activity, "Activity").render(&app, move || {
        let day_of = |listed: &purser_gateway::payments::Listed| listed.request.ask.created_at.start_of_day();
        let days = found.items.chunk_by(|a, b| day_of(a) == day_of(b)).filter_map(|day| {
            let rows: Vec<_> = day
                .iter()
                .map(|listed| request_row(listed, holder.holder().currency, holder.now()))
                .collect();
            let title = words::day(day_of(day.first()?), holder.now());
            Some(view! { <Section title><Rows>{rows}</Rows></Section> })
        });
        let is_first_visit = found.items.is_empty() && asked.query().is_empty();
        let empty = found.items.is_empty().then(|| {
            let (title, advice) = match found.next {
                _ if is_first_visit => (
                    "No requests yet",
                    "Connect an agent and ask it to buy something. Every request is kept here, paid or not.",
                ),
                Some(_) => ("Nothing matches so far", "There are older requests still to look through."),
                None => ("Nothing matches", "Try fewer words, or other filters."),
            };
            view! { <Empty icon=Icon::List title>{advice}</Empty> }
        });
        let older = found.next.as_ref().map(|next| format!("/activity?before={next}&{}", asked.query()));
        let export = (!found.items.is_empty()).then(|| format!("/activity.csv?{}", asked.query()));
        view! {
            {head("Requests")}
            {(!is_first_visit).then(|| asked.form(&agents))}
            {days.collect::<Vec<_>>()}
            {empty}
            {older.map(|href| view! { <LinkButton href look=Look::Plain>"Older requests"</LinkButton> })}
            {export.map(|href| view! { <LinkButton href look=Look::Plain>"Download as CSV"</LinkButton> })}
        }
    }))
}
