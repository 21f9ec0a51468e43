//! The home page: what waits for an answer, what needs a look, and what happened last.

use axum::{
    extract::State,
    http::{HeaderMap, Method},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::reason::Code;
use purser_gateway::{
    HolderHandle,
    payments::{Filter, Listed},
    secrets::hash_token,
};

use super::{controls::frozen_notice, settings::devices};
use crate::{
    ui::{
        Badge, Empty, Glyph, Heading, Icon, LinkRow, Rows, Section, Tone, asker, burst_total, payee_name,
        request_row, words,
    },
    web::{App, Page, Result, SignedIn, Tab},
};

const RECENT: usize = 3;

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    method: Method,
    headers: HeaderMap,
) -> Result<Response> {
    let (waiting, undelivered, refused) =
        (holder.inbox().await?, holder.undelivered().await?, holder.fixable().await?);
    let shown = || waiting.iter().chain(&undelivered).chain(&refused);
    // A busy agent's payments would otherwise reload the page every second.
    let state: String =
        shown().map(|listed| format!("{}{:?}", listed.request.id(), listed.request.expires_at())).collect();
    let state = hash_token(&state).to_string();
    if method == Method::HEAD {
        return Ok(Page::state_only(state));
    }
    let mut recent = holder.search(&Filter::default(), RECENT + shown().count().min(100), None).await?.items;
    recent.retain(|listed| shown().all(|other| other.request.id() != listed.request.id()));
    recent.truncate(RECENT);
    let (reminder, device) = (reminder(&holder).await?, holder.this_device(&headers).await?);
    let lead = match waiting.len() as u64 {
        0 => "You are all caught up.".to_owned(),
        count => format!("{} waiting for your answer.", words::count(count, "request")),
    };

    Ok(Page::in_tab(Tab::Inbox, "Inbox").live(state).render(&app, || {
        let section = |title: &'static str, list: &[Listed]| {
            let rows: Vec<_> = list.iter().map(|listed| request_row(listed, holder.holder().currency, holder.now())).collect();
            (!rows.is_empty()).then(|| view! { <Section title><Rows>{rows}</Rows></Section> })
        };
        let empty = waiting.is_empty().then(|| {
            view! { <Empty icon=Icon::Inbox title="Nothing to approve">"Ask your agent to buy something. If it needs your say, it appears here."</Empty> }
        });
        view! {
            <Heading title="Inbox" lead />
            {frozen_notice(&holder)}
            {bursts(&waiting).iter().filter_map(|burst| card(&holder, burst)).collect::<Vec<_>>()}
            {reminder.map(|(icon, name, detail, href)| view! { <Rows><LinkRow href icon name detail /></Rows> })}
            {empty}
            {section("Refused by a policy that you can change", &refused)}
            {section("Paid, and the seller did not deliver", &undelivered)}
            {section("Recent", &recent)}
            {devices::resubscribe(&holder, device.as_ref())}
        }
    }))
}

async fn reminder(holder: &HolderHandle) -> Result<Option<(Icon, &'static str, &'static str, &'static str)>> {
    Ok(if holder.agents(None, 1).await?.is_empty() {
        Some((Icon::Plus, "Finish setting up", "Add money, get notifications, connect an agent", "/start"))
    } else if holder.devices().await?.iter().all(|device| device.problem.is_some()) {
        Some((
            Icon::Bell,
            "Turn on notifications",
            "None can reach you at present",
            "/settings/notifications",
        ))
    } else {
        None
    })
}

fn bursts(waiting: &[Listed]) -> Vec<Vec<&Listed>> {
    let mut bursts: Vec<Vec<&Listed>> = Vec::new();
    for listed in waiting {
        match bursts
            .iter_mut()
            .find(|burst| burst.first().is_some_and(|first| first.request.is_in_burst_with(&listed.request)))
        {
            Some(burst) => burst.push(listed),
            None => bursts.push(vec![listed]),
        }
    }
    bursts
}

fn card(holder: &HolderHandle, burst: &[&Listed]) -> Option<AnyView> {
    let (first, currency) = (burst.first()?, holder.holder().currency);
    let request = &first.request;
    let (price, count) = match burst.len() {
        1 => (request.price(currency), None),
        count => (
            currency.show(burst_total(burst.iter().map(|listed| &listed.request))),
            Some(format!("{count} payments")),
        ),
    };
    let because =
        |codes: &[Code]| burst.iter().any(|listed| codes.iter().any(|code| listed.request.is_because(*code)));
    let flags = [
        (because(&[Code::PayeeChanged, Code::TermsChanged]), Tone::Bad, "Terms changed"),
        (
            because(&[Code::PerPaymentLimit, Code::PerDayLimit, Code::PerMonthLimit]),
            Tone::Bad,
            "Over its limit",
        ),
        (because(&[Code::NewPayee]), Tone::Warn, "New payee"),
        (
            request.ask.purpose.merchant().is_some_and(|sale| !sale.is_verified),
            Tone::Quiet,
            "Unverified merchant",
        ),
        (request.is_test(), Tone::Quiet, "Test money"),
    ];
    let flags =
        flags.into_iter().filter(|(is_so, ..)| *is_so).map(|(_, tone, label)| (tone, label.to_owned()));
    let flags: Vec<_> = count
        .map(|count| (Tone::Good, count))
        .into_iter()
        .chain(flags)
        .map(|(tone, label)| view! { <Badge tone>{label}</Badge> })
        .collect();
    let left = format!("Needs you within {}", words::span(request.expires_at()?.since(holder.now())));
    let card = view! {
        <a href=format!("/requests/{}", request.id()) class="flex flex-col gap-3 rounded-2xl border border-brand bg-card p-4">
            <span class="flex items-start justify-between gap-3">
                <span class="min-w-0 flex-1">
                    <span class="block text-lg font-semibold leading-snug">{asker(&first.request, first.agent_name.as_deref())}</span>
                    <span class="block text-muted">{format!("to {}", payee_name(request))}</span>
                </span>
                <span class="max-w-44 shrink-0 text-2xl font-semibold tracking-tight tabular-nums">{price}</span>
            </span>
            {(!flags.is_empty()).then(|| view! { <span class="flex flex-wrap gap-2">{flags}</span> })}
            <span class="flex items-center justify-between text-sm font-semibold text-brand">{left}<Glyph icon=Icon::Chevron /></span>
        </a>
    };
    Some(card.into_any())
}
