//! What supervisors and Prometheus poll.

use super::HttpError;
use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use std::sync::Arc;
use video_mcp_service::operations::scrape_metrics;
use video_mcp_service::{Health, Service};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Anyone may ask this, so it gives only a code. The log and `doctor` have the cause.
pub async fn health(State(service): State<Arc<Service>>) -> Response {
    match service.speech.health() {
        Health::Good => Json(json!({"status": "ok"})).into_response(),
        Health::Degraded(cause) => {
            Json(json!({"status": "degraded", "code": cause.code})).into_response()
        }
        Health::Down(cause) => {
            let body = Json(json!({"status": "unhealthy", "code": cause.code}));
            (StatusCode::SERVICE_UNAVAILABLE, body).into_response()
        }
    }
}

pub async fn metrics(State(service): State<Arc<Service>>) -> Result<Response, HttpError> {
    let text = scrape_metrics(&service.jobs, &service.metrics, &service.speech)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}
