use alloy_primitives::B256;

use super::*;
use crate::{
    fixtures::{self, NOW},
    reason::Code,
    x402::tests::first_payable,
};

fn waiting() -> Request {
    let ask = Ask::new(
        "req_1".into(),
        Some("agt_1".into()),
        "key",
        fixtures::purpose("https://api.example.com/report"),
        *NOW,
    );
    Request::waiting(ask, fixtures::terms("1"), vec![], *NOW)
}

fn approved() -> Request {
    let mut request = waiting();
    let approval = Box::new(request.approval(Currency::Usd, false, None).unwrap());
    request
        .authorize(
            Authority::Holder { approval, evidence: Evidence::Session, lease: None },
            &fixtures::terms("1"),
            *NOW,
        )
        .unwrap();
    request
}

fn attempt() -> Attempt {
    let instrument = Instrument::Authorization(Authorization {
        nonce: B256::ZERO,
        valid_before: *NOW + MINUTE,
        echo: Some(first_payable().echo),
    });
    Attempt { from_block: 1, instrument }
}

fn signed() -> Request {
    let mut request = approved();
    request.sign(0, &fixtures::terms("1"), attempt(), *NOW).unwrap();
    request
}

fn landing() -> Landing {
    Landing {
        at: *NOW,
        block: 2,
        block_hash: B256::ZERO,
        transaction: Some("0xabc".into()),
        fee_paid: Default::default(),
        is_fee_final: false,
    }
}

fn trouble() -> Reason {
    Code::SellerError.because("500")
}

#[test]
fn only_what_was_approved_can_be_signed_and_only_once() {
    let mut other_payee = fixtures::terms("1");
    other_payee.transfer.payee = other_payee.transfer.payer;
    assert_eq!(waiting().sign(0, &fixtures::terms("1"), attempt(), *NOW), Err(WrongState));
    assert_eq!(approved().sign(0, &fixtures::terms("1.000001"), attempt(), *NOW), Err(WrongState));
    assert_eq!(approved().sign(0, &other_payee, attempt(), *NOW), Err(WrongState));
    assert_eq!(signed().sign(0, &fixtures::terms("1"), attempt(), *NOW), Err(WrongState));

    let mut cheaper = approved();
    cheaper.sign(0, &fixtures::terms("0.5"), attempt(), *NOW).unwrap();
    assert_eq!(cheaper.payment().unwrap().1, "0.5".parse().ok());
}

#[test]
fn nothing_but_the_chain_ends_a_signed_request() {
    let mut request = signed();
    request.answer(SellerAnswer::Refused(trouble()), *NOW).unwrap();
    assert_eq!(request.close(Ending::Cancelled, vec![]), Err(WrongState));
    assert_eq!(request.lapse(Timestamp::NEVER), Err(WrongState));
    assert_eq!(request.abandon(Delivery::NotDelivered, trouble()), Err(WrongState));
    assert!(request.status() == Status::Stuck && request.steps()[0].is_open());

    request.land(0, landing()).unwrap();
    assert_eq!((request.status(), request.delivery()), (Status::Settled, Delivery::NotDelivered));
    assert_eq!(request.release(0), Err(WrongState));
    request.reopen(0, B256::ZERO, *NOW).unwrap();
    request.release(0).unwrap();
    assert_eq!(request.status(), Status::Failed);
}

#[test]
fn a_lost_answer_is_tried_again_three_times() {
    let mut request = signed();
    for _ in 0..3 {
        request.answer(SellerAnswer::Lost(trouble()), *NOW).unwrap();
        assert!(request.status() == Status::Stuck && request.wake_at().is_some() && !request.is_answered());
    }
    request.answer(SellerAnswer::Lost(trouble()), *NOW).unwrap();
    assert_eq!((request.delivery(), request.wake_at()), (Delivery::NotDelivered, None));
    request.answer(SellerAnswer::Delivered(B256::ZERO), *NOW).unwrap();
    assert_eq!((request.status(), request.delivery()), (Status::Submitted, Delivery::Delivered));
}

#[test]
fn an_approval_that_comes_too_late_reserves_nothing() {
    let (mut request, deadline) = (waiting(), *NOW + MINUTE * 30);
    assert_eq!(request.lapse(deadline - Duration::from_millis(1)), Err(WrongState));
    assert_eq!(
        request.authorize(Authority::Policy { revision: 1 }, &fixtures::terms("1"), deadline),
        Err(WrongState)
    );
    request.lapse(deadline).unwrap();
    assert_eq!(request.status(), Status::Expired);
}

#[test]
fn retries_are_absorbed_while_paying_again_could_be_a_mistake() {
    assert_eq!(waiting().absorbs_retries_until(), Some(Timestamp::NEVER));
    let mut request = signed();
    assert_eq!(request.absorbs_retries_until(), Some(Timestamp::NEVER));
    request.land(0, landing()).unwrap();
    assert_eq!(request.absorbs_retries_until(), Some(*NOW + DAY));
    request.answer(SellerAnswer::Delivered(B256::ZERO), *NOW).unwrap();
    assert_eq!(request.absorbs_retries_until(), Some(*NOW + RETRY_WINDOW));

    let mut failed = signed();
    failed.release(0).unwrap();
    assert_eq!(failed.absorbs_retries_until(), None);
}

#[test]
fn a_stored_request_reads_back_whole() {
    let stored = serde_json::to_string(&signed()).unwrap();
    let read: Request = serde_json::from_str(&stored).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), stored);
}
