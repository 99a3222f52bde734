//! The one layer around every route: `Host`, `Origin`, then who is asking.

mod cloudflare;
mod names;
mod tokens;

pub use cloudflare::AccessSettings;

use crate::routes::{HttpError, login};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, header, request::Parts};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cloudflare::Access;
use names::Names;
use std::net::SocketAddr;
use std::sync::Arc;
pub(crate) use tokens::Tokens;
use video_mcp_core::{Code, Result, fail};

#[derive(Clone, Debug)]
pub struct Settings {
    pub bind: SocketAddr,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub tokens: Vec<String>,
    pub access: Option<AccessSettings>,
    /// The container binds widely, but its port is published on the host's loopback alone.
    pub published_on_loopback: bool,
}

impl Settings {
    /// Whether anything but this machine is meant to reach the daemon.
    pub fn is_exposed(&self) -> bool {
        let wide = !self.bind.ip().is_loopback() && !self.published_on_loopback;
        wide || self.hosts.iter().any(|host| !names::is_loopback(host))
    }

    pub fn has_credentials(&self) -> bool {
        !self.tokens.is_empty() || self.access.is_some()
    }
}

pub struct Guard {
    names: Names,
    pub(crate) tokens: Tokens,
    access: Option<Access>,
    always_authenticate: bool,
}

impl Guard {
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self {
            names: Names::new(&settings.hosts, &settings.origins)?,
            tokens: Tokens::new(&settings.tokens),
            always_authenticate: settings.is_exposed() || settings.has_credentials(),
            access: settings.access.map(Access::new).transpose()?,
        })
    }

    pub fn allowed_hosts(&self) -> String {
        self.names.to_string()
    }

    async fn check(&self, request: &Parts) -> Result<()> {
        self.names.check(request)?;
        let is_open = request.uri.path() == "/healthz"
            || (request.uri.path() == login::PATH && request.method == Method::POST);
        if is_open
            || !(self.always_authenticate || is_proxied(&request.headers))
            || self.tokens.accept(&request.headers)
        {
            return Ok(());
        }
        match &self.access {
            Some(access) if access.accept(&request.headers).await => Ok(()),
            None if !self.always_authenticate => {
                fail!(
                    Unauthorized,
                    "This request came through a proxy, so it needs a token, and the operator has set none (VIDEO_MCP_TOKEN)."
                )
            }
            _ => fail!(
                Unauthorized,
                "Send a valid token as `Authorization: Bearer TOKEN`."
            ),
        }
    }
}

/// A tunnel on the same machine connects from loopback. Only its headers give it away.
fn is_proxied(headers: &HeaderMap) -> bool {
    let marks = [
        "forwarded",
        "x-forwarded-",
        "cf-",
        "tailscale-",
        "x-real-ip",
        "via",
    ];
    headers
        .keys()
        .any(|name| marks.iter().any(|mark| name.as_str().starts_with(mark)))
}

pub(crate) async fn layer(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let wants_page = parts
        .headers
        .get(header::ACCEPT)
        .is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let mut response = match guard.check(&parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(cause)
            if cause.code == Code::Unauthorized && (wants_page || parts.uri.path() == "/") =>
        {
            login::form(false)
        }
        Err(cause) => HttpError(cause).into_response(),
    };
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; frame-ancestors 'none'",
        ),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(header::HeaderValue::from_static(value));
    }
    response
}
