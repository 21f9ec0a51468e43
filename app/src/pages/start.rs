//! First run: the four things to do, each of them here.

use axum::{
    extract::State,
    http::{HeaderMap, Method},
    response::Response,
};
use leptos::prelude::*;
use purser_domain::money::Units;

use super::{
    clients, deposit,
    settings::devices::{self, Origin},
};
use crate::{
    islands::Look,
    ui::{Card, Glyph, Heading, Icon, LinkButton, Notice, Tone},
    web::{App, Page, Result, SignedIn, Tab},
};

pub async fn page(
    State(app): State<App>,
    SignedIn(holder): SignedIn,
    method: Method,
    headers: HeaderMap,
) -> Result<Response> {
    let devices = holder.devices().await?;
    if method == Method::HEAD {
        return Ok(Page::state_only(devices::state(&devices)));
    }
    let (all_wallets, may_deposit) = (holder.wallets().await?, deposit::may_deposit(&holder).await?);
    let this_device = holder.this_device(&headers).await?;
    let done = [
        !holder.passkeys().await?.is_empty(),
        holder.balances().await?.read.iter().any(|balance| balance.amount.units > Units::ZERO),
        devices.iter().any(|device| device.received_at.is_some() && device.problem.is_none()),
        !holder.agents(None, 1).await?.is_empty(),
    ];
    let lead =
        format!("{} of 4 done. Do the rest in any order.", done.iter().filter(|is_done| **is_done).count());

    Ok(Page::in_tab(Tab::Inbox, "Get set up").live(devices::state(&devices)).render(&app, || {
        let passkey = view! {
            <p class="text-sm text-muted">"Your fingerprint, face or screen lock approves each payment."</p>
            <LinkButton href="/settings/sign-in" look=Look::Plain>"Add a passkey"</LinkButton>
        };
        let money = view! {
            {all_wallets.first().map(|wallet| deposit::deposit(&holder, wallet, may_deposit))}
            {may_deposit.then(|| view! { <LinkButton href="/start" look=Look::Plain>"I have sent it"</LinkButton> })}
        };
        let agent = view! {
            {clients::steps(&holder)}
            <LinkButton href="/connect">"Enter its code"</LinkButton>
        };
        let parts = [
            ("Make a passkey", "You have a passkey", passkey.into_any()),
            ("Add money", "Your wallet has money", money.into_any()),
            ("Turn on notifications", "A notification has arrived", devices::list(&holder, &devices, this_device.as_ref(), Origin::Start)),
            ("Connect an agent", "An agent is connected", agent.into_any()),
        ];
        let steps: Vec<_> = parts.into_iter().zip(done).zip(1..).map(|((part, is_done), number)| step(number, part, is_done)).collect();
        let is_ready = done.iter().all(|is_done| *is_done);
        view! {
            <Heading title="Get set up" lead=if is_ready { "All done.".to_owned() } else { lead } />
            {steps}
            {is_ready.then(|| view! { <Notice tone=Tone::Good>"Now ask your agent to buy something."</Notice> })}
            <LinkButton href="/" look=Look::Plain>"Go to the inbox"</LinkButton>
        }
    }))
}

fn step(number: u8, (to_do, done, content): (&'static str, &'static str, AnyView), is_done: bool) -> AnyView {
    let (mark, title) = match is_done {
        true => (view! { <span class="flex h-8 w-8 items-center justify-center rounded-full bg-brand text-onbrand"><Glyph icon=Icon::Check /></span> }.into_any(), done),
        false => (view! { <span class="flex h-8 w-8 items-center justify-center rounded-full bg-brandsoft text-brand">{number}</span> }.into_any(), to_do),
    };
    view! {
        <Card>
            <h2 class="flex items-center gap-3 font-semibold">{mark}{title}</h2>
            {(!is_done).then_some(content)}
        </Card>
    }
    .into_any()
}
