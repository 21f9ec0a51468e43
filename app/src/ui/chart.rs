//! A bar chart, drawn on the server.

use leptos::prelude::*;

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
