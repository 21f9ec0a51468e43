//! Where an agent stands apart from its policy: the leases that it holds, and the limits that it has lowered.

use axum::extract::Path;
use leptos::prelude::*;
use purser_domain::{
    ids::{AgentId, LeaseId},
    policy::{Lease, Limit},
};
use purser_gateway::{HolderHandle, agents::Agent};
use serde::de::IgnoredAny;

use crate::{
    islands::{Form, Look},
    ui::{Card, Section, words},
    web::{Done, Posted, Result, SignedIn},
};

pub(super) fn show(holder: &HolderHandle, agent: &Agent, leases: &[Lease]) -> AnyView {
    let (currency, path) = (holder.holder().currency, format!("/agents/{}", agent.id));
    let leases: Vec<_> = leases
        .iter()
        .map(|lease| {
            let payee = lease
                .site
                .as_ref()
                .map(ToString::to_string)
                .or(lease.merchant.map(|id| format!("Merchant {id}")))
                .unwrap_or_else(|| lease.payee.short());
            let left = format!(
                "{} of {} left, for {}",
                currency.show(lease.left()),
                currency.show(lease.total),
                words::span(lease.expires_at.since(holder.now()))
            );
            let action = format!("{path}/leases/{}/end", lease.id);
            view! {
                <div class="flex items-center gap-3">
                    <span class="min-w-0 flex-1">
                        <span class="block font-medium">{payee}</span>
                        <span class="block text-sm text-muted">{left}</span>
                    </span>
                    <Form action label="End" look=Look::Small>""</Form>
                </div>
            }
        })
        .collect();
    let lowered: Vec<_> = agent
        .tightening
        .iter()
        .map(|(limit, value)| {
            let text = match limit {
                Limit::PerPayment => format!("{} a payment", currency.show(value)),
                Limit::PerDay => format!("{} in 24 hours", currency.show(value)),
                Limit::PerMonth => format!("{} in 30 days", currency.show(value)),
                Limit::PerMinute => format!("{value} payments a minute"),
                Limit::SlippageBps => format!("{value} basis points of slippage"),
                Limit::DeadlineSeconds => format!("{value} seconds for a payment to complete"),
            };
            view! { <li>{format!("At most {text}")}</li> }
        })
        .collect();
    view! {
        {(!leases.is_empty()).then(|| view! { <Section title="Leases: paid without asking"><Card>{leases}</Card></Section> })}
        {(!lowered.is_empty()).then(|| view! {
            <Section title="Limits that it set for itself">
                <Card>
                    <Form action=format!("{path}/lift") label="Lift these" look=Look::Plain needs_script=true>
                        <ul class="list-disc pl-4">{lowered}</ul>
                    </Form>
                </Card>
            </Section>
        })}
    }
    .into_any()
}

pub async fn end_lease(
    SignedIn(holder): SignedIn,
    Path((agent, lease)): Path<(AgentId, LeaseId)>,
) -> Result<Done> {
    holder.end_lease(&lease).await?;
    Ok(Done::to(format!("/agents/{}", holder.agent(&agent).await?.id)))
}

pub async fn lift(
    SignedIn(holder): SignedIn,
    Path(agent): Path<AgentId>,
    posted: Posted<IgnoredAny>,
) -> Result<Done> {
    holder.lift_tightening(&agent, posted.proof()).await?;
    Ok(Done::to(format!("/agents/{agent}")))
}
