//! Runs one node: the HTTP edges and the workers, until a signal asks it to stop.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context;
use axum::{Router, serve::ListenerExt};
use purser_gateway::Gateway;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::workers;

/// How long calls and payments in flight get to finish. Whatever does not is resumed at the next start.
const DRAIN: Duration = Duration::from_secs(10);

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// `announce` is called once requests will be answered.
pub async fn run(
    gateway: &Gateway,
    listener: TcpListener,
    router: Router,
    announce: impl FnOnce(),
) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let background = workers::start(gateway.workers(), stop.clone()).await?;
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let server = tokio::spawn(
        axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
    );
    announce();

    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    stop.cancel();
    let drained = async {
        drop(server.await);
        background.wait().await;
        gateway.close().await;
    };
    if tokio::time::timeout(DRAIN, drained).await.is_err() {
        tracing::warn!("stopping with work in flight; it resumes at the next start");
    }
    Ok(())
}
