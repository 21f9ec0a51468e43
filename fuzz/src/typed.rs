//! What people and agents type. Whatever is read must read the same once it has been shown.
#![no_main]

use std::{fmt::Display, str::FromStr};

use purser_domain::{
    address::Address,
    decimal, lookalike,
    money::{Micros, Units},
    policy::Payee,
    sanitize,
    user_code::UserCode,
};

fn reads_back<T: FromStr + Display + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert!(value.to_string().parse::<T>().is_ok_and(|again| again == value), "{value}");
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    reads_back::<Address>(text);
    reads_back::<Payee>(text);
    reads_back::<Micros>(text);
    reads_back::<Units>(text);
    reads_back::<UserCode>(text);
    for decimals in [0, 6, 18] {
        if let Ok(units) = decimal::parse(text, decimals) {
            assert_eq!(decimal::parse(&decimal::format(units, decimals, 0), decimals), Ok(units));
        }
    }
    assert!(!sanitize::line(text, 40).contains(char::is_control));
    drop((lookalike::disguise(text), lookalike::site_imitates(text, "example.com")));
});
