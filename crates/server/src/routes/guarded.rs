//! The one layer around every route. It asks the guard, and gives every reply safe headers.

use super::{HttpError, login};
use crate::guard::Guard;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, header, request::Parts};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use std::sync::Arc;
use video_mcp_core::Code;

/// A route may set its own in place of these.
const DEFAULT_HEADERS: [(HeaderName, &str); 4] = [
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; frame-ancestors 'none'",
    ),
];

pub async fn layer(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let mut response = match guard.check(&parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(cause) if cause.code == Code::Unauthorized && wants_page(&parts) => login::form(),
        Err(cause) => HttpError(cause).into_response(),
    };
    for (name, value) in DEFAULT_HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}

fn wants_page(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT);
    request.uri.path() == "/"
        || accept.is_some_and(|types| types.as_bytes().starts_with(b"text/html"))
}
