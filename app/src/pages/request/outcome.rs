//! What came of a request, how it got there, and how to change what refused it.

use leptos::prelude::*;
use purser_domain::{
    reason::{Code, Reason},
    request::{Authority, Delivery, Request, Status},
    route::Action,
    time::Timestamp,
};
use purser_gateway::payments::Review;

use super::reason_list;
use crate::ui::{Card, LinkButton, Section, Tone, words};

pub(super) fn show(review: &Review) -> AnyView {
    let request = &review.report.request;
    // With no seller to answer, all there is to know is what the chain shows.
    let is_transfer = request.ask.purpose.site().is_none();
    let (tone, title) = match (request.status(), request.delivery()) {
        _ if request.escrow.as_ref().is_some_and(|escrow| escrow.stage.is_over()) => {
            (Tone::Good, "This escrow is over.")
        }
        (Status::Settled, Delivery::Delivered) if request.escrow_terms().is_some() => {
            (Tone::Good, "Paid into escrow, and the agent has the seller's answer.")
        }
        (Status::Settled, _) if request.ask.purpose.is_own_move() => {
            (Tone::Good, "Done, and confirmed by the network.")
        }
        (Status::Approved | Status::Submitted, _) if request.current_leg().is_some() => {
            (Tone::Good, "Under way, one step at a time.")
        }
        (Status::Stuck, _) if request.current_leg().is_some() => {
            (Tone::Warn, "The network has not taken this step yet. Purser keeps trying.")
        }
        (Status::Failed, _) if request.route().is_some() => {
            (Tone::Warn, "Your money is where it was, less any network fees.")
        }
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
    let fixes = Some(fixes(review, request.reasons())).filter(|fixes| !fixes.is_empty());
    view! {
        {reason_list(tone, title, request.reasons())}
        {fixes.map(|fixes| view! { <div class="answer-bar -mx-4 -my-3 flex flex-col gap-3 bg-canvas px-4 py-3">{fixes}</div> })}
    }.into_any()
}

pub(super) fn fixes(Review { report, agent, .. }: &Review, reasons: &[Reason]) -> Vec<AnyView> {
    let (request, because) =
        (&report.request, |lifts: fn(Code) -> bool| reasons.iter().any(|reason| lifts(reason.code)));
    let agent = agent.as_ref().filter(|agent| agent.revoked_at.is_none() && because(Code::is_in_policy));
    let is_short = because(|code| matches!(code, Code::InsufficientFunds | Code::InsufficientGas));
    let links = [
        agent.map(|agent| {
            ("Change this agent's policy", format!("/agents/{}?allow={}#policy", agent.id, request.id()))
        }),
        request
            .ask
            .purpose
            .pass()
            .filter(|_| because(Code::is_in_pass))
            .map(|pass| ("Open its pass", format!("/passes/{pass}"))),
        because(Code::is_in_controls).then(|| ("Open settings", "/settings".into())),
        is_short.then(|| ("Add money", "/wallets".into())),
    ];
    links
        .into_iter()
        .flatten()
        .map(|(label, href)| view! { <LinkButton href>{label}</LinkButton> }.into_any())
        .collect()
}

fn arrival_at(request: &Request, status: Status, is_last: bool) -> &'static str {
    match status {
        Status::PendingApproval => "Waiting for your answer",
        Status::Approved => match request.authority() {
            Some(Authority::Policy { .. }) => "Allowed by its policy",
            Some(Authority::Lease(_)) => "Allowed by a lease",
            Some(Authority::Holder { .. }) => "Approved by you",
            Some(Authority::Found) => "Found on the chain, after a restore",
            Some(Authority::Remedy) => "Begun by Purser",
            None => "Approved",
        },
        Status::Submitted => "Signed and sent",
        Status::Stuck => "No good answer came",
        Status::Settled => "Confirmed by the network",
        Status::Partial => "Stopped partway",
        Status::Failed => "Ended unpaid",
        Status::Rejected if !is_last => "The seller changed its terms",
        Status::Rejected if request.is_because(Code::Declined) => "Declined by you",
        Status::Rejected => "Refused",
        Status::Expired => "Expired",
        Status::Cancelled => "Cancelled",
    }
}

fn events(request: &Request) -> Vec<(Timestamp, &'static str)> {
    let (mut events, mut before) = (vec![(request.ask.created_at, "Asked")], (None, Delivery::Pending));
    let mut moments = request.timeline().peekable();
    while let Some((at, status, delivery)) = moments.next() {
        // A payment that needs no approval is allowed and signed in one step.
        if before.0.is_none() && status == Status::Submitted {
            events.push((at, arrival_at(request, Status::Approved, false)));
        }
        if before.0 != Some(status) {
            events.push((at, arrival_at(request, status, moments.peek().is_none())));
        }
        let was_sent = matches!(status, Status::Submitted | Status::Stuck | Status::Settled)
            && request.ask.purpose.site().is_some();
        match delivery {
            Delivery::Delivered if was_sent && before.1 != delivery => {
                events.push((at, "The seller delivered"))
            }
            Delivery::NotDelivered if was_sent && before.1 != delivery => {
                events.push((at, "The seller did not deliver"))
            }
            _ => {}
        }
        before = (Some(status), delivery);
    }
    for step in request.steps() {
        let event = match (&step.action, step.landing().is_some()) {
            (Some(Action::Swap { .. }), true) => "Swapped",
            (Some(Action::Burn { .. }), true) => "Left over the bridge",
            (Some(Action::Mint), true) => "Arrived over the bridge",
            (Some(_), false) => "A step failed",
            _ => continue,
        };
        events.extend(step.ending().map(|landing| (landing.at, event)));
    }
    events.sort_by_key(|(at, event)| (*at, *event == arrival_at(request, Status::Settled, true)));
    events
}

pub(super) fn timeline(request: &Request) -> AnyView {
    let start = request.ask.created_at;
    let item = |(index, (at, event)): (usize, (Timestamp, &'static str))| {
        let when = match at.since(start) {
            _ if index == 0 => words::date_and_time(at),
            later if later.as_secs() == 0 => "at once".to_owned(),
            later if later.as_secs() < 60 => format!("after {}", words::count(later.as_secs(), "second")),
            later => format!("after {}", words::span(later)),
        };
        view! {
            <li class="relative flex gap-3 pb-3 last:pb-0">
                <span class="mt-1 h-3 w-3 shrink-0 rounded-full bg-brand"></span>
                <span class="flex-1 font-medium">{event}</span>
                <span class="shrink-0 text-muted">{when}</span>
            </li>
        }
    };
    let items: Vec<_> = events(request).into_iter().enumerate().map(item).collect();
    view! { <Section title="Timeline"><Card><ol class="timeline text-sm">{items}</ol></Card></Section> }
        .into_any()
}
