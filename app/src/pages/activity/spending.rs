//! Thirty days of spending, by day, agent and payee.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_domain::{
    address::Address,
    money::{Currency, Micros},
    network::Realm,
    time::Timestamp,
};
use purser_gateway::payments::Breakdown;

use crate::{
    ui::{Bar, Card, Chart, Empty, Figure, Icon, Meter, Rows, Section},
    web::{App, Page, Result, SignedIn, Tab},
};

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let breakdowns = holder.breakdowns().await?;
    Ok(Page::in_tab(Tab::Activity, "Spending").render(&app, move || {
        view! {
            {super::head("Spending")}
            {breakdowns.is_empty().then(|| view! { <Empty icon=Icon::List title="Nothing spent in 30 days">"Ask an agent to buy something. Once it has paid, the charts appear here."</Empty> })}
            {breakdowns.iter().map(|breakdown| charts(breakdown, holder.holder().currency)).collect::<Vec<_>>()}
        }
    }))
}

fn charts(
    Breakdown { realm, total, unasked, days, agents, payees }: &Breakdown,
    currency: Currency,
) -> AnyView {
    let bar = |(day, value): &(Timestamp, Micros)| Bar {
        label: day.date(),
        size: value.millionths().unsigned_abs().into(),
        text: currency.show(*value),
    };
    let share = |filter: &str, id: &str, name: String, part: Micros| {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair(filter, id).finish();
        view! { <a href=format!("/activity?{query}") class="block p-4"><Meter name text=currency.show(part) part whole=*total /></a> }.into_any()
    };
    let by_agent: Vec<_> =
        agents.iter().map(|(id, name, value)| share("agent", id.as_str(), name.clone(), *value)).collect();
    let by_payee = payees.iter().map(|(payee, name, value)| match payee.parse::<Address>() {
        Ok(address) if name.is_empty() => {
            share("q", payee, format!("Transfers to {}", address.short()), *value)
        }
        Ok(_) => share("q", payee, name.clone(), *value),
        Err(_) => share("q", name, name.clone(), *value),
    });
    let (by_payee, bars): (Vec<_>, Vec<_>) = (by_payee.collect(), days.iter().map(bar).collect());
    let label = if *realm == Realm::Test { "Test money spent in 30 days" } else { "Spent in 30 days" };
    let (value, note) =
        (currency.show(*total), format!("{} of it without asking you.", currency.show(*unasked)));
    view! {
        <Card><Figure label value /><Chart label="Spending by day" bars /><p class="text-sm text-muted">{note}</p></Card>
        <Section title="By agent"><Rows>{by_agent}</Rows></Section>
        <Section title="By payee"><Rows>{by_payee}</Rows></Section>
    }
    .into_any()
}
