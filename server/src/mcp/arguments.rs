//! Reads tool arguments as models really write them.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use purser_gateway::{
    Error, Result,
    payments::{Call, Source},
    transfers::Instruction,
};
use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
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
fn is_exact(number: &Number) -> bool {
    let digits = plain(number).replace(['-', '.'], "");
    !number.is_f64() || digits.trim_start_matches('0').len() <= 15
}

fn has_only_exact_numbers(value: &Value) -> bool {
    match value {
        Value::Number(number) => is_exact(number),
        Value::Array(items) => items.iter().all(has_only_exact_numbers),
        Value::Object(fields) => fields.values().all(has_only_exact_numbers),
        _ => true,
    }
}

impl JsonSchema for Decimal {
    fn schema_name() -> Cow<'static, str> {
        "Decimal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// Null or a blank string stands for "left out". An unknown name is an error: it may be a misspelt limit.
pub fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Result<T> {
    arguments
        .retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| Error::Invalid(format!("The arguments are not valid: {error}.")))
}

/// A body given as JSON rather than as a string is sent as that JSON.
pub fn call(
    url: &str,
    method: Option<&str>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<Value>,
) -> Result<Call> {
    if !body.iter().all(has_only_exact_numbers) {
        return Err(Error::invalid(
            "body has a number with over 15 digits, which may have been rounded. Pass body as a string.",
        ));
    }
    let body = body.map(|body| match body {
        Value::String(text) => text,
        json => json.to_string(),
    });
    Call::new(url, method, headers.unwrap_or_default(), body)
}

/// The gateway shortens a longer wait to 25 seconds.
pub fn instruction(
    source: Source,
    key: String,
    reason: Option<String>,
    repeat: Option<bool>,
    wait_seconds: Option<u32>,
) -> Instruction {
    Instruction { source, key, reason, repeat: repeat.unwrap_or(false), wait: wait(wait_seconds) }
}

pub fn wait(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(0).into())
}
