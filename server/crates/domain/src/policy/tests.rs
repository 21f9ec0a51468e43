use serde_json::{Value, json};

use super::*;
use crate::{
    budget::Usage,
    catalogue,
    fixtures::{self, NOW, PAYEE},
    money::{Currency, Units},
    reason::Code::{self, *},
};

fn closed() -> Policy {
    Policy::closed(["wal_1".into()].into(), [fixtures::base_sepolia().id.clone()].into())
}

fn changed(policy: &Policy, changes: &Value) -> Policy {
    let mut fields = serde_json::to_value(policy).unwrap();
    fields.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(fields).unwrap()
}

fn open(changes: Value) -> Policy {
    let open = json!({ "spending": true, "mode": "autonomous", "perPayment": "5", "perDay": "10",
        "perMonth": "100", "payees": "any", "protocols": ["x402"] });
    changed(&changed(&closed(), &open), &changes)
}

fn decide(policy: &Policy, price: &str, adjust: impl FnOnce(&mut Situation)) -> (Verdict, Vec<Code>) {
    let ceilings = Ceilings::default();
    let mandate = Mandate {
        pass: None,
        now: *NOW,
        revoked: false,
        policy,
        controls: Controls::default(),
        ceilings: &ceilings,
        networks: catalogue::networks(),
        currency: Currency::Usd,
    };
    let mut situation = Situation {
        route_funds: Vec::new(),
        pass_usage: Usage::default(),
        mandate,
        agent_usage: Usage::default(),
        holder_usage: Usage::default(),
        waiting: 0,
        funds: Ok([Cover { free: Units(1_000_000_000), reserved: Units::ZERO }; 2]),
        leases: Vec::new(),
        familiarity: Familiarity::Known,
        max_value: None,
        must_ask: None,
    };
    adjust(&mut situation);
    let decision =
        evaluate(&fixtures::purpose("https://api.example.com/report"), &fixtures::terms(price), &situation);
    (decision.verdict, decision.reasons.iter().map(|reason| reason.code).collect())
}

fn refused(codes: &[Code]) -> (Verdict, Vec<Code>) {
    (Verdict::Refuse, codes.to_vec())
}

fn asked(codes: &[Code]) -> (Verdict, Vec<Code>) {
    (Verdict::Ask, codes.to_vec())
}

const ALLOWED: (Verdict, Vec<Code>) = (Verdict::Allow, vec![]);

#[test]
fn the_closed_policy_is_the_documented_one() {
    let documented = json!({ "spending": false, "mode": "always_ask", "perPayment": "0", "perDay": "0",
        "perMonth": "0", "perMinute": 60, "askAbove": null, "askNewPayee": true, "overLimit": "deny",
        "slippageBps": 50, "deadlineSeconds": 600, "payees": [], "protocols": [], "wallets": [],
        "networks": [], "expiresAt": null });
    assert_eq!(serde_json::to_value(Policy::closed([].into(), [].into())).unwrap(), documented);

    for field in documented.as_object().unwrap().keys() {
        let mut partial = documented.clone();
        partial.as_object_mut().unwrap().remove(field);
        assert!(serde_json::from_value::<Policy>(partial).is_err(), "{field} may be left out");
    }
}

#[test]
fn a_refusal_lists_every_rule_broken() {
    assert_eq!(
        decide(&closed(), "0.25", |_| {}),
        refused(&[
            SpendingOff,
            ProtocolNotAllowed,
            PayeeNotAllowed,
            PerPaymentLimit,
            PerDayLimit,
            PerMonthLimit
        ])
    );
}

#[test]
fn limits_hold_to_the_millionth() {
    let policy = open(json!({}));
    assert_eq!(decide(&policy, "5", |_| {}), ALLOWED);
    assert_eq!(decide(&policy, "5.000001", |_| {}), refused(&[PerPaymentLimit]));
    assert_eq!(decide(&policy, "1", |s| s.agent_usage.day = Micros::whole(9)), ALLOWED);
    assert_eq!(
        decide(&policy, "1.000001", |s| s.agent_usage.day = Micros::whole(9)),
        refused(&[PerDayLimit])
    );
    assert_eq!(decide(&policy, "1", |s| s.agent_usage.month = Micros::whole(100)), refused(&[PerMonthLimit]));
    assert_eq!(decide(&policy, "1", |s| s.agent_usage.payments_this_minute = 60), refused(&[PerMinuteLimit]));
    assert_eq!(decide(&policy, "1", |s| s.holder_usage.day = Micros::whole(200)), refused(&[CeilingPerDay]));
    assert_eq!(decide(&policy, "1", |s| s.max_value = "0.99".parse().ok()), refused(&[AboveMaxAmount]));
}

