//! Approving, with or without a lease, and declining.

use axum::extract::Path;
use leptos::prelude::*;
use purser_domain::{
    B256,
    ids::RequestId,
    money::Micros,
    policy::{LeaseTerms, Verdict},
    reason::Code,
};
use purser_gateway::{
    HolderHandle,
    payments::{Question, Review},
};
use serde::Deserialize;

use super::reason_list;
use crate::{
    islands::{Form, Look},
    ui::{Choice, TextField, Tone, amount_text, headline, read_amount, words},
    web::{Done, Posted, Result, SignedIn},
};

pub(super) fn forms(
    holder: &HolderHandle,
    review: &Review,
    Question { decision, digest, .. }: &Question,
) -> AnyView {
    let request = &review.report.request;
    let is_refused = decision.verdict == Verdict::Refuse;
    let is_unusual = decision.reasons.iter().any(|reason| reason.code != Code::AlwaysAsk);
    let why = match decision.verdict {
        Verdict::Refuse => reason_list(Tone::Bad, "This cannot be paid as things stand", &decision.reasons),
        Verdict::Ask => reason_list(
            if is_unusual { Tone::Warn } else { Tone::Good },
            if review.agent.is_some() { "Why you are being asked" } else { "Before you approve" },
            &decision.reasons,
        ),
        Verdict::Allow => reason_list(Tone::Good, "Why you were asked", request.reasons()),
    };
    let price = headline(request, holder.holder().currency).price;
    let label = if decision.is_over_limit() {
        format!("Approve {price}, over the limit")
    } else {
        format!("Approve {price}")
    };
    let (path, digest) = (format!("/requests/{}", request.id()), digest.to_string());
    let is_leasable = !is_refused && !decision.is_over_limit();
    let lease =
        is_leasable.then(|| lease_form(holder, review, format!("{path}/approve"), digest.clone())).flatten();
    let fee = request.terms().and_then(|terms| terms.fee.as_ref()).filter(|fee| fee.most.units.0 > 0).map(|fee| {
        let cost = fee.value.map_or_else(|| fee.most.to_string(), |value| holder.holder().currency.show_rounded(value));
        view! { <p class="text-center text-sm text-muted">{format!("Plus a network fee of up to {cost}")}</p> }
    });
    let left = words::span(request.expires_at().unwrap_or_default().since(holder.now()));
    view! {
        {why}
        <div class="flex flex-col gap-3">
            {fee}
            {(!is_refused).then(|| view! {
                <Form action=format!("{path}/approve") label needs_script=true>
                    <input type="hidden" name="digest" value=digest />
                </Form>
            })}
            {lease}
            <Form action=format!("{path}/decline") label="Decline" look=Look::Plain>""</Form>
            <p class="text-center text-sm text-muted">{format!("Expires in {left}. Until you approve, nothing is signed.")}</p>
        </div>
    }
    .into_any()
}

fn lease_form(holder: &HolderHandle, review: &Review, action: String, digest: String) -> Option<AnyView> {
    let (request, currency) = (&review.report.request, holder.holder().currency);
    let (agent, total) = (review.agent.as_ref()?, request.terms()?.total()?);
    let suggested = Micros::whole(2).max(total.saturating_add(total));
    let about = format!(
        "{} may then pay {} without asking, within its usual limits.",
        agent.name,
        headline(request, currency).payee
    );
    let form = view! {
        <details class="rounded-xl border border-line bg-card px-4 py-3">
            <summary class="text-center font-semibold">"Approve, and allow more for a while"</summary>
            <div class="pb-1 pt-4">
                <Form action label="Approve with this lease" needs_script=true>
                    <input type="hidden" name="digest" value=digest />
                    <p class="text-sm text-muted">{about}</p>
                    <TextField name="lease_total" label=format!("Up to, in {}", currency.code()) inputmode="decimal" value=amount_text(suggested) hint="This payment counts toward it." />
                    <div class="flex gap-6">
                        <Choice kind="radio" name="lease_seconds" value="3600" checked=true label="For an hour" />
                        <Choice kind="radio" name="lease_seconds" value="86400" checked=false label="For a day" />
                    </div>
                </Form>
            </div>
        </details>
    };
    Some(form.into_any())
}

#[derive(Deserialize)]
pub struct Shown {
    digest: B256,
    #[serde(default)]
    lease_total: String,
    lease_seconds: Option<u32>,
}

pub async fn approve(
    SignedIn(holder): SignedIn,
    Path(id): Path<RequestId>,
    posted: Posted<Shown>,
) -> Result<Done> {
    let Shown { digest, lease_total, lease_seconds } = &posted.fields;
    let lease = lease_seconds.map(|seconds| {
        read_amount("Up to", lease_total, holder.holder().currency).map(|total| LeaseTerms { total, seconds })
    });
    let request = holder.approve(&id, *digest, lease.transpose()?, posted.proof()).await?;
    Ok(Done::to(format!("/requests/{}", request.id())))
}

pub async fn decline(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Done> {
    holder.decline(&id).await?;
    Ok(Done::to("/"))
}
