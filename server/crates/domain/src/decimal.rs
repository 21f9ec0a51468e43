//! Decimal text to scaled integers and back, with no float on the way.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    #[error("expected an amount such as 0.25")]
    Malformed,
    #[error("an amount cannot be negative")]
    Negative,
    #[error("a comma there could mark thousands or decimals; write it as 1000 or 1.00")]
    Ambiguous,
    #[error("at most {0} decimal places are possible")]
    TooPrecise(u8),
    #[error("that amount is too large")]
    TooLarge,
}

/// Reads `text` as a count of 10^-`decimals`. A decimal comma works where it cannot mean thousands.
pub fn parse(text: &str, decimals: u8) -> Result<u128, DecimalError> {
    let text = text.trim();
    if text.starts_with('-') {
        return Err(DecimalError::Negative);
    }
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let has_comma = text.contains(',');
    if has_comma && fraction.contains(['.', ',']) {
        return Err(DecimalError::Ambiguous);
    }
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return Err(DecimalError::Malformed);
    }
    if has_comma && fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0') {
        return Err(DecimalError::Ambiguous);
    }
    let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
    if fraction.len() > width {
        return Err(DecimalError::TooPrecise(decimals));
    }
    format!("0{whole}{fraction:0<width$}").parse().map_err(|_| DecimalError::TooLarge)
}

/// Drops `unit` from either end of a typed amount, in any letter case.
pub fn without_unit(text: &str, unit: &str) -> String {
    let text = text.trim().to_uppercase();
    text.strip_prefix(unit).or_else(|| text.strip_suffix(unit)).unwrap_or(&text).to_owned()
}

/// Writes `scaled` exactly, with at least `min_places` decimal places.
pub fn format(scaled: u128, decimals: u8, min_places: usize) -> String {
    let width = usize::from(decimals) + 1;
    let digits = format!("{scaled:0>width$}");
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(decimals));
    match fraction.trim_end_matches('0') {
        "" if min_places == 0 => whole.to_owned(),
        fraction => format!("{whole}.{fraction:0<min_places$}"),
    }
}

/// As [`format`], for people: at least two places, and thousands set apart.
pub fn format_grouped(scaled: u128, decimals: u8) -> String {
    let mut text = format(scaled, decimals, 2);
    let mut at = text.find('.').unwrap_or(0);
    while at > 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{DecimalError::*, *};

    #[test]
    fn reads_amounts_as_people_type_them() {
        for (text, expected) in [
            ("4.02", Ok(4_020_000)),
            (" 0.25 ", Ok(250_000)),
            ("0,25", Ok(250_000)),
            ("0,250", Ok(250_000)),
            ("1234,500", Ok(1_234_500_000)),
            (".5", Ok(500_000)),
            ("7.", Ok(7_000_000)),
            ("1.0000000", Ok(1_000_000)),
            ("1,000", Err(Ambiguous)),
            ("1,000.50", Err(Ambiguous)),
            ("1.000,50", Err(Ambiguous)),
            ("0.0000001", Err(TooPrecise(6))),
            ("-1", Err(Negative)),
            ("", Err(Malformed)),
            (".", Err(Malformed)),
            ("1e3", Err(Malformed)),
            ("+1", Err(Malformed)),
            ("NaN", Err(Malformed)),
            ("1.2.3", Err(Malformed)),
            ("340282366920938463463374607431769", Err(TooLarge)),
        ] {
            assert_eq!(parse(text, 6), expected, "{text:?}");
        }
    }

    #[test]
    fn a_unit_is_dropped_only_from_the_ends() {
        let read = |text| parse(&without_unit(text, "USDC"), 0);
        assert_eq!([read(" 25 usdc"), read("USDC25"), read("2USDC5")], [Ok(25), Ok(25), Err(Malformed)]);
    }

    #[test]
    fn writes_every_digit() {
        assert_eq!(format(250_000, 6, 0), "0.25");
        assert_eq!(format(5_000_000, 6, 0), "5");
        assert_eq!(format_grouped(1_000, 6), "0.001");
        assert_eq!(format_grouped(1_234_567_000_000, 6), "1,234,567.00");
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn what_is_written_reads_back(scaled: u128, decimals in 0u8..=18, places in 0usize..4) {
            prop_assert_eq!(parse(&format(scaled, decimals, places), decimals), Ok(scaled));
        }

        #[test]
        fn only_digits_and_one_separator_are_read(text in "[0-9.,e+ -]{0,12}|\\PC{0,8}") {
            if parse(&text, 6).is_ok() {
                prop_assert!(text.trim().chars().filter(|c| !c.is_ascii_digit()).count() <= 1);
            }
        }
    }
}
