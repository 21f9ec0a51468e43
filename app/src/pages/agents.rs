//! The list of agents.

use axum::{
    extract::{Path, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{ids::AgentId, money::Currency, policy::Mode, time::Timestamp};
use purser_gateway::agents::{Access, Agent};

use crate::{
    ui::{Badge, Empty, Heading, Icon, LinkButton, Rows, Section, Tone, words},
    web::{App, Done, Page, Result, SignedIn, Tab},
};

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let (active, revoked): (Vec<_>, Vec<_>) =
        holder.agents().await?.into_iter().partition(|agent| agent.revoked_at.is_none());
    let access = holder.access_of_agents().await?;
    Ok(Page::in_tab(Tab::Agents, "Agents").render(&app, move || {
        let rows = |agents: &[Agent]| agents.iter().map(|agent| row(agent, access.get(&agent.id), holder.holder().currency, holder.now())).collect::<Vec<_>>();
        let (active, revoked) = (rows(&active), rows(&revoked));
        view! {
            <Heading title="Agents" />
            {if active.is_empty() {
                view! { <Empty icon=Icon::Agent title="No agents yet">"Connect your AI client. It starts unable to spend anything."</Empty> }.into_any()
            } else {
                view! { <Rows>{active}</Rows> }.into_any()
            }}
            <LinkButton href="/connect">"Connect an agent"</LinkButton>
            {(!revoked.is_empty()).then(|| view! { <Section title="No longer connected"><Rows>{revoked}</Rows></Section> })}
        }
    }))
}

/// With what vouches for it, for a client.
pub fn full_name(agent: &Agent, access: Option<&Access>) -> String {
    match access {
        Some(Access::Client { label, .. }) => label.clone(),
        _ => agent.name.clone(),
    }
}

pub fn standing_badge(agent: &Agent, access: Option<&Access>, now: Timestamp) -> AnyView {
    let (tone, label) = match agent.policy.mode {
        _ if matches!(access, Some(Access::Client { is_disconnected: true, .. })) => {
            (Tone::Warn, "Disconnected")
        }
        _ if agent.revoked_at.is_some() => (Tone::Quiet, "Revoked"),
        _ if matches!(access, Some(Access::Script { expires_at: None })) => (Tone::Warn, "Token expired"),
        _ if matches!(access, Some(Access::Key(pass)) if !pass.rules.is_active(now)) => {
            (Tone::Quiet, "Pass inactive")
        }
        _ if !agent.policy.spending => (Tone::Quiet, "Spending off"),
        _ if agent.policy.expires_at.is_some_and(|expiry| expiry <= now) => (Tone::Quiet, "Expired"),
        Mode::AlwaysAsk => (Tone::Good, "Asks first"),
        Mode::Autonomous => (Tone::Warn, "Pays on its own"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

fn row(agent: &Agent, access: Option<&Access>, currency: Currency, now: Timestamp) -> AnyView {
    let detail = match agent.revoked_at {
        Some(revoked_at) => format!("Ended {}", words::ago(revoked_at, now)),
        None if agent.policy.spending => format!("Up to {} a day", currency.show(agent.policy.per_day)),
        None => format!("Connected {}", words::ago(agent.created_at, now)),
    };
    view! {
        <a href=format!("/agents/{}", agent.id) class="flex items-center gap-3 px-4 py-3">
            <span class="min-w-0 flex-1">
                <span class="block font-medium">{full_name(agent, access)}</span>
                <span class="block text-sm text-muted">{detail}</span>
            </span>
            {standing_badge(agent, access, now)}
        </a>
    }
    .into_any()
}

pub async fn revoke(SignedIn(holder): SignedIn, Path(id): Path<AgentId>) -> Result<Done> {
    holder.revoke_agent(&id).await?;
    Ok(Done::to("/agents"))
}
