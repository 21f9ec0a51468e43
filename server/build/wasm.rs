//! Compiles the islands for the browser, in a nested cargo call with a target folder of its own.

use std::{env, path::Path, process::Command};

use anyhow::{Context, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

pub fn build(root: &Path, out: &Path, is_release: bool) -> anyhow::Result<()> {
    let profile = if is_release { "wasm" } else { "wasm-dev" };
    // OUT_DIR is <profile>/build/<package>/<hash>/out. Check, clippy and build all share this folder.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("browser");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .current_dir(root)
        .args([
            "rustc",
            "--locked",
            "--package",
            "purser-app",
            "--lib",
            "--crate-type",
            "cdylib",
            "--features",
            "hydrate",
        ])
        .args(["--target", TARGET, "--profile", profile, "--target-dir"])
        .arg(&target_dir);
    for host_setting in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS"] {
        cargo.env_remove(host_setting);
    }
    ensure!(
        cargo.status()?.success(),
        "the browser build failed; if its target is missing, run: rustup target add {TARGET}"
    );

    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(target_dir.join(TARGET).join(profile).join("purser_app.wasm"))
        .out_name("app")
        .web(true)?
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(out)
}
