//! One request: the approval page while it waits, and its record afterwards.

pub mod answer;
mod details;
pub mod downloads;

use axum::{
    extract::{Path, State},
    http::Method,
    response::{IntoResponse, Response},
};
use leptos::prelude::*;
use purser_domain::{
    ids::RequestId,
    reason::{Code, Reason},
    request::{Delivery, Request, Status},
};
use purser_gateway::{HolderHandle, payments::Review};

use crate::{
    STATE_HEADER,
    ui::{Badge, LinkButton, Notice, Tone, headline, status_badge},
    web::{App, Page, Result, SignedIn, Tab},
};

fn state(request: &Request) -> String {
    format!("{:?} {:?} {}", request.status(), request.delivery(), request.expires_at().unwrap_or_default())
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    method: Method,
    Path(id): Path<RequestId>,
) -> Result<Response> {
    if method == Method::HEAD {
        return Ok([(STATE_HEADER, state(&holder.request(&id).await?))].into_response());
    }
    let (review, wallets) = (holder.review(&id).await?, holder.wallets().await?);
    let request = &review.report.request;
    let mut page = match review.question {
        Some(_) => Page::in_tab(Tab::Inbox, "Approve this payment?"),
        None => Page::in_tab(Tab::Activity, "Request"),
    };
    if !request.is_answered() || request.steps().iter().any(|step| step.is_open()) {
        page = page.live(state(request));
    }
    Ok(page.render(&app, || {
        view! {
            {summary(&holder, &review)}
            {review.question.as_ref().map_or_else(|| outcome(&review), |question| answer::forms(&holder, &review, question))}
            {details::facts(&holder, &review, &wallets)}
            {details::content(&review)}
        }
    }))
}

/// Who wants how much for what.
fn summary(holder: &HolderHandle, review: &Review) -> AnyView {
    let request = &review.report.request;
    let headline = headline(request, holder.holder().currency);
    let refunder =
        request.ask.purpose.sale().filter(|_| review.agent.is_none()).map(|sale| sale.merchant_name.as_str());
    let who = review.agent.as_ref().map(|agent| agent.name.as_str()).or(refunder).unwrap_or("You").to_owned();
    let verb = match request.status() {
        Status::PendingApproval if refunder.is_some() => "wants to refund",
        Status::Settled if refunder.is_some() => "refunded",
        _ if refunder.is_some() => "asked to refund",
        Status::PendingApproval if review.agent.is_none() => "are withdrawing",
        Status::Settled if review.agent.is_none() => "withdrew",
        _ if review.agent.is_none() => "asked to withdraw",
        Status::PendingApproval => "wants to pay",
        Status::Settled => "paid",
        Status::Approved | Status::Submitted | Status::Stuck => "is paying",
        _ => "asked to pay",
    };
    // A look-alike address differs only in the middle, so a transfer shows all of it.
    let address = request.payment().filter(|_| request.ask.purpose.is_transfer()).map(|(transfer, _)| {
        view! { <p class="rounded-xl bg-canvas px-4 py-3 font-mono text-sm">{transfer.payee.to_string()}</p> }
    });
    let quote = |whose: &'static str, words: &Option<String>| {
        words.clone().map(|words| {
            view! {
                <figure class="rounded-xl bg-canvas px-4 py-3 text-left">
                    <figcaption class="text-xs text-muted">{whose}</figcaption>
                    <blockquote class="mt-0.5">{format!("“{words}”")}</blockquote>
                </figure>
            }
        })
    };
    view! {
        <div class="flex flex-col gap-3 rounded-2xl border border-line bg-card p-4 pt-6 text-center">
            <h1 class="flex flex-col gap-1">
                <span class="text-muted"><b class="font-semibold text-ink">{who}</b>{format!(" {verb} ")}</span>
                <span class="text-5xl font-semibold leading-tight tracking-tight">{headline.price}</span>
                <span class="text-lg"><span class="text-muted">" to "</span><b class="font-semibold">{headline.payee}</b></span>
            </h1>
            <p class="mb-1 flex flex-wrap justify-center gap-2">
                {status_badge(request)}
                {request.ask.purpose.merchant().filter(|sale| !sale.is_verified).map(|_| view! { <Badge tone=Tone::Quiet>"Unverified merchant"</Badge> })}
                {headline.is_test.then(|| view! { <Badge tone=Tone::Quiet>"Test money"</Badge> })}
            </p>
            {address}
            {quote("For, in the seller's words", &request.ask.description)}
            {quote("Why, in the agent's words", &request.ask.reason)}
        </div>
    }
    .into_any()
}