#[test]
fn the_holder_can_be_asked_past_the_agents_limits_and_no_others() {
    let policy = open(json!({ "overLimit": "ask" }));
    assert_eq!(decide(&policy, "11", |_| {}), asked(&[PerPaymentLimit, PerDayLimit]));
    assert_eq!(decide(&policy, "51", |_| {}), refused(&[PerPaymentLimit, PerDayLimit, CeilingPerPayment]));
}

#[test]
fn asking_has_its_reasons() {
    let policy = open(json!({ "askAbove": "1" }));
    assert_eq!(decide(&policy, "1", |_| {}), ALLOWED);
    assert_eq!(
        decide(&policy, "2", |s| s.familiarity = Familiarity::New),
        asked(&[AboveAskThreshold, NewPayee])
    );
    assert_eq!(decide(&policy, "1", |s| s.familiarity = Familiarity::Changed), asked(&[PayeeChanged]));
    assert_eq!(decide(&open(json!({ "mode": "always_ask" })), "1", |_| {}), asked(&[AlwaysAsk]));
    assert_eq!(decide(&policy, "2", |s| s.waiting = 50), refused(&[TooManyWaiting]));
}

#[test]
fn standing_and_funds_are_checked() {
    let empty = |s: &mut Situation| s.funds = Ok([Cover::default(); 2]);
    assert_eq!(decide(&open(json!({})), "1", empty), refused(&[InsufficientFunds]));
    assert_eq!(decide(&open(json!({ "networks": [] })), "1", empty), refused(&[NetworkNotAllowed]));
    assert_eq!(decide(&open(json!({ "wallets": [] })), "1", empty), refused(&[WalletNotAllowed]));
    assert_eq!(decide(&open(json!({ "expiresAt": *NOW })), "1", |_| {}), refused(&[PolicyExpired]));
    assert_eq!(decide(&open(json!({})), "1", |s| s.mandate.revoked = true), refused(&[AgentRevoked]));
}

#[test]
fn payees_match_by_address_or_by_exact_site() {
    for listed in [
        PAYEE,
        "api.example.com",
        " HTTPS://API.Example.com/any/page ",
        "api.example.com.",
        "http://api.example.com:443",
    ] {
        assert_eq!(decide(&open(json!({ "payees": [listed] })), "1", |_| {}), ALLOWED, "{listed}");
    }
    for listed in ["example.com", "api.example.co", "api.example.com:8443"] {
        assert_eq!(
            decide(&open(json!({ "payees": [listed] })), "1", |_| {}),
            refused(&[PayeeNotAllowed]),
            "{listed}"
        );
    }
    for typed in [
        "",
        "0x123",
        "h4tps://Shop.example",
        "shop.3..",
        "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpq0",
        "*.example.com",
        ".example.com",
        "two words",
        "any",
        "me@example.com",
    ] {
        assert!(typed.parse::<Payee>().is_err(), "{typed:?}");
    }
}

#[test]
fn every_field_can_widen_and_its_reverse_cannot() {
    let tight = changed(&closed(), &json!({ "askAbove": "1", "expiresAt": *NOW }));
    let wider = json!({ "spending": true, "mode": "autonomous", "perPayment": "1", "perDay": "1", "perMonth": "1",
        "perMinute": 61, "askAbove": null, "askNewPayee": false, "overLimit": "ask", "slippageBps": 51,
        "deadlineSeconds": 601, "payees": "any", "protocols": ["x402"], "wallets": ["wal_1", "wal_2"],
        "networks": ["eip155:84532", "eip155:1"], "expiresAt": null });
    assert!(!tight.widens(&tight));
    for (field, value) in wider.as_object().unwrap() {
        let wide = changed(&tight, &json!({ field: value }));
        assert!(wide.widens(&tight) && !tight.widens(&wide), "{field}");
    }
}

#[test]
fn the_holders_controls_bind_whatever_the_policy_says() {
    let policy = open(json!({ "overLimit": "ask" }));
    assert_eq!(
        decide(&policy, "1", |s| s.mandate.controls = Controls::SHUT),
        refused(&[AccountFrozen, HolderPerPayment, HolderPerDay, HolderPerMonth])
    );
    assert!(Controls::default().widens(&Controls::SHUT) && !Controls::SHUT.widens(&Controls::default()));
    assert!(serde_json::from_value::<Controls>(json!({ "frozen": false })).is_err());
}

#[test]
fn tightening_is_one_way_on_write_and_on_read() {
    let (policy, mut tightening) = (open(json!({})), Tightening::default());
    for (limit, _) in Limit::ALL {
        let lower = limit.of(&policy).left_after(Micros::whole(1));
        tightening.add(limit, lower, &policy).unwrap();
        let in_force = tightening.applied_to(&policy);
        assert_eq!(
            tightening.add(limit, limit.of(&policy), &in_force),
            Err(CannotTighten::WouldWiden(lower))
        );
    }
    let forged: Tightening =
        serde_json::from_value(json!({ "perDay": "10000", "perMinute": "10000" })).unwrap();
    assert_eq!(forged.applied_to(&policy), policy);
}
