//! A route as a picture: where the money is at each stage, and what takes it to the next.

use std::time::Duration;

use leptos::prelude::*;
use purser_domain::{
    money::Amount,
    network::{NetworkId, Networks},
    request::{Request, Step, StepState},
    route::Action,
};
use purser_gateway::HolderHandle;

use crate::ui::{Badge, Card, Glyph, Icon, Section, Tone, payee_name, words};

fn stage(title: String, place: String) -> AnyView {
    view! {
        <li class="flex items-baseline justify-between gap-3 rounded-xl bg-canvas px-3 py-2">
            <span class="font-semibold tabular-nums">{title}</span>
            <span class="text-right text-muted">{place}</span>
        </li>
    }
    .into_any()
}

/// `steps` are those that make the hop, once the request is approved. The last decides it.
fn hop(label: &'static str, steps: &[&Step], networks: &Networks) -> AnyView {
    let standing = steps.last().map(|last| match last.state {
        StepState::Landed(_) => (Tone::Good, "Done"),
        StepState::Voided(_) => (Tone::Bad, "Failed"),
        StepState::Dead => (Tone::Quiet, "Not done"),
        _ if steps.iter().all(|step| step.attempts.is_empty()) => (Tone::Quiet, "To come"),
        _ => (Tone::Warn, "Under way"),
    });
    let link = steps.iter().rev().find_map(|step| {
        networks.describe(&step.transfer.network)?.transaction_url(step.ending()?.transaction.as_deref()?)
    });
    let label = match link {
        Some(href) => {
            view! { <a href=href rel="noreferrer" class="text-brand underline">{label}</a> }.into_any()
        }
        None => label.into_any(),
    };
    view! {
        <li class="flex items-center gap-2 px-2 py-1">
            <span class="text-muted"><Glyph icon=Icon::Down /></span>
            <span class="flex-1">{label}</span>
            {standing.map(|(tone, word)| view! { <Badge tone>{word}</Badge> })}
        </li>
    }
    .into_any()
}

pub(super) fn show(holder: &HolderHandle, request: &Request) -> Option<AnyView> {
    let (networks, terms, route) = (&holder.settings().networks, request.terms()?, request.route()?);
    let held = |bound, amount: &Amount, network: &NetworkId| {
        stage(format!("{bound}{amount}"), networks.name_of(network).to_owned())
    };
    let first = &route.legs.first()?.transfer;
    let (mut items, mut steps) =
        (vec![held("", &first.amount, &first.network)], request.steps().iter().peekable());
    let mut taken = Vec::new();
    for leg in &route.legs {
        // A mint may have been tried more than once.
        taken.extend(steps.next());
        taken.extend(std::iter::from_fn(|| {
            steps.next_if(|step| step.is_mint() && leg.action == Action::Mint)
        }));
        if let Some(proceeds) = leg.action.proceeds(&leg.transfer) {
            let label = match leg.action {
                Action::Mint => "Bridge, through Circle",
                _ if leg.transfer.payer.evm().is_some() => "Swap, on Uniswap",
                _ => "Swap, through Jupiter",
            };
            items.extend([
                hop(label, &std::mem::take(&mut taken), networks),
                held("At least ", proceeds, &leg.transfer.network),
            ]);
        }
    }
    if route.funds_payment {
        items.extend([
            hop("Pay", &steps.collect::<Vec<_>>(), networks),
            stage(terms.transfer.amount.to_string(), payee_name(request)),
        ]);
    }
    // A long route pushes the fees off a phone's screen, while the button to approve stays on it.
    let cost =
        route.cost().map(|cost| format!(", up to {} more", holder.holder().currency.show_rounded(cost)));
    let time = words::span(Duration::from_secs(route.seconds(networks).max(60)));
    let title = match request.expires_at() {
        Some(_) => format!("The route: about {time}{}", cost.unwrap_or_default()),
        None => "The route".to_owned(),
    };
    Some(
        view! { <Section title><Card><ol class="flex flex-col text-sm">{items}</ol></Card></Section> }
            .into_any(),
    )
}
