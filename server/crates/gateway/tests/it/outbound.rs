//! The guarded client, against servers that these tests start on loopback.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{Router, response::Redirect, routing::get};
use purser_gateway::outbound::{
    Bounds, GuardedClient, Incoming, Outgoing, PrivateAccess, SendError, Transport,
};
use tokio::net::TcpListener;
use url::Url;

async fn fetch(client: &GuardedClient, url: &str) -> Result<Incoming, SendError> {
    let bounds = Bounds { time: Duration::from_secs(2), body_bytes: 1000 };
    client
        .send(Outgoing {
            method: http::Method::GET,
            url: url.parse().unwrap(),
            headers: http::HeaderMap::new(),
            body: None,
            bounds,
        })
        .await
}

#[tokio::test]
async fn loopback_is_never_connected_to_however_it_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, connections) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counter = connections.clone();
    tokio::spawn(async move {
        while listener.accept().await.is_ok() {
            counter.fetch_add(1, Ordering::SeqCst);
        }
    });
    let client = GuardedClient::new(PrivateAccess::default()).unwrap();
    for start in [
        "https://localhost",
        "https://127.0.0.1",
        "https://2130706433",
        "https://[::ffff:127.0.0.1]",
        "http://localhost",
    ] {
        assert_eq!(
            fetch(&client, &format!("{start}:{port}/")).await.err(),
            Some(SendError::Blocked),
            "{start}"
        );
    }
    assert_eq!(connections.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn an_allowed_origin_is_still_bounded() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new()
        .route("/moved", get(async || Redirect::temporary("/long")))
        .route("/exact", get(async || "x".repeat(1000)))
        .route("/long", get(async || "x".repeat(1_000_000)))
        .route("/silent", get(std::future::pending::<()>));
    tokio::spawn(axum::serve(listener, routes).into_future());
    let client = GuardedClient::new(PrivateAccess {
        origins: vec![Url::parse(&origin).unwrap().origin()],
        any_loopback: false,
    })
    .unwrap();

    assert_eq!(fetch(&client, &format!("{origin}/moved")).await.unwrap().status, 307);
    for (path, is_truncated) in [("exact", false), ("long", true)] {
        let answer = fetch(&client, &format!("{origin}/{path}")).await.unwrap();
        assert_eq!((answer.body.len(), answer.is_truncated), (1000, is_truncated));
    }
    assert_eq!(fetch(&client, &format!("{origin}/silent")).await.err(), Some(SendError::TimedOut(2)));
    assert_eq!(
        fetch(&client, &origin.replace("127.0.0.1", "localhost")).await.err(),
        Some(SendError::Blocked)
    );
}
