//! A clip, for whoever has its link.

use super::HttpError;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use std::sync::Arc;
use tower_http::services::ServeFile;
use video_mcp_core::{Error, error};
use video_mcp_service::Service;

/// A browser shows the file in a page of its own making, which must be allowed to load it.
const POLICY: &str =
    "default-src 'none'; media-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'";

pub async fn serve(
    State(service): State<Arc<Service>>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Response, HttpError> {
    let gone = || error!(NotFound, "This link has expired, or never was one.");
    let clip = service.clips.find(&name).ok_or_else(gone)?;
    let served = ServeFile::new(clip.path)
        .try_call(request)
        .await
        .map_err(Error::from)?;
    let kind = if name.ends_with(".m4a") {
        "audio/mp4"
    } else {
        "video/mp4"
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CONTENT_TYPE, kind),
    ];
    Ok((headers, served).into_response())
}
