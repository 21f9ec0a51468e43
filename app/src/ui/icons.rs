//! Line icons, drawn on a 24-unit grid.

use leptos::prelude::*;

#[derive(Clone, Copy)]
pub enum Icon {
    Agent,
    Alert,
    Bell,
    Card,
    Check,
    Chevron,
    Down,
    Inbox,
    Key,
    List,
    Plus,
    Screen,
    Shop,
    Sliders,
    Wallet,
}

#[component]
pub fn Glyph(icon: Icon) -> impl IntoView {
    let path = match icon {
        Icon::Agent => {
            "M7 8h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3v-6a3 3 0 0 1 3-3zM12 8V4M9 13v2M15 13v2"
        }
        Icon::Alert => "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7.5v5.5M12 16.5v.01",
        Icon::Bell => "M5 17h14l-1.5-3v-4a5.5 5.5 0 0 0-11 0v4zM10 20.5h4",
        Icon::Card => {
            "M5 6h14a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM3 10h18M7 14.5h3"
        }
        Icon::Check => "M5.5 12.5l4.5 4.5 8.5-9.5",
        Icon::Chevron => "M9.5 6l6 6-6 6",
        Icon::Down => "M12 5v14M6.5 13.5L12 19l5.5-5.5",
        Icon::Inbox => "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
        Icon::Key => "M7.5 8.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM11 12h9v3.5M16.5 12v2.5",
        Icon::List => "M5 7h14M5 12h14M5 17h8",
        Icon::Screen => "M4 5h16v11H4zM9 20h6M12 16v4",
        Icon::Plus => "M12 5v14M5 12h14",
        Icon::Shop => "M3.5 10l2-5h13l2 5zM5 10v9h14v-9M10 19v-5h4v5",
        Icon::Sliders => "M4 8h16M4 16h16M9 5v6M15 13v6",
        Icon::Wallet => {
            "M6 6h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM20 10.5h-5v4h5"
        }
    };
    view! {
        <svg viewBox="0 0 24 24" aria-hidden="true" class="h-6 w-6 shrink-0" fill="none" stroke="currentColor" stroke-width="1.8" stroke-linecap="round" stroke-linejoin="round">
            <path d=path />
        </svg>
    }
    .into_any()
}
