//! The freeze switch, and the limits over all of a holder's agents.

use leptos::prelude::*;
use purser_domain::{money::Micros, policy::Controls};
use purser_gateway::{HolderHandle, holders::Proof};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    islands::{Form, Look},
    ui::{Card, Notice, Section, TextField, Tone, amount_text, read_optional_amount},
    web::{Done, Posted, Result, SignedIn},
};

pub fn frozen_notice(holder: &HolderHandle) -> Option<AnyView> {
    holder.holder().controls.frozen.then(|| {
        let restoring = holder.holder().controls.restored.map(|_| view! { <p>"This server was restored from a backup. You can unfreeze once it has read what was spent since, in about half an hour. Meanwhile, look over your agents and devices, and connect again the ones that you want."</p> });
        view! {
            <Notice tone=Tone::Bad>
                <p class="font-semibold">"Everything is frozen"</p>
                {restoring}
                <Form action="/unfreeze" label="Unfreeze" look=Look::Plain needs_script=true>
                    <p>"Nothing is signed, for agents or for withdrawals, until you unfreeze."</p>
                </Form>
            </Notice>
        }
        .into_any()
    })
}

pub fn show(holder: &HolderHandle) -> AnyView {
    let (currency, controls) = (holder.holder().currency, holder.holder().controls);
    let field = move |name, label: &'static str, limit: Option<Micros>| {
        view! { <TextField name label inputmode="decimal" placeholder="No limit" value=limit.map(amount_text).unwrap_or_default() /> }
    };
    view! {
        {frozen_notice(holder).unwrap_or_else(|| view! {
            <Card>
                <Form action="/freeze" label="Freeze everything" look=Look::Danger>
                    <p class="text-sm text-muted">"Stops every agent at once. A payment that is already signed may still be collected. Unfreezing needs your passkey."</p>
                </Form>
            </Card>
        }.into_any())}
        <Section title=format!("Limits over all agents, in {}", currency.code())>
            <Card>
                <Form action="/limits" label="Save limits" look=Look::Plain needs_script=true>
                    <div class="flex gap-3">
                        {field("per_payment", "Per payment", controls.per_payment)}
                        {field("per_day", "Per 24 hours", controls.per_day)}
                        {field("per_month", "Per 30 days", controls.per_month)}
                    </div>
                </Form>
            </Card>
        </Section>
    }
    .into_any()
}

pub async fn freeze(SignedIn(holder): SignedIn) -> Result<Done> {
    holder.change_controls(|controls| Controls { frozen: true, ..controls }, Proof::Session).await?;
    Ok(Done::to("/settings"))
}

pub async fn unfreeze(SignedIn(holder): SignedIn, posted: Posted<IgnoredAny>) -> Result<Done> {
    holder.change_controls(|controls| Controls { frozen: false, ..controls }, posted.proof()).await?;
    Ok(Done::to("/"))
}

#[derive(Deserialize)]
pub struct Limits {
    per_payment: String,
    per_day: String,
    per_month: String,
}

pub async fn save_limits(SignedIn(holder): SignedIn, posted: Posted<Limits>) -> Result<Done> {
    let (typed, read) =
        (&posted.fields, |label, typed| read_optional_amount(label, typed, holder.holder().currency));
    let (per_payment, per_day, per_month) = (
        read("Per payment", &typed.per_payment)?,
        read("Per 24 hours", &typed.per_day)?,
        read("Per 30 days", &typed.per_month)?,
    );
    holder
        .change_controls(|controls| Controls { per_payment, per_day, per_month, ..controls }, posted.proof())
        .await?;
    Ok(Done::to("/settings?saved"))
}
