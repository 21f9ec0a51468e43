//! The `purser` binary.

mod api;
mod commands;
mod config;
mod decimal;
mod files;
mod http;
mod mcp;
mod metrics;
mod node;
mod progress;
#[cfg(test)]
mod walk;
mod workers;

use std::{io::IsTerminal, process::ExitCode};

use clap::{CommandFactory, Parser};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{EnvFilter, filter::filter_fn, prelude::*};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Lets AI agents pay in stablecoins without holding a key.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Write a commented configuration, and make the master key.
    Init(commands::init::Args),
    /// Run the gateway.
    Serve(commands::serve::Args),
    /// Run the gateway with play money, a local chain and a demo seller.
    Sandbox(commands::sandbox::Args),
    /// Connect to a running Purser by code, as an AI client would, and buy one thing.
    DemoAgent(commands::demo_agent::Args),
    /// Check all that the server depends on.
    Doctor(config::ConfigFile),
    /// Copy the database to a file, even while the server runs.
    Backup(commands::backup::Args),
    /// Fill an empty database from a backup.
    Restore(commands::backup::Args),
    /// Replace the master key.
    RotateKey(config::ConfigFile),
    /// Print completions for a shell.
    Completions { shell: clap_complete::Shell },
    /// Look after card holders' accounts.
    Holder(commands::holder::Args),
    /// List and verify merchants.
    Merchant(commands::merchant::Args),
    /// Show the account that pays gas for sellers, and what it has left.
    Relayer(commands::relayer::Args),
    /// Check or export the audit trail.
    #[command(subcommand)]
    Audit(commands::records::Audit),
    /// Check a payment's receipt.
    #[command(subcommand)]
    Receipt(commands::records::Receipt),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let outcome = async {
        start_logging()?;
        match command {
            Command::Init(args) => commands::init::run(args).await,
            Command::Doctor(config) => commands::doctor::run(config).await,
            Command::Backup(args) => commands::backup::back_up(args).await,
            Command::Restore(args) => commands::backup::restore(args).await,
            Command::RotateKey(config) => commands::key::rotate(config).await,
            Command::Completions { shell } => {
                clap_complete::generate(shell, &mut Command::command(), "purser", &mut std::io::stdout());
                Ok(())
            }
            Command::Holder(args) => commands::holder::run(args).await,
            Command::Merchant(args) => commands::merchant::run(args).await,
            Command::Relayer(args) => commands::relayer::run(args).await,
            Command::Audit(audit) => audit.run().await,
            Command::Receipt(receipt) => receipt.run(),
            Command::Serve(args) => commands::serve::run(args).await,
            Command::Sandbox(args) => commands::sandbox::run(args).await,
            Command::DemoAgent(args) => commands::demo_agent::run(args).await,
        }
    };
    // The database has threads of its own, and on a small machine handing work between ours costs more than it gains.
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().saturating_sub(1).max(1));
    // Its answers come in by the global queue, and it idles until they are taken up.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .global_queue_interval(2)
        .enable_all()
        .build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(outcome)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("purser: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Only Purser's own events are logged, at any level: libraries log whole requests, secrets and all.
fn start_logging() -> anyhow::Result<()> {
    let level = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .with_env_var(config::LOG_VARIABLE)
        .from_env();
    let level = level.map_err(|error| anyhow::anyhow!("{}: {error}", config::LOG_VARIABLE))?;
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal());
    let output =
        match std::env::var(config::LOG_FORMAT_VARIABLE).unwrap_or_default().trim().to_lowercase().as_str() {
            "" | "text" => output.boxed(),
            "json" => output.json().boxed(),
            _ => anyhow::bail!("{}: it must be text or json", config::LOG_FORMAT_VARIABLE),
        };
    tracing_subscriber::registry()
        .with(filter_fn(|event| event.target().starts_with("purser")))
        .with(level)
        .with(output)
        .init();
    Ok(())
}
