//! The HTTP routes.

use std::{io, time::Instant};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::net::TcpListener;

use super::{Telemetry, history::PriceHistory};

impl Telemetry {
    /// Answers until the future is dropped.
    pub async fn serve(&self, listener: TcpListener) -> io::Result<()> {
        let routes = Router::new()
            .route("/", get(prices))
            .route("/metrics", get(metrics))
            .route("/healthz", get(healthz))
            .route("/readyz", get(readyz));
        axum::serve(listener, routes.with_state(self.clone())).await
    }
}

async fn prices(State(telemetry): State<Telemetry>) -> Response {
    let state = telemetry.state();
    if state.leader { Json(&state.history).into_response() } else { Json(PriceHistory::default()).into_response() }
}

async fn metrics(State(telemetry): State<Telemetry>) -> Response {
    match telemetry.exposition() {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn healthz(State(telemetry): State<Telemetry>) -> Response {
    probe(telemetry.is_healthy(Instant::now()), "the loop has stopped turning\n")
}

async fn readyz(State(telemetry): State<Telemetry>) -> Response {
    probe(telemetry.state().ready, "not ready\n")
}

fn probe(passes: bool, complaint: &'static str) -> Response {
    if passes { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, complaint) }.into_response()
}
