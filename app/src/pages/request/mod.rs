//! One request: the approval page while it waits, and its record afterwards.

pub mod answer;
mod details;
pub mod downloads;
pub mod escrow;
mod outcome;
mod question;
mod route;
pub mod summary;

use axum::{
    extract::{Path, RawQuery, State},
    http::{HeaderMap, Method},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::{ids::RequestId, reason::Reason, request::Request};

use super::settings::devices;
use crate::{
    ui::{Icon, LinkRow, Notice, Rows, Tone, words},
    web::{App, Page, Result, SignedIn, Tab},
};

/// A request that joins the burst changes nothing here: the amount must not move under the holder's thumb.
fn state(request: &Request) -> String {
    let escrow = request.escrow.as_ref().map(|escrow| escrow.stage);
    format!(
        "{:?} {:?} {} {escrow:?} {:?}",
        request.status(),
        request.delivery(),
        request.expires_at().unwrap_or_default(),
        request.current().map(|(index, step)| (index, step.attempts.is_empty()))
    )
}

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    (method, headers): (Method, HeaderMap),
    Path(id): Path<RequestId>,
    RawQuery(query): RawQuery,
) -> Result<Response> {
    if method == Method::HEAD {
        return Ok(Page::state_only(state(&holder.request(&id).await?)));
    }
    let (mut review, wallets) = (holder.review(&id).await?, holder.wallets().await?);
    if let Some(question) = &mut review.question
        && (question.burst.len() < 2 || query.as_deref() == Some("alone"))
    {
        review.others_waiting += std::mem::take(&mut question.burst).len().saturating_sub(1);
    }
    let (request, device) = (&review.report.request, holder.this_device(&headers).await?);
    let mut page = match review.question {
        Some(_) => Page::in_tab(Tab::Inbox, "Approve this payment?"),
        None => Page::in_tab(Tab::Activity, "Request"),
    };
    let is_in_escrow = request.escrow_terms().is_some()
        && request.landing().is_some()
        && request.escrow.as_ref().is_none_or(|escrow| !escrow.stage.is_over());
    if is_in_escrow || !request.is_answered() || request.steps().iter().any(|step| step.is_open()) {
        page = page.live(state(request));
    }
    Ok(page.render(&app, || {
        let others = (review.others_waiting > 0).then(|| {
            let name = format!("{} waiting", words::count(review.others_waiting as u64, "other request"));
            view! { <Rows><LinkRow href="/" icon=Icon::Inbox name detail="In your inbox" /></Rows> }
        });
        let (middle, timeline) = match &review.question {
            Some(question) => (question::show(&holder, &review, question), None),
            None => (outcome::show(&review), Some(outcome::timeline(request))),
        };
        view! {
            {escrow::remedy(request).unwrap_or_else(|| summary::show(&holder, &review))}
            {middle}
            {review.question.is_none().then(|| route::show(&holder, request))}
            {escrow::show(request, holder.now())}
            {others}
            {details::content(&review)}
            {timeline}
            {details::facts(&holder, &review, &wallets)}
            {devices::resubscribe(&holder, device.as_ref())}
        }
    }))
}

fn reason_list(tone: Tone, title: &'static str, reasons: &[Reason]) -> AnyView {
    let items: Vec<_> = reasons.iter().map(|reason| view! { <li>{reason.message.clone()}</li> }).collect();
    let list =
        (!items.is_empty()).then(|| view! { <ul class="flex list-disc flex-col gap-1 pl-4">{items}</ul> });
    view! { <Notice tone><p class="font-semibold">{title}</p>{list}</Notice> }.into_any()
}
