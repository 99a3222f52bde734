//! Sends a template as a page that can load nothing from elsewhere and run no script but ours.

use super::HttpError;
use askama::Template;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};
use std::sync::LazyLock;
use video_mcp_core::Error;

/// Inline, so that the sign-in form has it too.
pub const STYLE: &str = include_str!("../../assets/page.css");

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'self'; connect-src 'self'; img-src 'self' data:; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub fn render(page: &impl Template) -> Response {
    let html = page
        .render()
        .map_err(|cause| HttpError(Error::internal(cause)));
    html.map(|html| {
        (
            [(header::CONTENT_SECURITY_POLICY, POLICY.as_str())],
            Html(html),
        )
    })
    .into_response()
}

#[derive(Template)]
#[template(path = "error.html")]
pub struct PageError {
    cause: Error,
}

impl From<Error> for PageError {
    fn from(cause: Error) -> Self {
        Self { cause }
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        (HttpError(self.cause.clone()).status(), render(&self)).into_response()
    }
}
