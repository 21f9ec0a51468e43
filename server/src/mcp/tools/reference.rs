//! Holds the tools to what clients accept, and writes their page of the manual from their schemas.

use std::fmt::Write;

use serde_json::{Value, json};

use super::ALL;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tool-reference.md");

/// The schema itself, and every one inside it.
fn walk(schema: &Value) -> Vec<&Value> {
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let inner = properties
        .chain(schema.get("items"))
        .chain(schema.get("additionalProperties").filter(|rest| **rest != false));
    inner.flat_map(walk).chain([schema]).collect()
}

#[test]
fn every_schema_is_plain() {
    for tool in ALL.iter().map(|entry| json!(entry.tool)) {
        for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert_eq!(schema["type"], "object");
            for part in walk(schema) {
                let is_plain =
                    ["anyOf", "oneOf", "allOf", "$ref", "format"].iter().all(|key| part.get(key).is_none());
                assert!(is_plain && part.get("type").is_some(), "{}: {part}", tool["name"]);
            }
        }
        // Some clients drop a tool that has no arguments at all.
        assert_ne!(tool["inputSchema"]["properties"], json!({}));
        for (name, argument) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(argument["type"].is_string() && argument["description"].is_string(), "{name}");
        }
    }
}

#[test]
fn names_descriptions_and_input_schemas_fit_in_12_kb() {
    let tools = ALL.iter().map(|entry| &entry.tool);
    let shown: Vec<_> = tools.map(|tool| json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema })).collect();
    let bytes = json!(shown).to_string().len();
    assert!(bytes < 12_000, "{bytes} bytes");
}

fn rows(prefix: &str, object: &Value, is_input: bool) -> String {
    let mut text = String::new();
    for (name, field) in
        object["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "error")
    {
        let kind = field["type"].to_string().replace(['"', '[', ']'], "").replace(',', " or ");
        let is_required =
            is_input && object["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let choices: Vec<_> =
            field["enum"].as_array().into_iter().flatten().flat_map(Value::as_str).collect();
        let choices =
            if choices.is_empty() { String::new() } else { format!(" One of `{}`.", choices.join("`, `")) };
        let about =
            format!("{}{choices}", field["description"].as_str().unwrap_or_default().replace('\n', " "));
        writeln!(
            text,
            "| `{prefix}{name}` | {kind}{} | {} |",
            if is_required { ", required" } else { "" },
            about.trim()
        )
        .unwrap();
        text += &rows(&format!("{prefix}{name}."), field, false);
        text += &rows(&format!("{prefix}{name}[]."), &field["items"], false);
    }
    text
}

#[test]
fn the_manual_has_the_current_reference() {
    let mut page = "# Tool reference\n\n`make docs` writes this page from the tools' schemas. [Tools](tools.md) explains results, retries and limits.\n".to_owned();
    let mut shown: Vec<(String, String)> = Vec::new();
    for tool in ALL.iter().map(|entry| json!(entry.tool)) {
        let (name, description) = (tool["name"].as_str().unwrap(), tool["description"].as_str().unwrap());
        let arguments = rows("", &tool["inputSchema"], true);
        write!(
            page,
            "\n## `{name}`\n\n{description}\n\n| Argument | Type | Meaning |\n|---|---|---|\n{arguments}\n"
        )
        .unwrap();
        let data = rows("", &tool["outputSchema"]["properties"]["data"], false);
        match shown.iter().find(|(_, earlier)| data.lines().all(|row| earlier.contains(row))) {
            Some((earlier, _)) => writeln!(page, "Its `data` is as for [`{earlier}`](#{earlier}).").unwrap(),
            None => write!(page, "| In `data` | Type | Meaning |\n|---|---|---|\n{data}").unwrap(),
        }
        shown.push((name.to_owned(), data));
    }
    if std::env::var_os("WRITE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page, "the tools have changed: run `make docs`");
}
