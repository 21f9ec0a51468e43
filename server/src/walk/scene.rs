//! A running server, a holder who owns one of everything, and the others who might want it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use purser_domain::{
    ids::{ConnectionId, RequestId, WalletId},
    money::Currency,
    policy::{LeaseTerms, Policy},
    time::DAY,
};
use purser_gateway::{
    Caller, HolderHandle,
    holders::{NewHolder, Proof},
    oauth::{AuthorizeRequest, Consent},
    outbound::PrivateAccess,
};
use purser_sandbox::{Options, Sandbox};
use reqwest::{Client, RequestBuilder, redirect};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tokio_util::sync::CancellationToken;

use crate::{config, http, workers};

/// In every name and reason of the owner's.
pub const PRIVATE: &str = "Private";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

#[derive(Clone, Default)]
pub struct Guest {
    pub header: Option<(&'static str, String)>,
    pub origin: Option<&'static str>,
}

pub struct Scene {
    pub printed_router: String,
    pub owners_agent: Guest,
    /// The owner's too, with another wallet.
    pub sibling_agent: Guest,
    pub foreign_agent: Guest,
    /// The owner's and the other holder's, by the audience that each belongs to.
    pub keys: BTreeMap<&'static str, [Guest; 2]>,
    pub owner: HolderHandle,
    pub other: HolderHandle,
    /// What each `{name}` in the tables stands for.
    pub things: BTreeMap<&'static str, String>,
    pub sandbox: Arc<Sandbox>,
    client: Client,
    folder: tempfile::TempDir,
}

pub fn bearer(token: &str) -> Guest {
    Guest { header: Some(("authorization", format!("Bearer {token}"))), origin: None }
}

pub async fn policy(holder: &HolderHandle, wallet: &WalletId) -> Policy {
    let mut policy = json!(holder.default_policy().await.unwrap());
    let open = json!({ "spending": true, "perPayment": "5", "perDay": "5", "perMonth": "5", "payees": "any", "protocols": ["x402", "send"], "wallets": [wallet] });
    policy.as_object_mut().unwrap().extend(open.as_object().unwrap().clone());
    serde_json::from_value(policy).unwrap()
}

/// On the holder's newest wallet.
async fn agent(holder: &HolderHandle, name: &str) -> (String, Guest) {
    let policy = policy(holder, &holder.wallets().await.unwrap().pop().unwrap().id).await;
    let (id, token) = holder.create_agent(name, &policy, DAY, Proof::TestControl).await.unwrap();
    (id.to_string(), bearer(token.expose()))
}

impl Scene {
    pub async fn new() -> Self {
        let (folder, listener) =
            (tempfile::tempdir().unwrap(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let address = listener.local_addr().unwrap();
        let (sandbox, welcome) = Sandbox::open(Options {
            folder: folder.path(),
            public_url: config::localhost(address).unwrap(),
            local_origin: format!("http://{address}"),
            private_access: PrivateAccess { origins: Vec::new(), any_loopback: true },
        })
        .await
        .unwrap();
        let (router, operator) =
            (http::router(sandbox.gateway().visitor(), false, Vec::new()), sandbox.gateway().operator());
        let printed_router = format!("{router:?}");
        let service = router.merge(sandbox.router()).into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());

        let owner = operator.holder(&operator.holders().await.unwrap()[0].id).await.unwrap();
        let other =
            operator.create_holder(&NewHolder { name: "Other", currency: Currency::Usd }).await.unwrap();
        let (wallet, (agent_id, owners_agent)) =
            (owner.wallets().await.unwrap().remove(0), agent(&owner, PRIVATE).await);
        owner.add_wallet("Second").await.unwrap();
        let things = BTreeMap::from([
            ("bundle", env!("BUNDLE_PATH").to_owned()),
            ("network", welcome.network.to_string()),
            ("seller", welcome.seller_url),
            ("holder", owner.holder().id.to_string()),
            ("agent", agent_id),
            ("wallet", wallet.id.to_string()),
            ("address", wallet.addresses.evm.to_string()),
        ]);
        let mut scene = Self {
            printed_router,
            owners_agent,
            keys: BTreeMap::new(),
            sibling_agent: agent(&owner, "Sibling").await.1,
            foreign_agent: agent(&other, "Foreign").await.1,
            client: Client::builder().no_proxy().redirect(redirect::Policy::none()).build().unwrap(),
            owner,
            other,
            things,
            sandbox,
            folder,
        };
        scene.add_requests().await;
        scene.add_connections().await;
        scene.add_browser().await;
        scene
    }

    /// The workers run only until the payments have settled, so that nothing changes by itself afterwards.
    async fn add_requests(&mut self) {
        let stop = CancellationToken::new();
        let running = workers::start(self.sandbox.gateway().workers(), stop.clone()).await.unwrap();
        for name in ["paid", "waiting", "unwanted", "cancelled"] {
            let url = if name == "paid" { "{seller}" } else { "{seller}?again" };
            let arguments = json!({ "url": url, "idempotencyKey": name, "reason": PRIVATE, "repeat": true });
            let result = self.call(&self.owners_agent, "pay_x402", &arguments.to_string()).await;
            let id = RequestId::from(result["structuredContent"]["data"]["requestId"].as_str().unwrap());
            let digest = self.owner.review(&id).await.unwrap().question.unwrap().digest;
            if name == "paid" {
                let lease = LeaseTerms { total: "0.01".parse().unwrap(), seconds: 3600 };
                let paid = self.owner.approve(&id, digest, Some(lease), Proof::TestControl).await.unwrap();
                self.things.insert("lease", paid.lease().unwrap().to_string());
                while self
                    .owner
                    .request(&id)
                    .await
                    .map(|paid| paid.landing().is_none() || !paid.is_answered())
                    .unwrap()
                {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            } else {
                self.things.entry("digest").or_insert(digest.to_string());
            }
            self.things.insert(name, id.to_string());
        }
        self.add_selling().await;
        stop.cancel();
        running.wait().await;
        self.sandbox.gateway().workers().watch_once(&self.things["network"].as_str().into()).await.unwrap();
    }

    async fn add_connections(&mut self) {
        let visitor = self.sandbox.gateway().visitor();
        let client =
            visitor.register_client(Some("Client"), &["http://localhost/callback".into()]).await.unwrap().id;
        let query = format!(
            "response_type=code&client_id={client}&code_challenge_method=S256&code_challenge={CHALLENGE}"
        );
        let request =
            axum::extract::Query::<AuthorizeRequest>::try_from_uri(&format!("/?{query}").parse().unwrap())
                .unwrap();
        for name in ["earlier", "returning", "unknown", "connection"] {
            let Ok(Consent::Waiting { code, .. }) = visitor.authorize(&request, &Caller::default()).await
            else {
                panic!()
            };
            self.things.insert(name, self.owner.enter_code(&code).await.unwrap().to_string());
            self.things.insert("code", code);
        }
        let (first, policy) =
            (ConnectionId::from(self.things["earlier"].as_str()), self.owner.default_policy().await.unwrap());
        let earlier = self.owner.approve_connection(&first, &policy, Proof::TestControl).await.unwrap();
        self.things.extend([
            ("earlier", earlier.to_string()),
            ("client", client.to_string()),
            ("authorize", query),
        ]);
    }

    async fn add_browser(&mut self) {
        // The public key is P-256's generator.
        let keys = json!({ "auth": "A".repeat(22), "p256dh": "BGsX0fLhLEJH-Lzm5WOkQPJ3A32BLeszoPShOUXYmMKWT-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU" });
        let (_, cookie) = self.session(&self.owner).await.header.unwrap();
        let caller = Caller {
            headers: [(axum::http::header::COOKIE, cookie.parse().unwrap())].into_iter().collect(),
            address: None,
        };
        let subscription = json!({ "endpoint": "http://127.0.0.1:1/", "keys": keys }).to_string();
        self.owner.add_device(&subscription, &caller).await.unwrap();
        self.things.insert("device", self.owner.devices().await.unwrap()[0].id.to_string());
        self.things
            .insert("session", self.owner.sessions(&Default::default()).await.unwrap()[0].id.to_string());
    }

    async fn session(&self, holder: &HolderHandle) -> Guest {
        let session =
            self.sandbox.gateway().operator().start_session(holder, &Caller::default()).await.unwrap();
        Guest { header: Some(("cookie", session.0.split(';').next().unwrap().to_owned())), origin: None }
    }

    pub async fn owner_as(&self, audience: &str) -> Guest {
        match audience {
            "agent" => self.owners_agent.clone(),
            "key" | "seller" => self.keys[audience][0].clone(),
            _ => self.session(&self.owner).await,
        }
    }

    /// Each with the audience that it belongs to. The session is new, since a route may have ended the last.
    pub async fn others(&self) -> Vec<(&'static str, Guest, &'static str)> {
        vec![
            ("another holder", self.session(&self.other).await, "holder"),
            ("another holder's agent", self.foreign_agent.clone(), "agent"),
            ("another of the owner's agents", self.sibling_agent.clone(), "agent"),
            ("another holder's agent key", self.keys["key"][1].clone(), "key"),
            ("another merchant", self.keys["seller"][1].clone(), "seller"),
        ]
    }

    fn fill(&self, text: &str) -> String {
        self.things
            .iter()
            .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("{{{name}}}"), value))
    }

