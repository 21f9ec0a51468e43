//! How to add Purser to each AI client.

use leptos::prelude::*;
use purser_gateway::HolderHandle;

use crate::ui::{Fold, Notice, Rows, Snippet, Tone};

pub fn steps(holder: &HolderHandle) -> AnyView {
    let public_url = &holder.settings().public_url;
    let url = public_url.mcp();
    let guides = [
        (
            "Claude",
            true,
            "Under Connectors in Claude's settings, choose Add custom connector. Paste this address, then choose Connect.",
            url.clone(),
        ),
        (
            "Claude Code",
            false,
            "Run this. Then type /mcp in Claude Code, and sign in to purser.",
            format!("claude mcp add --transport http purser {url}"),
        ),
        (
            "ChatGPT",
            true,
            "Turn on developer mode in ChatGPT's settings. Create an app with this address, and OAuth for its authentication.",
            url.clone(),
        ),
        (
            "Codex",
            false,
            "Run this. If no page opens, run codex mcp login purser.",
            format!("codex mcp add purser --url {url}"),
        ),
        (
            "Cursor",
            false,
            "Add this to ~/.cursor/mcp.json. Then connect to purser in Cursor's MCP settings.",
            format!(r#"{{ "mcpServers": {{ "purser": {{ "url": "{url}" }} }} }}"#),
        ),
        (
            "VS Code",
            false,
            "Add this to .vscode/mcp.json, and start the server from there.",
            format!(r#"{{ "servers": {{ "purser": {{ "type": "http", "url": "{url}" }} }} }}"#),
        ),
        ("Another client", false, "Add a remote MCP server with this address.", url),
    ];
    let guides = guides.map(|(label, is_hosted, advice, text)| {
        let warning = (is_hosted && !public_url.is_https()).then(|| {
            view! { <Notice tone=Tone::Warn>{format!("{label} calls from its own servers, so it needs a public https address. This Purser has none.")}</Notice> }
        });
        view! { <Fold label is_row=true>{warning}<p class="text-sm text-muted">{advice}</p><Snippet text /></Fold> }
    });
    view! {
        <p class="text-sm text-muted">"Add Purser to your AI client. It then opens a page that shows a code."</p>
        <Rows>{guides}</Rows>
    }
    .into_any()
}
