//! Tries every route and tool on one holder's things, as everyone who does not own them.
//! The sandbox asks for no passkey here, so only the checks of ownership stand in the way.

mod scene;
mod selling;

use std::collections::BTreeSet;

use scene::{Guest, Scene};
use serde_json::json;

struct Route {
    owners_status: u16,
    audience: &'static str,
    method: &'static str,
    target: &'static str,
    body: &'static str,
}

fn lines(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn routes() -> Vec<Route> {
    let route = |line: &'static str| {
        let mut words = line.split_whitespace();
        let mut next = || words.next().unwrap_or_default();
        Route {
            owners_status: next().parse().unwrap(),
            audience: next(),
            method: next(),
            target: next(),
            body: next(),
        }
    };
    lines(include_str!("routes.txt")).map(route).collect()
}

fn tools() -> impl Iterator<Item = (&'static str, &'static str)> {
    lines(include_str!("tools.txt")).map(|line| line.split_once(' ').unwrap())
}

/// `/agents/{id}?done` becomes `/agents/*`.
fn shape(target: &str) -> String {
    let path = target.split('?').next().unwrap().replace("{bundle}", env!("BUNDLE_PATH"));
    path.split('/').map(|part| if part.starts_with('{') { "*" } else { part }).collect::<Vec<_>>().join("/")
}

/// axum lists its paths only when printed, and a path's methods only in a 405.
async fn served(scene: &Scene) -> BTreeSet<(String, String)> {
    let mut served = BTreeSet::new();
    let printed = scene.printed_router.split("fallback_router").next().unwrap();
    for path in printed.split('"').filter(|text| text.starts_with('/')).map(shape) {
        let answer = scene.request(&Guest::default(), "TRACE", &path, "").send().await.unwrap();
        let allowed = answer.headers().get("allow").map_or("POST", |methods| methods.to_str().unwrap());
        served.extend(
            allowed
                .split(',')
                .filter(|method| *method != "HEAD")
                .map(|method| (path.clone(), method.to_owned())),
        );
    }
    served
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_reads_or_changes_what_is_not_theirs() {
    let scene = Scene::new().await;
    let listed: BTreeSet<_> =
        routes().iter().map(|route| (shape(route.target), route.method.to_owned())).collect();
    let differing: Vec<_> = served(&scene).await.symmetric_difference(&listed).cloned().collect();
    assert_eq!(differing, [], "routes.txt must list exactly the routes that are served");
    let offered = scene.rpc(&scene.owners_agent, "tools/list", json!({})).await;
    let offered: BTreeSet<_> =
        offered["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(offered, tools().map(|(name, _)| name).collect(), "tools.txt must list every tool");

    walk_routes(&scene).await;
    walk_tools(&scene).await;

    // The same calls work for the owner, so the refusals above were not for a mistake in them.
    for (name, arguments) in tools() {
        let result = scene.call(&scene.owners_agent, name, arguments).await;
        // The sandbox has no Cardano.
        assert_eq!(
            result["isError"],
            name.contains("_agent") && name != "get_agent_policy",
            "{name}: {result}"
        );
    }
    for Route { owners_status, audience, method, target, body } in routes() {
        let owner = scene.owner_as(audience).await;
        let (status, text) = scene.ask(&owner, method, target, body).await;
        assert_eq!(status, owners_status, "{method} {target}: {text}");
        // Left open, these sessions would push out the one that has the device.
        scene.ask(&owner, "POST", "/sign-out", "").await;
    }
}

async fn walk_routes(scene: &Scene) {
    let forged = Guest { origin: Some("http://localhost:1"), ..scene.owner_as("holder").await };
    let before = scene.rows_naming("holder").await;
    for Route { audience, method, target, body, .. } in routes() {
        let mut guests = vec![("a stranger", Guest::default(), "nobody")];
        guests.extend(scene.others().await);
        if method == "POST" && audience == "holder" {
            guests.push(("another site", forged.clone(), "nobody"));
        }
        // Another holder's own merchant must not be a way to the owner's things either.
        let targets = BTreeSet::from([target.to_owned(), target.replace("{merchant}", "{shop}")]);
        for ((who, guest, kind), target) in
            guests.iter().flat_map(|guest| targets.iter().map(move |target| (guest, target)))
        {
            let (status, text) = scene.ask(guest, method, target, body).await;
            let context = format!("{who}: {method} {target} answered {status} {text:.300}");
            let is_turned_away = matches!(status, 303 | 401 | 403) || text == r#"{"goTo":"/sign-in"}"#;
            assert!(audience == "anyone" || audience == *kind || is_turned_away, "{context}");
            assert!(status < 500, "{context}");
            assert_eq!(scene.leak(&text, &format!("{target}{body}")), None, "{context}");
            assert_eq!(&scene.rows_naming("holder").await ^ &before, [].into(), "{context}");
        }
    }
}

async fn walk_tools(scene: &Scene) {
    for (guest, guarded) in [(&scene.foreign_agent, "holder"), (&scene.sibling_agent, "agent")] {
        let before = scene.rows_naming(guarded).await;
        for (name, arguments) in tools() {
            let result = scene.call(guest, name, arguments).await.to_string();
            assert_eq!(scene.leak(&result, arguments), None, "{name}: {result}");
            assert_eq!(&scene.rows_naming(guarded).await ^ &before, [].into(), "{name}");
        }
    }
}
