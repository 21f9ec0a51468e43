//! Prometheus metrics, on a listener of their own, so that they are never public by accident.

use std::sync::{Arc, atomic::AtomicU64};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus_client::{
    encoding::text,
    metrics::{family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use purser_gateway::Operator;
use tokio::time::Instant;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

pub struct Metrics {
    operator: Operator,
    calls: Family<Labels, Histogram>,
}

/// Returns `served` with its calls counted, and the router for `/metrics`.
pub fn measure(served: Router, operator: Operator) -> (Router, Router) {
    let calls = Family::<_, _>::new_with_constructor(|| {
        Histogram::new([0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 30.0])
    });
    let metrics = Arc::new(Metrics { operator, calls });
    (
        served.layer(middleware::from_fn_with_state(metrics.clone(), count)),
        Router::new().route("/metrics", get(show)).with_state(metrics),
    )
}

/// By route and not by path, since a path can hold a secret.
async fn count(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let (start, response) = (Instant::now(), next.run(request).await);
    metrics
        .calls
        .get_or_create(&vec![("route", route), ("status", response.status().as_str().to_owned())])
        .observe(start.elapsed().as_secs_f64());
    response
}

async fn show(State(metrics): State<Arc<Metrics>>) -> Response {
    let (operator, mut registry) = (&metrics.operator, Registry::with_prefix("purser"));
    registry.register("http_seconds", "How long calls took", metrics.calls.clone());
    let mut gauges = |name, help| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        family
    };
    let (work, database) = (
        gauges("work", "Waiting requests, open payments and due jobs"),
        gauges("database_up", "Whether the database answers"),
    );
    let (up, gas) = (
        gauges("network_up", "Whether the network's endpoint can be used"),
        gauges("relayer_gas", "The relayer's balance, in the network's coin"),
    );

    let workload = operator.workload().await;
    database.get_or_create(&Vec::new()).set(u8::from(workload.is_ok()).into());
    for (kind, count) in workload.iter().flat_map(|load| {
        [
            ("waiting_requests", load.waiting_requests),
            ("open_payments", load.open_payments),
            ("due_jobs", load.due_jobs),
        ]
    }) {
        work.get_or_create(&vec![("kind", kind.to_owned())]).set(count as f64);
    }
    let (up, gas) = (&up, &gas);
    let reads = operator.settings().networks.iter().map(|network| async move {
        let (label, is_up) =
            (vec![("network", network.slug.to_owned())], operator.is_reachable(network).await);
        up.get_or_create(&label).set(u8::from(is_up).into());
        if is_up
            && network.family.is_evm()
            && let Ok(balance) = operator.relayer_balance(&network.id).await
        {
            gas.get_or_create(&label).set(balance.amount.decimal().parse().unwrap_or_default());
        }
    });
    futures::future::join_all(reads.collect::<Vec<_>>()).await;
    let mut body = String::new();
    match text::encode(&mut body, &registry) {
        Ok(()) => {
            ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body)
                .into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
