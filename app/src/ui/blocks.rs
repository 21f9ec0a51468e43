//! Containers and text.

use leptos::prelude::*;

use super::{Glyph, Icon};
use crate::{
    islands::{CopyButton, Look},
    tw,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Quiet,
}

impl Tone {
    fn colours(self) -> &'static str {
        match self {
            Self::Good => tw("bg-brandsoft text-brand"),
            Self::Warn => tw("bg-warnsoft text-warn"),
            Self::Bad => tw("bg-badsoft text-bad"),
            Self::Quiet => tw("bg-canvas text-muted"),
        }
    }
}

#[component]
pub fn Heading(#[prop(into)] title: String, #[prop(optional, into)] lead: Option<String>) -> impl IntoView {
    view! {
        <div>
            <h1 class="text-2xl font-semibold tracking-tight">{title}</h1>
            {lead.map(|lead| view! { <p class="mt-1 text-muted">{lead}</p> })}
        </div>
    }
    .into_any()
}

#[component]
pub fn Section(#[prop(into)] title: String, children: Children) -> impl IntoView {
    view! {
        <section class="flex flex-col gap-3">
            <h2 class="px-1 text-sm font-semibold text-muted">{title}</h2>
            {children()}
        </section>
    }
    .into_any()
}

#[component]
pub fn Card(children: Children) -> impl IntoView {
    view! { <div class="flex flex-col gap-4 rounded-2xl border border-line bg-card p-4">{children()}</div> }
        .into_any()
}

/// A card of rows with a line between each.
#[component]
pub fn Rows(children: Children) -> impl IntoView {
    view! { <div class="rows overflow-hidden rounded-2xl border border-line bg-card">{children()}</div> }
        .into_any()
}

/// One of [`Rows`]: a name and its value.
#[component]
pub fn Fact(#[prop(into)] name: String, children: Children) -> impl IntoView {
    view! {
        <dl class="flex items-baseline justify-between gap-4 px-4 py-3 text-sm">
            <dt class="shrink-0 text-muted">{name}</dt>
            <dd class="min-w-0 text-right font-medium">{children()}</dd>
        </dl>
    }
    .into_any()
}

/// A thing that the holder has, and what they can do with it.
#[component]
pub fn Item(
    icon: Icon,
    #[prop(into)] name: String,
    #[prop(into)] detail: String,
    #[prop(optional, into)] href: Option<String>,
    children: Children,
) -> impl IntoView {
    let name = match href {
        Some(href) => view! { <a href=href class="text-brand underline">{name}</a> }.into_any(),
        None => name.into_any(),
    };
    view! {
        <div class="flex items-center gap-3">
            <span class="rounded-full bg-brandsoft p-2 text-brand"><Glyph icon /></span>
            <span class="min-w-0 flex-1">
                <span class="block font-medium">{name}</span>
                <span class="block text-sm text-muted">{detail}</span>
            </span>
            {children()}
        </div>
    }
    .into_any()
}

/// One of [`Rows`], leading to another page.
#[component]
pub fn LinkRow(
    #[prop(into)] href: String,
    icon: Icon,
    #[prop(into)] name: String,
    #[prop(into)] detail: String,
) -> impl IntoView {
    view! {
        <a href=href class="block px-4 py-3">
            <Item icon name detail><span class="text-muted"><Glyph icon=Icon::Chevron /></span></Item>
        </a>
    }
    .into_any()
}

#[component]
pub fn Badge(tone: Tone, children: Children) -> impl IntoView {
    let class = format!(
        "{} {}",
        tw("inline-block whitespace-nowrap rounded-full px-2.5 py-1 text-xs font-semibold"),
        tone.colours()
    );
    view! { <span class=class>{children()}</span> }.into_any()
}

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    let class = format!("{} {}", tw("flex flex-col gap-2 rounded-xl px-4 py-3 text-sm"), tone.colours());
    view! { <div role="status" class=class>{children()}</div> }.into_any()
}

/// Stands where a list would be, and says what to do next.
#[component]
pub fn Empty(icon: Icon, title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="flex flex-col items-center gap-2 rounded-2xl border border-line bg-card px-6 py-10 text-center">
            <span class="mb-1 rounded-full bg-brandsoft p-3 text-brand"><Glyph icon /></span>
            <p class="font-semibold">{title}</p>
            <p class="text-sm text-muted">{children()}</p>
        </div>
    }
    .into_any()
}

#[component]
pub fn LinkButton(
    #[prop(into)] href: String,
    #[prop(optional)] look: Look,
    children: Children,
) -> impl IntoView {
    view! { <a href=href class=look.classes()>{children()}</a> }.into_any()
}

/// Text that is meant to be copied.
#[component]
pub fn Snippet(#[prop(into)] text: String) -> impl IntoView {
    view! {
        <div class="flex items-center gap-3 rounded-xl bg-canvas p-2 pl-3">
            <code class="min-w-0 flex-1 font-mono text-sm">{text.clone()}</code>
            <CopyButton text label="Copy" />
        </div>
    }
    .into_any()
}

/// A total, with what it is of.
#[component]
pub fn Figure(#[prop(into)] label: String, #[prop(into)] value: String) -> impl IntoView {
    view! {
        <p>
            <span class="block text-sm text-muted">{label}</span>
            <span class="text-3xl font-semibold tracking-tight tabular-nums">{value}</span>
        </p>
    }
    .into_any()
}

/// Something less often needed, behind its label. As one of [`Rows`], it pads itself.
#[component]
pub fn Fold(
    #[prop(into)] label: String,
    #[prop(optional)] is_open: bool,
    #[prop(optional)] is_row: bool,
    children: Children,
) -> impl IntoView {
    let (around_label, around_children) =
        if is_row { (tw("px-4 py-3"), tw("px-4 pb-4 pt-1")) } else { ("", tw("pt-4")) };
    view! {
        <details open=is_open>
            <summary class=format!("{} {around_label}", tw("flex items-center justify-between gap-3 font-medium text-brand"))>
                {label}<Glyph icon=Icon::Chevron />
            </summary>
            <div class=format!("{} {around_children}", tw("flex flex-col gap-4"))>{children()}</div>
        </details>
    }
.into_any()
}
