//! `purser demo-agent`: an ordinary MCP client that connects by code and buys one thing.

use std::time::Duration;

use anstream::println;
use anyhow::{Context, bail};
use purser_gateway::{PublicUrl, seams::SystemEntropy, secrets::Token};
use reqwest::{Client, header, redirect};
use rmcp::{
    RoleClient, ServiceExt,
    model::CallToolRequestParams,
    service::RunningService,
    transport::{
        StreamableHttpClientTransport,
        auth::{AuthClient, AuthorizationManager, AuthorizationRequest, OAuthState},
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

/// Never visited: the agent reads the redirect itself.
const CALLBACK: &str = "http://127.0.0.1/callback";
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Where Purser is running
    #[arg(long, default_value = "http://localhost:8402")]
    url: PublicUrl,
    /// The x402 resource to buy [default: the sandbox's demo report]
    resource: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    request_id: Option<String>,
    status: Option<String>,
    amount: Option<String>,
    asset: Option<String>,
    #[serde(default)]
    reasons: Vec<Reason>,
    approval_url: Option<String>,
    fix_url: Option<String>,
    transaction: Option<String>,
    response: Option<Body>,
}

#[derive(Deserialize)]
struct Reason {
    message: String,
}

#[derive(Deserialize)]
struct Body {
    body: String,
}

struct Agent(RunningService<RoleClient, ()>);

pub async fn run(args: Args) -> anyhow::Result<()> {
    let http = Client::builder().redirect(redirect::Policy::none()).no_proxy().build()?;
    http.get(args.url.origin())
        .send()
        .await
        .with_context(|| format!("no Purser answers at {}; start one with `make run`", args.url))?;
    let tokens = connect_by_code(&http, &args.url).await?;
    let config = StreamableHttpClientTransportConfig::with_uri(args.url.mcp());
    let agent = Agent(
        ().serve(StreamableHttpClientTransport::with_client(AuthClient::new(http, tokens), config)).await?,
    );
    println!("Connected.");

    let resource = args.resource.unwrap_or_else(|| format!("{}{}", args.url, purser_sandbox::REPORT_PATH));
    let request = agent.ask_until_allowed(&resource).await?;
    agent.follow(request).await
}

/// Plays the browser too: shows the consent page's code, and reloads the page until it redirects.
async fn connect_by_code(http: &Client, url: &PublicUrl) -> anyhow::Result<AuthorizationManager> {
    let mut oauth = OAuthState::new(url.mcp(), Some(http.clone())).await?;
    oauth.start_authorization(AuthorizationRequest::new(CALLBACK).with_client_name("Demo agent")).await?;
    let consent_page = oauth.get_authorization_url().await?;
    let (mut cookie, mut shown) = (String::new(), String::new());
    loop {
        let page =
            http.get(&consent_page).header(header::COOKIE, &cookie).send().await?.error_for_status()?;
        let read = |name: &str| page.headers().get(name).and_then(|value| value.to_str().ok());
        if let Some(callback) = read("location") {
            oauth.handle_callback_url(callback).await.context("the connection was not approved")?;
            return oauth.into_authorization_manager().context("OAuth did not finish");
        }
        read("set-cookie")
            .and_then(|cookie| cookie.split(';').next())
            .unwrap_or_default()
            .clone_into(&mut cookie);
        if let Some(code) = read(purser_app::STATE_HEADER).filter(|code| *code != shown) {
            println!("Open {url}/connect and enter this code: {code}");
            shown = code.to_owned();
        }
        sleep(POLL * 2).await;
    }
}

impl Agent {
    async fn call(&self, tool: &'static str, arguments: Value) -> anyhow::Result<Value> {
        let result = self
            .0
            .call_tool(CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?))
            .await?;
        let data = result
            .structured_content
            .and_then(|mut envelope| envelope.get_mut("data").map(Value::take))
            .context("the tool gave no data")?;
        match data.pointer("/error/message").and_then(Value::as_str) {
            Some(message) => bail!("{message}"),
            None => Ok(data),
        }
    }

    /// Asks to pay. When the policy refuses, waits for the holder to change it and asks again.
    async fn ask_until_allowed(&self, resource: &str) -> anyhow::Result<Progress> {
        let policy = async || {
            let standing = self.call("get_agent_policy", json!({})).await?;
            anyhow::Ok(["policy", "frozen"].map(|field| standing.get(field).cloned()))
        };
        loop {
            let before = policy().await?;
            println!("\nAsking to buy {resource}");
            let key = Token::new("demo", &SystemEntropy);
            let arguments = json!({ "url": resource, "idempotencyKey": key.expose(), "reason": "To show how a payment works" });
            let request: Progress = serde_json::from_value(self.call("pay_x402", arguments).await?)?;
            let Some(fix_url) = &request.fix_url else { return Ok(request) };
            println!("The policy refused, as a new agent's does:");
            request.reasons.iter().for_each(|reason| println!("  - {}", reason.message));
            let remedy =
                if fix_url.contains("/agents/") { "Pick a preset and save it" } else { "Change that" };
            println!("{remedy} at {fix_url}");
            while policy().await? == before {
                sleep(POLL).await;
            }
        }
    }

    async fn follow(&self, mut request: Progress) -> anyhow::Result<()> {
        let mut shown = None;
        loop {
            let price = [&request.amount, &request.asset]
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(" ");
            let (status, body) = (
                request.status.as_deref(),
                request.response.as_ref().map_or("nothing", |response| &response.body),
            );
            match status {
                None => {
                    println!("It was free: {body}");
                    return Ok(());
                }
                Some("SETTLED") if request.response.is_some() || !request.reasons.is_empty() => {
                    println!(
                        "Received: {body}\nSETTLED: paid {price} in transaction {}",
                        request.transaction.unwrap_or_default()
                    );
                    return Ok(());
                }
                Some("PENDING_APPROVAL") if request.approval_url != shown => {
                    println!(
                        "It costs {price}. Approve it at {}",
                        request.approval_url.as_deref().unwrap_or_default()
                    );
                    shown.clone_from(&request.approval_url);
                }
                Some("PENDING_APPROVAL" | "APPROVED" | "SUBMITTED" | "STUCK" | "SETTLED") => {
                    sleep(POLL).await
                }
                Some(ended) => bail!(
                    "{ended}: {}",
                    request
                        .reasons
                        .iter()
                        .map(|reason| reason.message.as_str())
                        .collect::<Vec<_>>()
                        .join(" ")
                ),
            }
            request = serde_json::from_value(
                self.call(
                    "get_approval_status",
                    json!({ "requestId": request.request_id, "waitSeconds": 25 }),
                )
                .await?,
            )?;
        }
    }
}
