//! Whether a waiting request is normal, and why the holder is asked about it.

use leptos::prelude::*;
use purser_domain::{
    gas::Fee,
    money::{Currency, Micros, Units},
    policy::Verdict,
    reason::Code,
    request::Request,
    terms::Purpose,
};
use purser_gateway::{
    HolderHandle,
    payments::{Question, Review},
};

use super::{answer, escrow, outcome, reason_list, route};
use crate::{
    islands::Countdown,
    ui::{Fact, Notice, Rows, Section, Tone, burst_total, words},
};

fn history(question: &Question, dearest: Micros, holder: &HolderHandle) -> AnyView {
    let Some(before) = question.paid_before else {
        return view! { <span class="text-warn">"Never"</span> }.into_any();
    };
    let (last, ago) =
        (holder.holder().currency.show(before.last_value), words::ago(before.last_at, holder.now()));
    let usual = match before.payments {
        1 => format!("Once: {last}, {ago}"),
        payments => format!("{payments} times; last {last}, {ago}"),
    };
    let times = dearest.millionths() / before.last_value.millionths().max(1);
    let rise = (times >= 2).then(
        || view! { <span class="block text-warn">{format!("This is at least {times} times that")}</span> },
    );
    view! { {usual}{rise} }.into_any()
}

/// The network's fees, and the deposits that go with the payments.
fn costs<'a>(requests: impl Iterator<Item = &'a Request>, currency: Currency) -> [Option<String>; 2] {
    let fees: Vec<_> = requests.filter_map(|request| request.terms()?.fee.as_ref()).collect();
    let total = |part: fn(&Fee) -> Units| {
        let (first, units) =
            (fees.first()?, Units(fees.iter().fold(0, |sum, fee| part(fee).0.saturating_add(sum))));
        (units > Units::ZERO).then(|| {
            first.value.map_or_else(
                || first.most.with_units(units).to_string(),
                |_| currency.show_rounded(first.value_of(units)),
            )
        })
    };
    [
        total(|fee| fee.most.units.saturating_sub(fee.deposit.unwrap_or_default())),
        total(|fee| fee.deposit.unwrap_or_default()),
    ]
}

fn burst_row(request: &Request, currency: Currency) -> AnyView {
    let ask = &request.ask;
    let resource = match &ask.purpose {
        Purpose::X402 { url, .. } => url.splitn(4, '/').nth(3).map(|path| format!("/{path}")),
        _ => ask.description.clone(),
    };
    let reason = ask.reason.as_ref().map(
        |reason| view! { <span class="block text-muted">{format!("The agent says: “{reason}”")}</span> },
    );
    view! {
        <a href=format!("/requests/{}?alone", ask.id) class="flex items-baseline justify-between gap-3 px-4 py-3 text-sm">
            <span class="min-w-0"><span class="block truncate font-medium">{resource.unwrap_or_else(|| "A payment".into())}</span>{reason}</span>
            <span class="shrink-0 font-semibold tabular-nums">{request.price(currency)}</span>
        </a>
    }
    .into_any()
}

/// Why a burst cannot all be paid, though each of its requests could be alone.
fn overflow(Question { burst, room, .. }: &Question, total: Micros, currency: Currency) -> Option<String> {
    let units = burst
        .iter()
        .filter_map(|(each, _)| each.terms())
        .fold(0, |sum, terms| terms.transfer.amount.units.0.saturating_add(sum));
    if !burst.is_empty() && total > room.value {
        Some(format!(
            "Together these are more than the {} that this agent has left.",
            currency.show(room.value)
        ))
    } else if !burst.is_empty() && room.funds.is_some_and(|funds| units > funds.0) {
        Some("Together these are more than the wallet holds.".to_owned())
    } else {
        let most = u64::from(room.payments_this_minute);
        (burst.len() as u64 > most)
            .then(|| format!("This agent may make only {} this minute.", words::count(most, "more payment")))
    }
}

pub(super) fn show(holder: &HolderHandle, review: &Review, question: &Question) -> AnyView {
    let (request, decision, currency) =
        (&review.report.request, &question.decision, holder.holder().currency);
    let all = || {
        [request]
            .into_iter()
            .filter(|_| question.burst.is_empty())
            .chain(question.burst.iter().map(|(each, _)| each))
    };
    let (total, dearest) =
        (burst_total(all()), all().filter_map(|each| each.terms()?.value).max().unwrap_or_default());
    let seconds =
        all().filter_map(Request::expires_at).min().unwrap_or_default().since(holder.now()).as_secs();
    let [fee, deposit] = costs(all(), currency);
    let fee = request.route().map_or(fee, |route| route.cost().map(|cost| currency.show_rounded(cost)));
    let fee = fee.map_or("None".to_owned(), |fee| format!("Up to {fee}"));
    let has_payee = !request.ask.purpose.is_own_move();
    let fee_name = if request.route().is_some() { "Fees and slippage" } else { "Network fee" };
    let deposit_name = match request.terms().map(|terms| &terms.transfer) {
        Some(transfer) if transfer.escrow.is_some() => "Collateral, which comes back",
        Some(transfer) if transfer.payer.cardano().is_some() => "ADA that must go with it",
        _ => "Opening their token account",
    };
    let left = review
        .agent
        .as_ref()
        .map(|_| format!("{} to spend today", currency.show_rounded(question.room.value.left_after(total))));
    let overflow = overflow(question, total, currency).map(|why| view! { <Notice tone=Tone::Warn>{format!("{why} Those that do not fit will not be paid.")}</Notice> });

    let is_unusual = decision.reasons.iter().any(|reason| reason.code != Code::AlwaysAsk);
    let why = match decision.verdict {
        Verdict::Refuse => reason_list(Tone::Bad, "This cannot be paid as things stand", &decision.reasons),
        Verdict::Ask => reason_list(
            if is_unusual { Tone::Warn } else { Tone::Good },
            if review.agent.is_some() { "Why you are being asked" } else { "Before you approve" },
            &decision.reasons,
        ),
        Verdict::Allow => reason_list(Tone::Good, "Why you were asked", request.reasons()),
    };
    let fixes = (decision.verdict == Verdict::Refuse).then(|| outcome::fixes(review, &decision.reasons));
    let (history, rows) = (
        history(question, dearest, holder),
        question.burst.iter().map(|(each, _)| burst_row(each, currency)).collect::<Vec<_>>(),
    );
    view! {
        {route::show(holder, request)}
        {why}
        {overflow}
        <Rows>
            {has_payee.then(|| view! { <Fact name="Paid before">{history}</Fact> })}
            <Fact name=fee_name>{fee}</Fact>
            {deposit.map(|deposit| view! { <Fact name=deposit_name>{deposit}</Fact> })}
            {left.map(|left| view! { <Fact name="Leaves this agent">{left}</Fact> })}
            <Fact name="Time to answer"><Countdown seconds /></Fact>
        </Rows>
        {escrow::terms(request, question.registry.as_ref())}
        {fixes}
        {(!rows.is_empty()).then(|| view! { <Section title="Open one to answer it alone"><Rows>{rows}</Rows></Section> })}
        {answer::forms(holder, review, question, total)}
    }
    .into_any()
}
