//! Approving and declining: one request or a burst, with or without a lease or a note.

use axum::extract::Path;
use leptos::prelude::*;
use purser_domain::{
    B256,
    ids::RequestId,
    money::Micros,
    policy::{LeaseTerms, Verdict},
};
use purser_gateway::{
    Error, HolderHandle,
    payments::{Question, Review},
};
use serde::Deserialize;

use crate::{
    islands::{Form, Look},
    ui::{Choice, Fold, Rows, TextField, amount_text, payee_name, read_amount, words},
    web::{Done, Posted, Result, SignedIn},
};

/// What the page showed, for the form to send back.
fn shown(question: &Question) -> Vec<AnyView> {
    let field = |name, value: String| view! { <input type="hidden" name=name value=value /> }.into_any();
    if question.burst.is_empty() {
        return vec![field("digest", question.digest.to_string())];
    }
    question
        .burst
        .iter()
        .flat_map(|(request, digest)| {
            [field("requests", request.id().to_string()), field("digests", digest.to_string())]
        })
        .collect()
}

pub(super) fn forms(holder: &HolderHandle, review: &Review, question: &Question, total: Micros) -> AnyView {
    let (request, decision, currency) =
        (&review.report.request, &question.decision, holder.holder().currency);
    let (own_path, is_refused) = (format!("/requests/{}", request.id()), decision.verdict == Verdict::Refuse);
    let (path, label, decline) = match question.burst.len() {
        0 if decision.is_over_limit() => {
            (own_path, format!("Approve {}, over the limit", request.price(currency)), "Decline")
        }
        0 => (own_path, format!("Approve {}", request.price(currency)), "Decline"),
        _ => ("/burst".to_owned(), format!("Approve {} in all", currency.show(total)), "Decline all"),
    };
    let lease = (!is_refused
        && !decision.is_over_limit()
        && request.escrow_terms().is_none()
        && request.route().is_none())
    .then(|| lease_form(holder, review, question, total))
    .flatten();
    let [approving, declining, noting] = [(); 3].map(|()| shown(question));
    let note = review.agent.as_ref().filter(|_| request.ask.purpose.pass().is_none()).map(|_| {
        let action = format!("{path}/decline");
        view! {
            <Fold label="Decline with a note" is_row=true>
                <Form action label="Send and decline" look=Look::Plain>
                    {noting}
                    <TextField name="note" label="Note for the agent" placeholder="Too expensive. Try a free source." />
                </Form>
            </Fold>
        }
    });
    let approve = (!is_refused).then(|| {
        let action = format!("{path}/approve");
        view! { <div class="w-3/5 shrink-0"><Form action label needs_script=true>{approving}</Form></div> }
    });
    view! {
        <div class="answer-bar -mx-4 -my-3 flex items-end gap-3 bg-canvas px-4 py-3">
            <div class="min-w-0 flex-1"><Form action=format!("{path}/decline") label=decline look=Look::Plain>{declining}</Form></div>
            {approve}
        </div>
        {(lease.is_some() || note.is_some()).then(|| view! { <Rows>{lease}{note}</Rows> })}
    }
    .into_any()
}

/// A lease also lets the rest of a burst through, as far as its total goes.
fn lease_form(holder: &HolderHandle, review: &Review, question: &Question, total: Micros) -> Option<AnyView> {
    let (request, currency) = (&review.report.request, holder.holder().currency);
    let suggested = Micros::whole(2).max(total.saturating_add(total));
    let payee =
        request.ask.purpose.payee_name().map_or_else(|| "this address".to_owned(), |_| payee_name(request));
    let about = format!(
        "{} may then pay {payee} without asking, within its usual limits.",
        review.agent.as_ref()?.name
    );
    let hint = match question.siblings {
        0 => "This payment counts toward it, and so do any that follow.".to_owned(),
        siblings => format!(
            "It pays this request, the {} waiting there, and any that follow, as far as it goes.",
            words::count(siblings as u64, "other")
        ),
    };
    let (action, digest) = (format!("/requests/{}/approve", request.id()), question.digest.to_string());
    let form = view! {
        <Fold label="Approve, and allow more for a while" is_row=true>
            <Form action label="Approve with this lease" needs_script=true>
                <input type="hidden" name="digest" value=digest />
                <p class="text-sm text-muted">{about}</p>
                <TextField name="lease_total" label=format!("Up to, in {}", currency.code()) inputmode="decimal" value=amount_text(suggested) hint />
                <div class="flex gap-6">
                    <Choice kind="radio" name="lease_seconds" value="3600" checked=true label="For an hour" />
                    <Choice kind="radio" name="lease_seconds" value="86400" checked=false label="For a day" />
                </div>
            </Form>
        </Fold>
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

#[derive(Deserialize)]
pub struct Answering {
    #[serde(default)]
    requests: Vec<RequestId>,
    #[serde(default)]
    digests: Vec<B256>,
    #[serde(default)]
    note: String,
}

pub async fn approve_burst(SignedIn(holder): SignedIn, posted: Posted<Answering>) -> Result<Done> {
    let Answering { requests, digests, .. } = &posted.fields;
    if requests.len() != digests.len() {
        return Err(Error::invalid("Each request needs its digest.").into());
    }
    let shown: Vec<_> = requests.iter().cloned().zip(digests.iter().copied()).collect();
    holder.approve_burst(&shown, posted.proof()).await?;
    Ok(Done::to("/activity"))
}

pub async fn decline(
    SignedIn(holder): SignedIn,
    Path(id): Path<RequestId>,
    posted: Posted<Answering>,
) -> Result<Done> {
    holder.decline(&id, &posted.fields.note).await?;
    Ok(Done::to("/"))
}

pub async fn decline_burst(SignedIn(holder): SignedIn, posted: Posted<Answering>) -> Result<Done> {
    holder.decline_burst(&posted.fields.requests, &posted.fields.note).await?;
    Ok(Done::to("/"))
}
