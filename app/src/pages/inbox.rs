//! The home page: what waits for an answer, what is left to set up, and what happened last.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_gateway::{HolderHandle, secrets::hash_token};

use crate::{
    ui::{Empty, Heading, Icon, LinkRow, Rows, Section, request_row, words},
    web::{App, Page, Result, SignedIn, Tab},
};

const RECENT: usize = 3;

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let (currency, now) = (holder.holder().currency, holder.now());
    let waiting = holder.inbox().await?;
    let mut recent = holder.history(RECENT + waiting.len().min(50), None).await?.items;
    let undelivered = holder.undelivered().await?;
    recent.retain(|listed| {
        listed.request.expires_at().is_none() && listed.request.paid_undelivered_at().is_none()
    });
    recent.truncate(RECENT);
    let steps = next_steps(&holder, !recent.is_empty() || app.is_sandbox).await?;

    let state: String = waiting
        .iter()
        .chain(&undelivered)
        .chain(&recent)
        .map(|listed| format!("{}{:?}", listed.request.id(), listed.request.status()))
        .collect();
    let lead = match waiting.len() as u64 {
        0 => "You are all caught up.".to_owned(),
        count => format!("{} waiting for your answer.", words::count(count, "request")),
    };
    Ok(Page::in_tab(Tab::Inbox, "Inbox").live(hash_token(&state).to_string()).render(&app, move || {
        let rows = |list: &[_]| list.iter().map(|listed| request_row(listed, currency, now)).collect::<Vec<_>>();
        let undelivered = rows(&undelivered);
        let (waiting, recent, steps) = (rows(&waiting), rows(&recent), steps.into_iter().map(step).collect::<Vec<_>>());
        view! {
            <Heading title="Inbox" lead />
            {super::controls::frozen_notice(&holder)}
            {if waiting.is_empty() {
                view! { <Empty icon=Icon::Inbox title="Nothing to approve">"When an agent asks to pay for something, it appears here."</Empty> }.into_any()
            } else {
                view! { <Rows>{waiting}</Rows> }.into_any()
            }}
            {(!undelivered.is_empty()).then(|| view! { <Section title="Paid, and the seller did not deliver"><Rows>{undelivered}</Rows></Section> })}
            {(!steps.is_empty()).then(|| view! { <Section title="Get set up"><Rows>{steps}</Rows></Section> })}
            {(!recent.is_empty()).then(|| view! { <Section title="Recent"><Rows>{recent}</Rows></Section> })}
        }
    }))
}

struct Step {
    icon: Icon,
    title: &'static str,
    hint: &'static str,
    href: &'static str,
}

async fn next_steps(holder: &HolderHandle, is_under_way: bool) -> Result<Vec<Step>> {
    let has_agent = holder.agents().await?.iter().any(|agent| agent.revoked_at.is_none());
    let steps = [
        (
            !has_agent,
            Step {
                icon: Icon::Agent,
                title: "Connect an agent",
                hint: "Claude, ChatGPT or any MCP client",
                href: "/connect",
            },
        ),
        (
            holder.devices().await?.is_empty(),
            Step {
                icon: Icon::Bell,
                title: "Turn on notifications",
                hint: "Hear at once when an agent asks",
                href: "/settings",
            },
        ),
        (
            !has_agent && !is_under_way,
            Step {
                icon: Icon::Wallet,
                title: "Add money",
                hint: "Send USDC to your wallet's address",
                href: "/wallets",
            },
        ),
    ];
    Ok(steps.into_iter().filter_map(|(is_due, step)| is_due.then_some(step)).collect())
}

fn step(Step { icon, title, hint, href }: Step) -> AnyView {
    view! { <LinkRow href icon name=title detail=hint /> }.into_any()
}
