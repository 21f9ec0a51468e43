//! Bar charts and meters, drawn on the server.

use leptos::prelude::*;
use purser_domain::money::{Currency, Micros};

const HEIGHT: u128 = 96;
const SLOT: usize = 12;

pub struct Bar {
    pub label: String,
    pub size: u128,
    /// The size, for people.
    pub text: String,
}

#[component]
pub fn Chart(label: &'static str, bars: Vec<Bar>) -> impl IntoView {
    let tallest = bars.iter().max_by_key(|bar| bar.size);
    let (most, peak) = tallest.map_or((0, String::new()), |bar| (bar.size, format!("Most: {}", bar.text)));
    let ends = [bars.first(), bars.last()].map(|bar| bar.map(|bar| bar.label.clone()));
    let said: Vec<_> =
        bars.iter().filter(|bar| bar.size > 0).map(|bar| format!("{}: {}", bar.label, bar.text)).collect();
    let frame = format!("0 0 {} {HEIGHT}", bars.len() * SLOT);
    let rectangle = |(index, bar): (usize, Bar)| {
        // Anything at all stands taller than nothing.
        let height = if bar.size == 0 { 2 } else { (bar.size.saturating_mul(HEIGHT) / most.max(1)).max(4) };
        let class = if bar.size == 0 { crate::tw("fill-line") } else { crate::tw("fill-brand") };
        let [x, y, width, height] = [(index * SLOT + 1) as u128, HEIGHT - height, SLOT as u128 - 3, height]
            .map(|number| number.to_string());
        view! { <rect x=x y=y width=width height=height rx="1.5" class=class><title>{format!("{}: {}", bar.label, bar.text)}</title></rect> }
    };
    let ([first, last], rectangles) = (ends, bars.into_iter().enumerate().map(rectangle).collect::<Vec<_>>());
    view! {
        <figure>
            <svg viewBox=frame role="img" aria-label=format!("{label}. {}", said.join("; ")) class="w-full">{rectangles}</svg>
            <figcaption class="mt-1 flex justify-between gap-2 text-xs text-muted"><span>{first}</span><span>{peak}</span><span>{last}</span></figcaption>
        </figure>
    }
    .into_any()
}

/// A named amount, and a bar that shows it as a share of `whole`.
#[component]
pub fn Meter(
    #[prop(into)] name: String,
    #[prop(into)] text: String,
    part: Micros,
    whole: Micros,
    /// The bar changes colour as it nears its end.
    #[prop(optional)]
    is_limit: bool,
) -> impl IntoView {
    let percent = (i128::from(part.millionths()) * 100 / i128::from(whole.millionths().max(1))).min(100);
    let width = format!("{}%", if part > Micros::ZERO { percent.max(2) } else { 0 });
    let class = if is_limit && percent >= 80 { crate::tw("fill-warn") } else { crate::tw("fill-brand") };
    view! {
        <span class="block text-sm">
            <span class="flex justify-between gap-3">
                <span class="min-w-0 truncate text-muted">{name}</span>
                <span class="shrink-0 font-medium tabular-nums">{text}</span>
            </span>
            <svg aria-hidden="true" class="mt-1.5 h-1.5 w-full">
                <rect width="100%" height="100%" rx="3" class="fill-line" />
                <rect width=width height="100%" rx="3" class=class />
            </svg>
        </span>
    }
    .into_any()
}

pub fn limit_meter(name: &str, used: Micros, limit: Micros, currency: Currency) -> AnyView {
    let (name, text) = (name.to_owned(), format!("{} of {}", currency.show(used), currency.show(limit)));
    view! { <Meter name text part=used whole=limit is_limit=true /> }.into_any()
}