    pub fn request(&self, guest: &Guest, method: &str, target: &str, body: &str) -> RequestBuilder {
        let origin = self.owner.settings().public_url.origin();
        let (kind, accept) = match body.starts_with('{') {
            true => ("application/json", "application/json, text/event-stream"),
            false => ("application/x-www-form-urlencoded", "application/json"),
        };
        let request = self.client.request(method.parse().unwrap(), format!("{origin}{}", self.fill(target)));
        let headers = [
            ("origin", guest.origin.unwrap_or(origin)),
            ("content-type", kind),
            ("accept", accept),
            ("x-network", "testnet"),
            ("idempotency-key", target),
        ];
        let credential = guest.header.iter().map(|(name, value)| (*name, value.as_str()));
        headers
            .into_iter()
            .chain(credential)
            .fold(request, |request, (name, value)| request.header(name, value))
            .body(self.fill(body))
    }

    pub async fn ask(&self, guest: &Guest, method: &str, target: &str, body: &str) -> (u16, String) {
        let answer = self.request(guest, method, target, body).send().await.unwrap();
        let status = answer.status().as_u16();
        // A file that is the same for everyone can hold any word.
        let is_static = answer.headers().get("cache-control").is_some_and(|control| control != "no-store");
        (status, if is_static { String::new() } else { answer.text().await.unwrap() })
    }

