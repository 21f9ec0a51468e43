//! Something that the server gives once, and that no page ever holds.

use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Look, copy::copy_button};

#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    pub text: String,
    /// Set for a credential that belongs on the clipboard: what to do with it, and a link's label and address.
    pub sequel: Option<(String, String, String)>,
}

impl Secret {
    pub(super) fn show(self) -> impl IntoView {
        // It takes the place of the button that had the focus, and may be below the screen's edge.
        let shown = NodeRef::<leptos::html::Output>::new();
        shown.on_load(|shown| drop(shown.focus()));
        let sequel = self.sequel.map(|(advice, label, href)| {
            view! {
                {copy_button(self.text.clone(), "Copy".into())}
                <p class="text-sm text-muted">{advice}</p>
                <a href=href class=Look::Primary.classes()>{label}</a>
            }
        });
        view! {
            <output node_ref=shown tabindex="-1" class="scroll-mb-64 whitespace-pre-wrap rounded-xl border border-line bg-canvas p-4 font-mono text-sm leading-7">{self.text}</output>
            {sequel}
        }
    }
}
