//! Amounts as people and models write them, in a config or a call.

use std::borrow::Cow;

use purser_gateway::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self},
};
use serde_json::{Number, Value};

/// An amount's text. A bare number is taken as it was written.
pub struct Decimal(pub String);

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if is_exact(&number) => Ok(Self(plain(&number))),
            _ => Err(de::Error::custom("expected a string such as \"0.25\"")),
        }
    }
}

fn plain(number: &Number) -> String {
    number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |float| float.to_string())
}

/// JSON numbers arrive as floats, which hold 15 digits for certain. One with more may have been changed.
pub fn is_exact(number: &Number) -> bool {
    let digits = plain(number).replace(['-', '.'], "");
    !number.is_f64() || digits.trim_start_matches('0').len() <= 15
}

impl JsonSchema for Decimal {
    fn schema_name() -> Cow<'static, str> {
        "Decimal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}