    pub async fn rpc(&self, guest: &Guest, method: &str, params: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        serde_json::from_str::<Value>(&self.ask(guest, "POST", "/mcp", &body).await.1).unwrap()["result"]
            .take()
    }

    pub async fn call(&self, guest: &Guest, name: &str, arguments: &str) -> Value {
        self.rpc(
            guest,
            "tools/call",
            json!({ "name": name, "arguments": serde_json::from_str::<Value>(arguments).unwrap() }),
        )
        .await
    }

    /// Anything of the owner's in `answer` that the caller did not send.
    pub fn leak(&self, answer: &str, sent: &str) -> Option<&str> {
        let (sent, public) = (self.fill(sent), ["bundle", "network", "seller", "shop"]);
        let private =
            self.things.iter().filter(|(name, _)| !public.contains(name)).map(|(_, value)| value.as_str());
        private
            .chain([PRIVATE, "Sandbox holder", "Calm seas"])
            .find(|secret| answer.contains(secret) && !sent.contains(secret))
    }

    /// Every row, in any table, that holds the id of that thing, or of the owner's agent or merchant.
    pub async fn rows_naming(&self, thing: &str) -> BTreeSet<String> {
        let file = self.folder.path().join(purser_sandbox::DATABASE);
        let mut database = SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
        let dumps = "SELECT 'SELECT ' || group_concat('quote(' || c.name || ')', ' || ') || ' FROM ' || t.name
                     FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' GROUP BY t.name";
        let dumps: Vec<String> = sqlx::query_scalar(dumps).fetch_all(&mut database).await.unwrap();
        let mut rows: Vec<String> = sqlx::query_scalar(AssertSqlSafe(dumps.join(" UNION ALL ")))
            .fetch_all(&mut database)
            .await
            .unwrap();
        rows.retain(|row| {
            row.contains(&self.things[thing])
                || row.contains(&self.things["agent"])
                || row.contains(&self.things["merchant"])
        });
        rows.into_iter().collect()
    }
}
