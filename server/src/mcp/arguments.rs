//! Reads tool arguments as models really write them, and describes them in plain schemas.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use purser_gateway::{Error, Result, payments::Call};
use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::Value;

/// An amount's text. A bare number is taken as it was written.
pub struct Decimal(pub String);

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(de::Error::custom("expected an amount such as \"0.25\"")),
        }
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

/// An object of simple properties. Unions, references and unusual formats make some clients drop every tool.
pub fn schema<T: JsonSchema>() -> JsonObject {
    let generator =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let Value::Object(mut root) = generator.into_root_schema_for::<T>().to_value() else {
        return JsonObject::new();
    };
    root.retain(|key, _| matches!(key.as_str(), "type" | "properties" | "required"));
    let properties = root.entry("properties").or_insert_with(|| JsonObject::new().into());
    for property in properties
        .as_object_mut()
        .into_iter()
        .flat_map(JsonObject::values_mut)
        .filter_map(Value::as_object_mut)
    {
        property.retain(|key, _| !matches!(key.as_str(), "format" | "default"));
        if let Some(kind) = property.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            property.insert("type".into(), kind);
        }
    }
    root
}

/// A body given as JSON rather than as a string is sent as that JSON.
pub fn call(
    url: &str,
    method: Option<&str>,
    headers: Option<BTreeMap<String, String>>,
    body: Option<Value>,
) -> Result<Call> {
    let body = body.map(|body| match body {
        Value::String(text) => text,
        json => json.to_string(),
    });
    Call::new(url, method, headers.unwrap_or_default(), body)
}

/// The gateway shortens a longer wait to 25 seconds.
pub fn wait(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(0).into())
}
