//! `purser doctor`: checks all that a server depends on, and says how to mend what fails.

use std::time::Duration;

use anstream::println;
use anyhow::ensure;
use purser_gateway::{Operator, PublicUrl, health::Check};

use crate::config::ConfigFile;

const UNNAMED_PROXY: &str =
    "All callers share one allowance, so any of them can use it up. Name your proxy in trusted_proxies.";

async fn public_url_fault(url: &PublicUrl) -> Option<String> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(8)).build();
    let asked = async {
        client?
            .get(format!("{url}/.well-known/oauth-authorization-server"))
            .send()
            .await?
            .json::<serde_json::Value>()
            .await
    };
    match asked.await {
        Ok(said) if said.get("issuer").is_some_and(|issuer| issuer == url.origin()) => None,
        Err(error) if !error.is_decode() => Some(format!(
            "Nothing answers at {url}. Start `purser serve`, and check the name's DNS, its certificate and the proxy."
        )),
        _ => Some(format!(
            "Something else answers at {url}. Point the proxy at this server, and restart it if public_url has changed."
        )),
    }
}

pub async fn run(config: ConfigFile) -> anyhow::Result<()> {
    let names_no_proxy = config.load()?.trusted_proxies()?.is_empty();
    config
        .operate(async |operator: &Operator| {
            eprintln!("Checking…");
            let (fault, checks) =
                futures::join!(public_url_fault(&operator.settings().public_url), operator.diagnose());
            let reached = Check { name: "public URL".into(), fault, note: None };
            let is_proxy_unnamed = names_no_proxy && operator.settings().public_url.is_https();
            let proxy = is_proxy_unnamed.then(|| Check {
                name: "proxy".into(),
                fault: Some(UNNAMED_PROXY.into()),
                note: None,
            });
            let checks: Vec<_> = [reached].into_iter().chain(proxy).chain(checks?).collect();
            for Check { name, fault, note } in &checks {
                match (fault, note) {
                    (None, None) => println!("ok    {name}"),
                    (None, Some(note)) => println!("note  {name}: {note}"),
                    (Some(fault), _) => println!("FAIL  {name}: {fault}"),
                }
            }
            let failed = checks.iter().filter(|check| check.fault.is_some()).count();
            ensure!(failed == 0, "{failed} of {} checks failed", checks.len());
            Ok(())
        })
        .await
}