fn reason_list(tone: Tone, title: &'static str, reasons: &[Reason]) -> AnyView {
    let items: Vec<_> = reasons.iter().map(|reason| view! { <li>{reason.message.clone()}</li> }).collect();
    let list =
        (!items.is_empty()).then(|| view! { <ul class="flex list-disc flex-col gap-1 pl-4">{items}</ul> });
    view! { <Notice tone><p class="font-semibold">{title}</p>{list}</Notice> }.into_any()
}

fn outcome(review: &Review) -> AnyView {
    let request = &review.report.request;
    // With no seller to answer, all there is to know is what the chain shows.
    let is_transfer = request.ask.purpose.site().is_none();
    let (tone, title) = match (request.status(), request.delivery()) {
        (Status::Settled, _) if is_transfer => (Tone::Good, "Sent, and confirmed by the network."),
        (Status::Approved | Status::Submitted, _) if is_transfer => {
            (Tone::Good, "On its way. Waiting for the network to confirm it.")
        }
        (Status::Stuck, _) if is_transfer => {
            (Tone::Warn, "The network has not taken this yet. Purser keeps trying.")
        }
        (Status::Failed, _) if request.transaction().is_some() => {
            (Tone::Warn, "Nothing was sent. Only the network's fee was paid.")
        }
        (Status::Settled, Delivery::Delivered) => (Tone::Good, "Paid, and the agent has what it bought."),
        (Status::Settled, Delivery::Pending) => (Tone::Good, "Paid. Waiting for the seller to deliver."),
        (Status::Settled, Delivery::NotDelivered) => {
            (Tone::Bad, "The seller took the payment and did not deliver.")
        }
        (Status::Approved, _) => (Tone::Good, "Approved. Purser is paying the seller."),
        (Status::Submitted, _) => (Tone::Good, "Sent to the seller. Waiting for the network to confirm it."),
        (Status::Stuck, _) => (
            Tone::Warn,
            "The seller may still collect this payment, so it counts against your limits. This resolves by itself.",
        ),
        (Status::Partial, _) => (Tone::Bad, "Only part of this request went through."),
        (Status::Rejected, _) => (Tone::Warn, "Nothing was paid."),
        (Status::PendingApproval | Status::Expired | Status::Failed | Status::Cancelled, _) => {
            (Tone::Warn, "No money moved.")
        }
    };
    let because = |lifts: fn(Code) -> bool| request.reasons().iter().any(|reason| lifts(reason.code));
    let agent =
        review.agent.as_ref().filter(|agent| agent.revoked_at.is_none() && because(Code::is_in_policy));
    let pass_page = request
        .ask
        .purpose
        .pass()
        .filter(|_| because(Code::is_in_pass))
        .map(|pass| format!("/passes/{pass}"));
    let policy_page = agent.map(|agent| format!("/agents/{}", agent.id));
    view! {
        {reason_list(tone, title, request.reasons())}
        {policy_page.map(|href| view! { <LinkButton href>"Change this agent's policy"</LinkButton> })}
        {pass_page.map(|href| view! { <LinkButton href>"Open its pass"</LinkButton> })}
        {because(Code::is_in_controls).then(|| view! { <LinkButton href="/settings">"Open settings"</LinkButton> })}
    }
    .into_any()
}
