//! Form fields.

use std::time::Duration;

use leptos::prelude::*;
use purser_domain::{
    network::{Network, Networks, Realm},
    policy::Policy,
    time::{DAY, Timestamp},
};
use purser_gateway::{Error, holders::Wallet};

#[component]
pub fn TextField(
    name: &'static str,
    #[prop(into)] label: String,
    #[prop(optional, into)] value: String,
    #[prop(optional, into)] hint: Option<String>,
    #[prop(optional)] inputmode: Option<&'static str>,
    #[prop(optional)] placeholder: Option<&'static str>,
    #[prop(default = "text")] kind: &'static str,
    /// For its id, where one page has two fields of this name.
    #[prop(optional, into)]
    prefix: String,
) -> impl IntoView {
    let id = format!("{prefix}{name}");
    view! {
        <div class="flex min-w-0 flex-1 flex-col gap-1">
            <label for=id.clone() class="text-sm font-medium">{label}</label>
            <input id=id.clone() name=name type=kind value=value inputmode=inputmode placeholder=placeholder autocomplete="off" class="h-12 w-full rounded-xl border border-edge bg-card px-3" />
            {hint.map(|hint| view! { <p class="text-xs text-muted">{hint}</p> })}
        </div>
    }
    .into_any()
}

/// A checkbox or a radio button, with its whole row as the target.
#[component]
pub fn Choice(
    #[prop(default = "checkbox")] kind: &'static str,
    name: &'static str,
    #[prop(default = "on".into(), into)] value: String,
    checked: bool,
    #[prop(into)] label: String,
    #[prop(optional, into)] hint: Option<String>,
) -> impl IntoView {
    view! {
        <label class="flex items-start gap-3 py-1">
            <input type=kind name=name value=value checked=checked class="mt-0.5 h-5 w-5 shrink-0" />
            <span class="min-w-0">
                <span class="block font-medium">{label}</span>
                {hint.map(|hint| view! { <span class="block text-sm text-muted">{hint}</span> })}
            </span>
        </label>
    }
    .into_any()
}

/// Each option is a value and a label.
#[component]
pub fn Select(
    name: &'static str,
    label: &'static str,
    options: Vec<(String, String)>,
    chosen: String,
) -> impl IntoView {
    let option = |(value, label): (String, String)| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{label}</option> }
    };
    let options: Vec<_> = options.into_iter().map(option).collect();
    view! {
        <div class="flex min-w-0 flex-1 flex-col gap-1">
            <label for=name class="text-sm font-medium">{label}</label>
            <select id=name name=name class="h-12 w-full rounded-xl border border-edge bg-card px-3">{options}</select>
        </div>
    }
    .into_any()
}

#[component]
pub fn Group(#[prop(into)] legend: String, children: Children) -> impl IntoView {
    view! {
        <fieldset class="min-w-0">
            <legend class="mb-2 px-1 text-sm font-semibold text-muted">{legend}</legend>
            <div class="flex flex-col gap-3 rounded-2xl border border-line bg-card p-4">{children()}</div>
        </fieldset>
    }
    .into_any()
}

/// The choice of wallets and networks, posted as `wallets` and `networks`.
pub fn scope_fields(policy: &Policy, wallets: &[Wallet], networks: &Networks) -> AnyView {
    let wallets: Vec<_> = wallets
        .iter()
        .map(|wallet| {
            let (id, checked) = (wallet.id.to_string(), policy.wallets.contains(&wallet.id));
            view! { <Choice name="wallets" value=id checked label=wallet.name.clone()  /> }
        })
        .collect();
    let networks: Vec<_> = networks
        .iter()
        .map(|network| {
            let (id, checked) = (network.id.to_string(), policy.networks.contains(&network.id));
            let hint = money_kind(network);
            view! { <Choice name="networks" value=id checked label=network.name hint /> }
        })
        .collect();
    view! {
        <Group legend="Wallets it may use">{wallets}</Group>
        <Group legend="Networks it may use">{networks}</Group>
    }
    .into_any()
}

fn money_kind(network: &Network) -> &'static str {
    if network.realm == Realm::Test { "Test money" } else { "Real money" }
}

/// One network, posted as `network`. Monad is the default, where there is one.
pub fn network_choice(networks: &Networks) -> AnyView {
    let usual = ["monad-testnet", "monad"]
        .into_iter()
        .find_map(|slug| networks.called(slug))
        .or(networks.evm().next());
    let choice = |network: &Network| {
        let checked = usual.is_some_and(|usual| usual.id == network.id);
        view! { <Choice kind="radio" name="network" value=network.id.to_string() checked label=network.name hint=money_kind(network) /> }
    };
    let choices: Vec<_> = networks.evm().map(choice).collect();
    view! { <Group legend="Network">{choices}</Group> }.into_any()
}

/// Something that expires ends as its last day does, in UTC.
pub fn last_day_text(expires_at: Option<Timestamp>) -> String {
    expires_at.map(|expiry| (expiry - Duration::from_millis(1)).date()).unwrap_or_default()
}

pub fn read_last_day(typed: &str, current: Option<Timestamp>) -> Result<Option<Timestamp>, Error> {
    match typed.trim() {
        unchanged if unchanged == last_day_text(current) => Ok(current),
        day => Ok(read_day("Last day", day)?.map(|start| start + DAY)),
    }
}

/// The start of that day in UTC, or `None` if nothing was typed.
pub fn read_day(label: &str, typed: &str) -> Result<Option<Timestamp>, Error> {
    let start = || format!("{}T00:00:00Z", typed.trim()).parse();
    (!typed.trim().is_empty())
        .then(start)
        .transpose()
        .map_err(|_| Error::Invalid(format!("{label}: expected a date such as 2030-01-31.")))
}
