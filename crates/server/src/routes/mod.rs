//! Every HTTP route, behind the one guard.

mod api;
mod clip;
mod error;
mod guarded;
mod html;
mod login;
mod monitoring;
mod openai;
mod page;
mod serve;
mod video_page;

pub(crate) use error::HttpError;
pub use serve::serve;
pub(crate) use video_page::link_to;

use crate::guard::Guard;
use crate::{InProcess, mcp};
use axum::extract::DefaultBodyLimit;
use axum::http::{header, request::Parts};
use axum::routing::{get, post};
use axum::{Router, middleware};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use video_mcp_service::{CLIPS_PATH, Service};

pub fn router(
    service: Arc<Service>,
    guard: Arc<Guard>,
    max_request_bytes: usize,
    stopping: CancellationToken,
) -> Router {
    let handler = mcp::Handler {
        endpoint: Arc::new(InProcess(service.clone())),
        max_request_bytes,
    };
    // Without sessions, a client goes on across a restart or an idle hour. The guard checks hosts.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(max_request_bytes)
        .with_cancellation_token(stopping);
    let mcp = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::new(LocalSessionManager::default()),
        config,
    );
    // The service holds these to its own limit while it streams them.
    let uploads = Router::new()
        .route("/v1/videos", post(api::upload))
        .route("/v1/audio/transcriptions", post(openai::transcriptions))
        .route("/v1/audio/translations", post(openai::translations))
        .layer(DefaultBodyLimit::disable());
    Router::new()
        .route_service("/mcp", mcp)
        .route("/healthz", get(monitoring::health))
        .route("/metrics", get(monitoring::metrics))
        .route(
            "/v1/call",
            post(api::call).layer(DefaultBodyLimit::max(max_request_bytes)),
        )
        .route("/v1/models", get(openai::models))
        .merge(uploads)
        .route("/", get(page::home))
        .route(&format!("{CLIPS_PATH}{{name}}"), get(clip::serve))
        .route("/page.js", get(page::script))
        .route("/add", post(page::add))
        .route("/jobs", get(page::jobs))
        .route("/jobs/{job_id}/cancel", post(page::cancel))
        .route("/jobs/{job_id}/frames/{frame_id}", get(video_page::frame))
        .route("/videos/{video_id}", get(video_page::video))
        .route(
            "/videos/{video_id}/{transcript_id}/{format}",
            get(video_page::download),
        )
        .route(login::PATH, post(login::submit).with_state(guard.clone()))
        .with_state(service)
        .layer(middleware::from_fn_with_state(guard, guarded::layer))
}

/// The scheme and host at which the sender of this request reaches the daemon.
pub(crate) fn origin(request: &Parts) -> Option<String> {
    let scheme = if is_https(&request.headers) {
        "https"
    } else {
        "http"
    };
    Some(format!(
        "{scheme}://{}",
        request.headers.get(header::HOST)?.to_str().ok()?
    ))
}

/// TLS ends at the proxy, which says so.
fn is_https(headers: &header::HeaderMap) -> bool {
    headers
        .get("x-forwarded-proto")
        .is_some_and(|scheme| scheme == "https")
}
