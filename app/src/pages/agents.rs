//! The list of agents.

use axum::{
    extract::{Path, Query, State},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{ids::AgentId, money::Micros, network::Realm, policy::Mode, time::Timestamp};
use purser_gateway::{
    HolderHandle,
    agents::{Access, Agent, Spending},
    holders::Proof,
};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    islands::Look,
    ui::{Badge, Empty, Heading, Icon, LinkButton, Rows, Section, Tone, limit_meter, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
};

const PAGE_SIZE: usize = 20;

#[derive(Deserialize)]
pub struct Position {
    before: Option<AgentId>,
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    Query(Position { before }): Query<Position>,
) -> Result<Response> {
    let mut agents = holder.agents(before.as_ref(), PAGE_SIZE + 1).await?;
    let has_older = agents.len() > PAGE_SIZE;
    agents.truncate(PAGE_SIZE);
    let older = agents.last().filter(|_| has_older).map(|last| format!("/agents?before={}", last.id));
    let ids: Vec<_> = agents.iter().map(|agent| &agent.id).collect();
    let (access, uses, spending) = (
        holder.access_of(&ids).await?,
        holder.last_uses(&ids).await?,
        holder.spending_of_each(&agents).await?,
    );
    Ok(Page::in_tab(Tab::Agents, "Agents").render(&app, move || {
let rows = |is_revoked| {
    let wanted = agents.iter().zip(&spending).filter(|(agent, _)| agent.revoked_at.is_some() == is_revoked);
    wanted.map(|(agent, spending)| row(&holder, agent, access.get(&agent.id), uses.get(&agent.id).copied(), *spending)).collect::<Vec<_>>()
};
let (active, revoked) = (rows(false), rows(true));
view! {
            <Heading title="Agents" />
            {super::controls::frozen_notice(&holder)}
            {if active.is_empty() && (has_older || before.is_some() || !revoked.is_empty()) {
                ().into_any()
            } else if active.is_empty() {
                view! { <Empty icon=Icon::Agent title="No agents yet">"Connect your AI client. It starts unable to spend anything."</Empty> }.into_any()
            } else {
                view! { <Rows>{active}</Rows> }.into_any()
            }}
            <LinkButton href="/connect">"Connect an agent"</LinkButton>
            {(!revoked.is_empty()).then(|| view! { <Section title="No longer connected"><Rows>{revoked}</Rows></Section> })}
            {older.map(|href| view! { <LinkButton href look=Look::Plain>"Older agents"</LinkButton> })}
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
        _ if access.is_some_and(Access::is_disconnected) => (Tone::Warn, "Disconnected"),
        _ if agent.revoked_at.is_some() => (Tone::Quiet, "Revoked"),
        _ if matches!(access, Some(Access::Script { expires_at: None, .. })) => (Tone::Warn, "Token expired"),
        _ if matches!(access, Some(Access::Key(pass)) if !pass.rules.is_active(now)) => {
            (Tone::Quiet, "Pass inactive")
        }
        _ if !agent.policy.spending && agent.policy.per_payment > Micros::ZERO => (Tone::Warn, "Paused"),
        _ if !agent.policy.spending => (Tone::Quiet, "Spending off"),
        _ if agent.policy.expires_at.is_some_and(|expiry| expiry <= now) => (Tone::Quiet, "Expired"),
        Mode::AlwaysAsk => (Tone::Good, "Asks first"),
        Mode::Autonomous => (Tone::Warn, "Pays on its own"),
    };
    view! { <Badge tone>{label}</Badge> }.into_any()
}

pub fn last_use(agent: &Agent, used_at: Option<Timestamp>, now: Timestamp) -> String {
    match (agent.revoked_at, used_at) {
        (Some(revoked_at), _) => format!("Ended {}", words::ago(revoked_at, now)),
        (_, Some(used_at)) => format!("Last used {}", words::ago(used_at, now)),
        _ => format!("Connected {}, and not used yet", words::ago(agent.created_at, now)),
    }
}

/// Spending against the limits in force, for real money and for test money.
pub fn meters(holder: &HolderHandle, agent: &Agent, spending: Spending, with_month: bool) -> Vec<AnyView> {
    let (settings, currency) = (holder.settings(), holder.holder().currency);
    let limits = settings.ceilings.bound(&agent.policy, &agent.holder.controls);
    let may_use = |realm| {
        limits.per_day > Micros::ZERO
            && settings
                .networks
                .iter()
                .any(|network| network.realm == realm && limits.networks.contains(&network.id))
    };
    let mut meters = Vec::new();
    for (realm, kind) in [(Realm::Main, ""), (Realm::Test, ", test money")] {
        let used = spending.of(realm);
        if may_use(realm) || used.month > Micros::ZERO {
            meters.push(limit_meter(&format!("Last 24 hours{kind}"), used.day, limits.per_day, currency));
            meters.extend(with_month.then(|| {
                limit_meter(&format!("Last 30 days{kind}"), used.month, limits.per_month, currency)
            }));
        }
    }
    meters
}

fn row(
    holder: &HolderHandle,
    agent: &Agent,
    access: Option<&Access>,
    used_at: Option<Timestamp>,
    spending: Spending,
) -> AnyView {
    view! {
        <a href=format!("/agents/{}", agent.id) class="flex flex-col gap-3 px-4 py-3">
            <span class="flex items-center gap-3">
                <span class="min-w-0 flex-1">
                    <span class="block font-medium">{full_name(agent, access)}</span>
                    <span class="block text-sm text-muted">{last_use(agent, used_at, holder.now())}</span>
                </span>
                {standing_badge(agent, access, holder.now())}
            </span>
            {agent.revoked_at.is_none().then(|| meters(holder, agent, spending, false))}
        </a>
    }
    .into_any()
}

pub async fn pause(SignedIn(holder): SignedIn, Path(id): Path<AgentId>) -> Result<Done> {
    holder.set_spending(&id, false, Proof::Session).await?;
    Ok(Done::to(format!("/agents/{id}")))
}

pub async fn resume(
    SignedIn(holder): SignedIn,
    Path(id): Path<AgentId>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    holder.set_spending(&id, true, posted.proof()).await?;
    Ok(Done::to(format!("/agents/{id}")))
}

pub async fn revoke(SignedIn(holder): SignedIn, Path(id): Path<AgentId>) -> Result<Done> {
    holder.revoke_agent(&id).await?;
    Ok(Done::to("/agents"))
}
