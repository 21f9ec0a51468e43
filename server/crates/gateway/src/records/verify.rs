//! Checks a receipt with no database and no network.

use purser_chains::statement;
use purser_domain::{
    catalogue,
    intent::{Evidence, Intent},
    policy::{Ceilings, Controls, Lease, Mandate, Mode, PassRules, PassState, Policy},
    sanitize, sha256,
    time::Timestamp,
};
use serde::Deserialize;

use super::receipt::{AllowedBy, Approved, Receipt, Signed, digest};
use crate::holders::RelyingParty;

/// Returns what was shown to be true, a sentence each, or the first thing that is not.
pub fn verify_receipt(json: &[u8], content: Option<&[u8]>) -> Result<Vec<String>, String> {
    let unreadable = |error: serde_json::Error| format!("it is not a Purser receipt: {error}");
    let signed: Signed = serde_json::from_slice(json).map_err(unreadable)?;
    let receipt = Receipt::deserialize(&signed.receipt).map_err(unreadable)?;
    let transfer = &receipt.terms.transfer;
    if !statement::is_signed_by(transfer.payer, digest(&signed.receipt), &signed.signature) {
        return Err("it has been changed, or was not signed by the wallet that paid".into());
    }
    let mut findings = vec![
        format!("The paying wallet, {}, signed this receipt.", transfer.payer),
        format!(
            "It says that {} went to {} on {}.",
            transfer.amount,
            transfer.payee,
            catalogue::networks().name_of(&transfer.network)
        ),
        authority(&receipt)?,
    ];
    let legs = receipt.terms.legs().iter();
    findings.extend(
        legs.map(|leg| format!("On the way: {}.", leg.action.describe(&leg.transfer, catalogue::networks()))),
    );
    match (content, receipt.content_sha256) {
        (Some(content), Some(hash)) if sha256(content) == hash => {
            findings.push("The content is what was delivered.".into())
        }
        (Some(_), _) => return Err("the content is not what the receipt says was delivered".into()),
        (None, _) => {}
    }
    findings.push(format!(
        "The chain was not consulted. The transaction is {}.",
        receipt.transaction.as_deref().unwrap_or("not recorded")
    ));
    Ok(findings.iter().map(|finding| sanitize::line(finding, 300)).collect())
}

fn authority(receipt: &Receipt) -> Result<String, String> {
    let (purpose, terms) = (&receipt.purpose, &receipt.terms);
    let (is_covered, finding) = match &receipt.allowed_by {
        AllowedBy::Policy(policy) => (
            policy_allows(policy, receipt),
            "The agent's policy, which is included, allowed it without asking.".to_owned(),
        ),
        AllowedBy::Remedy => (
            purpose.is_remedy() && terms.transfer.amount.units.0 == 0,
            "It paid only a fee, to get back what an escrow held.".to_owned(),
        ),
        AllowedBy::Approval(approved) => {
            let approval = &approved.approval;
            let is_same = (&approval.request, &approval.agent, &approval.purpose)
                == (&receipt.request_id, &receipt.agent_id, purpose);
            (
                is_same
                    && terms.transfer.is_within(&approval.terms.transfer)
                    && terms.route == approval.terms.route,
                format!("The holder approved these terms {}.", proof(receipt, approved)?),
            )
        }
        AllowedBy::Lease(approved) => {
            let lease = Lease::granted_by("".into(), &approved.approval, Timestamp::default())
                .filter(|lease| Some(&lease.agent) == receipt.agent_id.as_ref());
            (
                lease.is_some_and(|lease| lease.covers(purpose, terms, Timestamp::default())),
                format!("The holder granted a lease that covers it {}.", proof(receipt, approved)?),
            )
        }
    };
    is_covered.then_some(finding).ok_or_else(|| "what it says allowed the payment does not cover it".into())
}

/// What can be told from one payment alone. Totals over time need the ledger.
fn policy_allows(policy: &Policy, receipt: &Receipt) -> bool {
    let ceilings = Ceilings::default();
    let mandate = Mandate {
        now: Timestamp::default(),
        revoked: false,
        policy,
        // The pass is not in the receipt, so only the key's own policy is checked.
        pass: receipt.purpose.pass().map(|_| PassRules {
            state: PassState::Active,
            per_payment: policy.per_payment,
            per_day: policy.per_day,
            expires_at: None,
        }),
        controls: Controls::default(),
        ceilings: &ceilings,
        networks: catalogue::networks(),
        currency: receipt.currency,
    };
    let most = policy.ask_above.map_or(policy.per_payment, |threshold| threshold.min(policy.per_payment));
    policy.mode == Mode::Autonomous
        && receipt.terms.route.is_none()
        && mandate.objections(&receipt.purpose, &receipt.terms).is_empty()
        && receipt.terms.total().is_some_and(|value| value <= most)
}

fn proof(receipt: &Receipt, Approved { approval, proof }: &Approved) -> Result<String, String> {
    let Evidence::Passkey { nonce, assertion, credential, burst } = proof else {
        let by = if *proof == Evidence::TestControl { "a test control" } else { "a session alone" };
        return Ok(format!("by {by}, which only a sandbox accepts"));
    };
    let verified = || {
        let alone = Intent::Approve(approval);
        let is_in_burst = burst.contains(&alone.digest().ok()?);
        let challenge = if is_in_burst { Intent::ApproveAll(burst) } else { alone }.challenge(*nonce).ok()?;
        RelyingParty::new(&receipt.issuer.parse().ok()?).verify_recorded(challenge, assertion, credential)
    };
    verified()
        .map(|()| format!("with a passkey at {}", receipt.issuer))
        .ok_or_else(|| "its passkey assertion is not one over these terms".into())
}
