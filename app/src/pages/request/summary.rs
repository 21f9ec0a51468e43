//! Who wants how much for what.

use leptos::prelude::*;
use purser_domain::{
    policy::Protocol,
    request::{Ask, Request, Status},
};
use purser_gateway::{
    HolderHandle,
    payments::{Imitation, Review},
};

use crate::ui::{Badge, Notice, Tone, asker, burst_total, payee_name, status_badge};

fn verb(request: &Request) -> &'static str {
    let purpose = &request.ask.purpose;
    let [waits, goes_on, is_done, is_over] = match (purpose.is_withdrawal(), purpose.sale()) {
        (true, Some(_)) => ["wants to refund", "is refunding", "refunded", "asked to refund"],
        (true, None) => ["are withdrawing", "are withdrawing", "withdrew", "asked to withdraw"],
        _ if purpose.protocol() == Protocol::Swap => {
            ["wants to swap", "is swapping", "swapped", "asked to swap"]
        }
        _ if purpose.protocol() == Protocol::Bridge => {
            ["wants to move", "is moving", "moved", "asked to move"]
        }
        _ if purpose.is_transfer() => ["wants to send", "is sending", "sent", "asked to send"],
        _ => ["wants to pay", "is paying", "paid", "asked to pay"],
    };
    match request.status() {
        Status::PendingApproval => waits,
        Status::Approved | Status::Submitted | Status::Stuck => goes_on,
        Status::Settled => is_done,
        _ => is_over,
    }
}

pub(crate) fn warning(imitation: &Imitation) -> AnyView {
    let (title, text) = match imitation {
        Imitation::Name(name) => {
            ("Look-alike name", format!("This is not {name}, which you know. It only looks like it."))
        }
        Imitation::Address(address) => (
            "Look-alike address",
            format!("It begins and ends like {address}, which you know, but is another address."),
        ),
        Imitation::Disguise(shown) => (
            "Unusual letters",
            format!(
                "Elsewhere this site's name shows as “{shown}”, with letters that may only look like those you know."
            ),
        ),
    };
    view! { <Notice tone=Tone::Bad><p><b class="font-semibold">{title}". "</b>{text}</p></Notice> }.into_any()
}

fn quote(whose: &'static str, words: Option<String>) -> Option<AnyView> {
    let words = format!("“{}”", words?);
    Some(view! { <figure><figcaption class="text-xs text-muted">{whose}</figcaption><blockquote>{words}</blockquote></figure> }.into_any())
}

pub(super) fn show(
    holder: &HolderHandle,
    Review { report, agent, question, imitations, .. }: &Review,
) -> AnyView {
    let (request, currency) = (&report.request, holder.holder().currency);
    let (ask, burst) = (&request.ask, question.as_ref().map_or(&[][..], |question| &question.burst));
    let who = asker(request, agent.as_ref().map(|agent| agent.name.as_str()));
    let (verb, price) = match burst.len() {
        0 => (verb(request).to_owned(), request.price(currency)),
        count => (
            format!("wants to make {count} payments"),
            currency.show(burst_total(burst.iter().map(|(each, _)| each))),
        ),
    };
    let to = if burst.is_empty() { " to " } else { " in all, to " };
    let merchant = ask
        .purpose
        .merchant()
        .map(|sale| if sale.is_verified { "Verified merchant" } else { "Unverified merchant" });
    let labels = merchant.into_iter().chain(request.is_test().then_some("Test money"));
    let labels: Vec<_> = labels.map(|label| view! { <Badge tone=Tone::Quiet>{label}</Badge> }).collect();
    // A look-alike address differs only in the middle, so a transfer shows all of it.
    let address = request.payment().filter(|_| ask.purpose.is_transfer());
    let address = address.map(|(transfer, _)| {
        view! { <p class="font-mono text-sm">{transfer.payee.to_string()}</p> }.into_any()
    });
    // Words that are not true of a whole burst are left to its list.
    let shared = |words: fn(&Ask) -> &Option<String>| {
        words(ask).clone().filter(|_| burst.iter().all(|(each, _)| words(&each.ask) == words(ask)))
    };
    let quotes = [
        quote("For, in the seller's words", shared(|ask| &ask.description)),
        quote("Why, in the agent's words", shared(|ask| &ask.reason)),
    ];
    let notes: Vec<_> = address.into_iter().chain(quotes.into_iter().flatten()).collect();
    let warnings: Vec<_> = imitations.iter().map(warning).collect();
    view! {
        <div class="flex flex-col gap-3 rounded-2xl border border-line bg-card p-4 pt-5">
            <h1 class="flex flex-col text-center">
                <span class="text-muted"><b class="font-semibold text-ink">{who}</b>{format!(" {verb} ")}</span>
                <span class="text-5xl font-semibold leading-tight tracking-tight">{price}</span>
                <span class="text-lg"><span class="text-muted">{to}</span><b class="font-semibold">{payee_name(request)}</b></span>
            </h1>
            <p class="flex flex-wrap justify-center gap-2">{status_badge(request)}{labels}</p>
            {warnings}
            {(!notes.is_empty()).then(|| view! { <div class="flex flex-col gap-2 rounded-xl bg-canvas px-4 py-3">{notes}</div> })}
        </div>
    }
    .into_any()
}
