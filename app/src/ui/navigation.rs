//! The bar at the top, and the tabs: under the thumb on a phone, in the top bar on a wide screen.

use leptos::prelude::*;

use super::{Badge, Glyph, Tone};
use crate::{tw, web::Tab};

#[component]
pub fn TopBar(tab: Option<Tab>, is_sandbox: bool) -> impl IntoView {
    let link = move |(this, name, href, _)| {
        let is_current = tab == Some(this);
        let colours =
            if is_current { tw("bg-brandsoft text-brand") } else { tw("text-muted hover:text-ink") };
        let class = format!("{} {colours}", tw("rounded-lg px-3 py-2 text-sm font-medium"));
        view! { <a href=href class=class aria-current=is_current.then_some("page")>{name}</a> }
    };
    view! {
        <header class="md:border-b md:border-line md:bg-card">
            <div class="mx-auto flex h-14 max-w-4xl items-center gap-3 px-4 md:h-16">
                <a href="/" class="flex items-center gap-2 text-lg font-semibold tracking-tight">
                    <img src="/icon.svg" alt="" class="h-7 w-7 rounded-lg" />
                    "Purser"
                </a>
                {is_sandbox.then(|| view! { <Badge tone=Tone::Warn>"Sandbox · play money"</Badge> })}
                {tab.map(|_| view! { <nav aria-label="Main" class="ml-auto hidden gap-1 md:flex">{Tab::ALL.map(link)}</nav> })}
            </div>
        </header>
    }
    .into_any()
}

#[component]
pub fn TabBar(tab: Tab) -> impl IntoView {
    let link = move |(this, name, href, icon)| {
        let colour = if this == tab { tw("font-semibold text-brand") } else { tw("text-muted") };
        let class =
            format!("{} {colour}", tw("flex h-16 flex-1 flex-col items-center justify-center gap-1 text-xs"));
        view! { <a href=href class=class aria-current=(this == tab).then_some("page")><Glyph icon />{name}</a> }
    };
    view! {
        <nav aria-label="Tabs" class="above-home-bar fixed inset-x-0 bottom-0 flex border-t border-line bg-card md:hidden">
            {Tab::ALL.map(link)}
        </nav>
    }
    .into_any()
}

/// The parts of one page, side by side. Each link is a name and an address.
#[component]
pub fn Segments(
    label: &'static str,
    links: Vec<(&'static str, String)>,
    current: &'static str,
) -> impl IntoView {
    let link = |(name, href): (&'static str, String)| {
        let colours = if name == current { tw("bg-brandsoft text-brand") } else { tw("text-muted") };
        let class = format!("{} {colours}", tw("flex-1 rounded-lg py-2 text-center text-sm font-semibold"));
        view! { <a href=href class=class aria-current=(name == current).then_some("page")>{name}</a> }
    };
    let links: Vec<_> = links.into_iter().map(link).collect();
    view! { <nav aria-label=label class="flex gap-1 rounded-xl border border-line bg-card p-1">{links}</nav> }
        .into_any()
}
