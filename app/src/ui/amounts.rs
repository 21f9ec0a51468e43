//! Amounts in form fields.

use purser_domain::{
    decimal,
    money::{Amount, Currency, Micros, Units},
};
use purser_gateway::Error;

pub fn amount_text(value: Micros) -> String {
    decimal::format(value.millionths().unsigned_abs().into(), 6, 2)
}

/// The currency's own sign or code may be typed too.
pub fn read_amount(label: &str, typed: &str, currency: Currency) -> Result<Micros, Error> {
    let bare =
        decimal::without_unit(&decimal::without_unit(typed, currency.code()), &currency.sign().to_string());
    bare.parse().map_err(|why| Error::Invalid(format!("{label}: {why}.")))
}

pub fn read_optional_amount(label: &str, typed: &str, currency: Currency) -> Result<Option<Micros>, Error> {
    (!typed.trim().is_empty()).then(|| read_amount(label, typed, currency)).transpose()
}

/// An amount of the same asset as `like`, or `None` if nothing was typed.
pub fn read_units(label: &str, typed: &str, like: &Amount) -> Result<Option<Units>, Error> {
    let parse = || decimal::parse(&decimal::without_unit(typed, &like.symbol), like.decimals).map(Units);
    (!typed.trim().is_empty())
        .then(parse)
        .transpose()
        .map_err(|why| Error::Invalid(format!("{label}: {why}.")))
}
