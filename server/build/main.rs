//! Builds the app's wasm, its loader and its CSS, so that `cargo build` alone gives the whole binary.

mod css;
mod wasm;

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    path::PathBuf,
};

use flate2::{Compression, write::GzEncoder};

fn main() -> anyhow::Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in ["app/src", "app/Cargo.toml", "style", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    let is_release = env::var("PROFILE")? == "release";
    wasm::build(&root, &out, is_release)?;
    fs::write(out.join("app.css"), css::generate(&root)?)?;

    // The folder is named after its contents, so browsers may cache it for good.
    let mut version = DefaultHasher::new();
    for name in ["app.css", "app.js", "app_bg.wasm"] {
        let contents = fs::read(out.join(name))?;
        contents.hash(&mut version);
        let level = if is_release { Compression::best() } else { Compression::fast() };
        let mut gzip = GzEncoder::new(fs::File::create(out.join(format!("{name}.gz")))?, level);
        gzip.write_all(&contents)?;
        gzip.finish()?;
    }
    println!("cargo::rustc-env=BUNDLE_PATH=pkg/{:016x}", version.finish());
    Ok(())
}
