//! A payment into escrow: its terms, what the registry shows of its seller, where it stands, and disputing it.

use axum::extract::Path;
use leptos::prelude::*;
use purser_domain::{
    escrow::{Escrow, EscrowStage},
    ids::RequestId,
    reason::Reason,
    request::Request,
    terms::Purpose,
    time::{MINUTE, Timestamp},
};
use purser_gateway::registry::Verification;

use crate::{
    islands::{Form, Look},
    ui::{
        Card, Fact, Glyph, Heading, Icon, LinkButton, Notice, Rows, Section, Tone, remedy_title,
        status_badge, words,
    },
    web::{Done, Result, SignedIn},
};

fn registry(verification: Option<&std::result::Result<Verification, Reason>>) -> AnyView {
    let verification = match verification {
        Some(Ok(verification)) => verification,
        Some(Err(reason)) => return view! { <Notice tone=Tone::Warn>{format!("Its registry entry could not be read. {}", reason.message)}</Notice> }.into_any(),
        None => return view! { <Notice tone=Tone::Warn>"This seller claims no entry in the registry."</Notice> }.into_any(),
    };
    let findings = verification.findings.iter().map(|finding| {
        let (icon, class) = match finding.holds {
            Some(true) => (Icon::Check, crate::tw("text-brand")),
            Some(false) => (Icon::Alert, crate::tw("text-bad")),
            None => (Icon::Alert, crate::tw("text-muted")),
        };
        view! { <li class="flex items-center gap-2"><span class=class><Glyph icon /></span>{finding.words.clone()}</li> }
    });
    let (findings, name): (Vec<_>, _) = (
        findings.collect(),
        verification.name.as_ref().map(|name| format!("In the registry, it calls itself “{name}”")),
    );
    view! {
        <Card>
            {name.map(|name| view! { <p class="font-medium">{name}</p> })}
            <ul class="flex flex-col gap-2 text-sm">{findings}</ul>
            <p class="text-sm text-muted">{Verification::LIMITS}</p>
        </Card>
    }
    .into_any()
}

/// For the approval page.
pub(super) fn terms(
    request: &Request,
    verification: Option<&std::result::Result<Verification, Reason>>,
) -> Option<AnyView> {
    let terms = request.escrow_terms()?;
    let within =
        |minutes: u64| format!("Within {}", words::span(MINUTE * minutes.try_into().unwrap_or(u32::MAX)));
    let facts = [
        ("Result", Some(within(terms.result_minutes))),
        ("You can dispute it", Some(within(terms.dispute_minutes))),
        ("The job, in the seller's words", terms.job.clone()),
    ];
    let facts: Vec<_> = facts
        .into_iter()
        .filter_map(|(name, value)| value.map(|value| view! { <Fact name>{value}</Fact> }))
        .collect();
    let registry = registry(verification);
    Some(view! { <Section title="Held in escrow, and refunded if no result comes"><Rows>{facts}</Rows>{registry}</Section> }.into_any())
}

fn standing(escrow: &Escrow, now: Timestamp) -> String {
    match escrow.stage {
        EscrowStage::Locked if now < escrow.result_by => format!(
            "Locked. If the seller records no result by {}, Purser claims the refund.",
            words::date_and_time(escrow.result_by)
        ),
        EscrowStage::Locked => "No result came in time, so Purser is claiming the refund.".into(),
        EscrowStage::ResultSubmitted if escrow.can_be_disputed(now) => format!(
            "The seller has recorded a result, and can take the money after {}.",
            words::date_and_time(escrow.dispute_by)
        ),
        EscrowStage::ResultSubmitted | EscrowStage::ReleaseAuthorized => {
            "The seller can now take the money.".into()
        }
        EscrowStage::Disputed => {
            "Disputed. The money stays locked until the seller gives way or Masumi's arbitrators decide."
                .into()
        }
        EscrowStage::RefundAuthorized => "The seller has given way, so Purser is claiming the refund.".into(),
        EscrowStage::Refunded => "Refunded to your wallet.".into(),
        EscrowStage::Released => "The seller has been paid.".into(),
        EscrowStage::Arbitrated => "Masumi's arbitrators have shared it out.".into(),
    }
}

/// For a request that is locked.
pub(super) fn show(request: &Request, now: Timestamp) -> Option<AnyView> {
    let (escrow, action) = (request.escrow.as_ref()?, format!("/requests/{}/dispute", request.id()));
    let problem = escrow.problem.clone().map(|problem| view! { <Notice tone=Tone::Bad>{problem}</Notice> });
    let dispute = escrow.can_be_disputed(now).then(|| {
        view! {
            <Form action label="Dispute the result" look=Look::Danger>
                <p class="text-sm text-muted">"If the work is bad, this keeps the money from the seller. It costs a network fee of about 1 ADA."</p>
            </Form>
        }
    });
    let standing = standing(escrow, now);
    Some(
        view! { <Section title="Escrow"><Card><p>{standing}</p>{problem}{dispute}</Card></Section> }
            .into_any(),
    )
}

/// Stands in for the summary of a request that pays nobody.
pub(super) fn remedy(request: &Request) -> Option<AnyView> {
    let Purpose::Remedy { remedy, of, .. } = &request.ask.purpose else { return None };
    let (title, href) = (remedy_title(*remedy), format!("/requests/{of}"));
    let summary = view! {
        <div class="flex items-start justify-between gap-3">
            <Heading title lead="It costs only its network fee." />
            <span class="mt-1">{status_badge(request)}</span>
        </div>
        <LinkButton href look=Look::Plain>"Open the payment"</LinkButton>
    };
    Some(summary.into_any())
}

pub async fn dispute(SignedIn(holder): SignedIn, Path(id): Path<RequestId>) -> Result<Done> {
    Ok(Done::to(format!("/requests/{}", holder.dispute(&id).await?.id())))
}
