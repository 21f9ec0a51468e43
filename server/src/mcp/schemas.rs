//! Plain JSON Schemas for tools. Unions, references and unusual formats make some clients drop every tool.

use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use super::envelope::Failure;

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let drop_extras = |schema: &mut Schema| {
        for key in ["format", "default", "title", "uniqueItems"] {
            schema.remove(key);
        }
    };
    let settings = settings
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(drop_extras));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Of an object, or of every object in a union.
fn properties(schema: &Value) -> JsonObject {
    let variants = schema.get("anyOf").and_then(Value::as_array).into_iter().flatten().rev();
    let own = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    variants.flat_map(properties).chain(own).collect()
}

/// An optional argument is one that can be left out, so no type includes null.
pub fn input<T: JsonSchema>() -> JsonObject {
    let generated = generate::<T>(SchemaSettings::draft2020_12());
    let mut properties = properties(&generated);
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        if let Some(kind) = property.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            property.insert("type".into(), kind);
        }
    }
    let required = generated.get("required").map(|required| ("required".into(), required.clone()));
    [("type".into(), "object".into()), ("properties".into(), properties.into())]
        .into_iter()
        .chain(required)
        .collect()
}

/// Clients check errors against it too, so `data` also has an error's fields, and requires none.
pub fn output<T: JsonSchema>() -> JsonObject {
    let settings = || SchemaSettings::draft2020_12().for_serialize();
    let mut data = properties(&generate::<Failure>(settings()));
    data.extend(properties(&generate::<T>(settings())));
    let properties =
        json!({ "notice": { "type": "string" }, "data": { "type": "object", "properties": data } });
    [("type", "object".into()), ("properties", properties), ("required", json!(["notice", "data"]))]
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}
