//! One request: the approval page while it waits, and its record afterwards.

use axum::{
    extract::{Path, State},
    http::Method,
    response::{IntoResponse, Response},
};
use leptos::prelude::*;
use purser_domain::{
    B256,
    ids::RequestId,
    policy::Verdict,
    reason::{Code, Reason},
    request::{Authority, Delivery, Request, Status},
    terms::Purpose,
};
use purser_gateway::{
    HolderHandle,
    holders::Wallet,
    payments::{Question, Review},
};
use serde::Deserialize;

use crate::{
    STATE_HEADER,
    islands::{Form, Look},
    ui::{Badge, Fact, LinkButton, Notice, Rows, Section, Tone, headline, status_badge, words},
    web::{App, Done, Page, Posted, Result, SignedIn, Tab},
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
            {review.question.as_ref().map_or_else(|| outcome(&review), |question| decision(&holder, &review, question))}
            {details(&holder, &review, &wallets)}
        }
    }))
}

/// Who wants how much for what.
fn summary(holder: &HolderHandle, review: &Review) -> AnyView {
    let request = &review.report.request;
    let headline = headline(request, holder.holder().currency);
    let verb = match request.status() {
        Status::PendingApproval => "wants to pay",
        Status::Settled => "paid",
        Status::Approved | Status::Submitted | Status::Stuck => "is paying",
        _ => "asked to pay",
    };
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
                <span class="text-muted"><b class="font-semibold text-ink">{review.agent.name.clone()}</b>{format!(" {verb} ")}</span>
                <span class="text-5xl font-semibold leading-tight tracking-tight">{headline.price}</span>
                <span class="text-lg"><span class="text-muted">" to "</span><b class="font-semibold">{headline.payee}</b></span>
            </h1>
            <p class="mb-1 flex justify-center gap-2">
                {status_badge(request)}
                {headline.is_test.then(|| view! { <Badge tone=Tone::Quiet>"Test money"</Badge> })}
            </p>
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

fn decision(holder: &HolderHandle, review: &Review, Question { decision, digest, .. }: &Question) -> AnyView {
    let request = &review.report.request;
    let is_refused = decision.verdict == Verdict::Refuse;
    let is_unusual = decision.reasons.iter().any(|reason| reason.code != Code::AlwaysAsk);
    let why = match decision.verdict {
        Verdict::Refuse => reason_list(Tone::Bad, "This cannot be paid as things stand", &decision.reasons),
        Verdict::Ask => reason_list(
            if is_unusual { Tone::Warn } else { Tone::Good },
            "Why you are being asked",
            &decision.reasons,
        ),
        Verdict::Allow => reason_list(Tone::Good, "Why you were asked", request.reasons()),
    };
    let price = headline(request, holder.holder().currency).price;
    let label = if decision.is_over_limit() {
        format!("Approve {price}, over the limit")
    } else {
        format!("Approve {price}")
    };
    let (path, digest) = (format!("/requests/{}", request.id()), digest.to_string());
    let left = words::span(request.expires_at().unwrap_or_default().since(holder.now()));
    view! {
        {why}
        <div class="flex flex-col gap-3">
            {(!is_refused).then(|| view! {
                <Form action=format!("{path}/approve") label needs_script=true>
                    <input type="hidden" name="digest" value=digest />
                </Form>
            })}
            <Form action=format!("{path}/decline") label="Decline" look=Look::Plain>""</Form>
            <p class="text-center text-sm text-muted">{format!("Expires in {left}. Until you approve, nothing is signed.")}</p>
        </div>
    }
    .into_any()
}

fn outcome(review: &Review) -> AnyView {
    let request = &review.report.request;
    let (tone, title) = match (request.status(), request.delivery()) {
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
    let is_fixable = review.agent.revoked_at.is_none()
        && request.reasons().iter().any(|reason| reason.code.is_in_policy());
    let policy_page = format!("/agents/{}", review.agent.id);
    view! {
        {reason_list(tone, title, request.reasons())}
        {is_fixable.then(|| view! { <LinkButton href=policy_page>"Change this agent's policy"</LinkButton> })}
    }
    .into_any()
}

fn details(holder: &HolderHandle, review: &Review, wallets: &[Wallet]) -> AnyView {
    let (request, networks, currency) =
        (&review.report.request, &holder.settings().networks, holder.holder().currency);
    let Purpose::X402 { method, url, .. } = &request.ask.purpose;
    let mut facts = Vec::new();
    if let Some((transfer, value)) = request.payment() {
        facts.push(("Amount", format!("{} on {}", transfer.amount, networks.name_of(&transfer.network))));
        facts.push(("Network fee", "None for you".to_owned()));
        facts.extend(
            wallets
                .iter()
                .find(|wallet| wallet.id == transfer.wallet)
                .map(|wallet| ("From", wallet.name.clone())),
        );
        if let Some((question, value)) = review.question.as_ref().zip(value) {
            let left = review.agent.policy.per_day.left_after(question.usage.day).left_after(value);
            facts.push(("Leaves this agent", format!("{} for 24 hours", currency.show(left))));
        }
        facts.push(("Payee", transfer.payee.to_string()));
    }
    facts.push(("Resource", format!("{method} {url}")));
    facts.push(("Asked", words::date_and_time(request.ask.created_at)));
    facts.extend(request.authority().map(|authority| {
        (
            "Allowed by",
            if matches!(authority, Authority::Holder { .. }) { "You" } else { "The agent's policy" }
                .to_owned(),
        )
    }));

    let explorer = request.payment().and_then(|(transfer, _)| {
        networks.describe(&transfer.network)?.transaction_url(request.transaction()?)
    });
    let transaction = request.transaction().map(str::to_owned).map(|hash| view! {
        <Fact name="Transaction">
            {match explorer {
                Some(href) => view! { <a href=href rel="noreferrer" class="text-brand underline">{hash}</a> }.into_any(),
                None => hash.into_any(),
            }}
        </Fact>
    });
    let facts: Vec<_> = facts.into_iter().map(|(name, value)| view! { <Fact name>{value}</Fact> }).collect();
    view! { <Section title="Details"><Rows>{facts}{transaction}</Rows></Section> }.into_any()
}

#[derive(Deserialize)]
pub struct Shown {
    digest: B256,
}

pub async fn approve(
    SignedIn(holder): SignedIn,
    Path(id): Path<RequestId>,
    posted: Posted<Shown>,
) -> Result<Done> {
    let request = holder.approve(&id, posted.fields.digest, posted.proof()).await?;
    Ok(Done::to(format!("/requests/{}", request.id())))
}

pub async fn decline(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Done> {
    holder.decline(&id).await?;
    Ok(Done::to("/"))
}
