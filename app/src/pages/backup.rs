//! Writing down the recovery phrase.

use axum::{extract::State, response::Response};
use leptos::prelude::*;
use purser_gateway::holders::ASKED_WORDS;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    islands::{Form, Look},
    ui::{Card, Heading, Notice, Section, TextField, Tone},
    web::{App, Done, Page, Posted, Result, Secret, SignedIn, Tab},
};

pub async fn page(State(app): State<App>, SignedIn(holder): SignedIn) -> Result<Response> {
    let is_backed_up = holder.is_backed_up().await?;
    Ok(Page::in_tab(Tab::Settings, "Recovery phrase").render(&app, move || {
        let fields: Vec<_> = ["first", "second", "third"].into_iter().zip(ASKED_WORDS).map(|(name, position)| view! { <TextField name label=format!("Word {position}") /> }).collect();
        view! {
            <Heading title="Recovery phrase" lead="These 24 words open your wallets in another app, even if this server is lost." />
            {is_backed_up.then(|| view! { <Notice tone=Tone::Good>"You have confirmed a backup."</Notice> })}
            <Section title="1. Write it on paper">
                <Card>
                    <Form action="/backup/phrase" label="Show my phrase" look=Look::Plain needs_script=true>
                        <Notice tone=Tone::Warn>"Anyone who has these words can take all your money. Never give them to an agent, or to anyone."</Notice>
                    </Form>
                </Card>
            </Section>
            <Section title="2. Check what you wrote">
                <Card>
                    <Form action="/backup" label="Confirm my backup"><div class="flex gap-3">{fields}</div></Form>
                </Card>
            </Section>
        }
    }))
}

pub async fn show_phrase(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Secret> {
    let phrase = holder.show_phrase(posted.proof()).await?;
    let numbered: Vec<_> = phrase
        .expose()
        .split(' ')
        .zip(1..)
        .map(|(word, position)| format!("{position:>2}. {word:<9}"))
        .collect();
    let text = numbered.chunks(2).map(|pair| pair.join("  ")).collect::<Vec<_>>().join("\n");
    Ok(Secret { text, sequel: None })
}

#[derive(Deserialize)]
pub struct Words {
    first: String,
    second: String,
    third: String,
}

pub async fn confirm(SignedIn(holder): SignedIn, posted: Posted<Words>) -> Result<Done> {
    let Words { first, second, third } = posted.fields;
    holder.confirm_backup(&[first, second, third]).await?;
    Ok(Done::to("/wallets"))
}
