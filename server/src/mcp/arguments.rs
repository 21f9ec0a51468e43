//! Reads tool arguments as models really write them.

use std::{collections::BTreeMap, time::Duration};

use purser_gateway::{
    Error, Result,
    payments::{Call, Source},
    transfers::Instruction,
};
use rmcp::model::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::decimal::is_exact;

fn has_only_exact_numbers(value: &Value) -> bool {
    match value {
        Value::Number(number) => is_exact(number),
        Value::Array(items) => items.iter().all(has_only_exact_numbers),
        Value::Object(fields) => fields.values().all(has_only_exact_numbers),
        _ => true,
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
