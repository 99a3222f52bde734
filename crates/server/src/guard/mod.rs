//! Decides whether a request may go on: `Host`, `Origin`, then who is asking.

mod cloudflare;
mod names;
mod peer;
#[cfg(test)]
mod tests;
mod tokens;

pub use cloudflare::AccessSettings;
pub(crate) use peer::Peer;

use axum::http::{HeaderMap, Method, request::Parts};
use cloudflare::CloudflareAccess;
use names::Names;
use std::net::SocketAddr;
use tokens::Tokens;
use video_mcp_core::{Result, fail};
use video_mcp_service::CLIPS_PATH;

/// Where a browser posts its token, which it must be able to do without one.
pub(crate) const LOGIN_PATH: &str = "/login";
const HEALTH_PATH: &str = "/healthz";
/// The starts of the names of headers that proxies add.
const PROXY_HEADERS: [&str; 6] = [
    "forwarded",
    "x-forwarded-",
    "cf-",
    "tailscale-",
    "x-real-ip",
    "via",
];

/// Who may reach the daemon, as the operator has set it.
#[derive(Clone, Debug)]
pub struct Settings {
    pub bind: SocketAddr,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub tokens: Vec<String>,
    pub access: Option<AccessSettings>,
    /// The container binds widely, but its port is published on the host's loopback alone.
    /// This vouches only for connections that come from that host.
    pub published_on_loopback: bool,
}

impl Settings {
    /// Whether anything but this machine is meant to reach the daemon.
    pub fn is_exposed(&self) -> bool {
        let wide = !self.bind.ip().is_loopback() && !self.published_on_loopback;
        wide || self.hosts.iter().any(|host| !names::is_loopback(host))
    }

    /// Whether the operator has given callers a way to prove who they are.
    pub fn has_credentials(&self) -> bool {
        !self.tokens.is_empty() || self.access.is_some()
    }
}

pub struct Guard {
    names: Names,
    pub(crate) tokens: Tokens,
    access: Option<CloudflareAccess>,
    always_authenticate: bool,
    published_on_loopback: bool,
}

impl Guard {
    /// Fails if a listed host or origin is not a plain name.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self {
            names: Names::new(&settings.hosts, &settings.origins)?,
            tokens: Tokens::new(&settings.tokens),
            always_authenticate: settings.is_exposed() || settings.has_credentials(),
            published_on_loopback: settings.published_on_loopback,
            access: settings.access.map(CloudflareAccess::new).transpose()?,
        })
    }

    /// For the log.
    pub fn allowed_hosts(&self) -> String {
        self.names.to_string()
    }

    /// Fails with `Forbidden` for a wrong host or origin, and `Unauthorized` for a wrong caller.
    pub(crate) async fn check(&self, request: &Parts) -> Result<()> {
        // The secret in such a link is all the credential that it needs, from any page.
        if is_clip_link(request) {
            return self.names.check_host(request).map(drop);
        }
        self.names.check(request)?;
        if is_public(request) || self.tokens.accept(&request.headers) {
            return Ok(());
        }
        if !self.always_authenticate {
            return match self.foreign_source(request) {
                Some(source) => fail!(
                    Unauthorized,
                    "This request came {source}, so it needs a token, and the operator has set \
                     none (VIDEO_MCP_TOKEN)."
                ),
                None => Ok(()),
            };
        }
        match &self.access {
            Some(access) if access.accept(&request.headers).await => Ok(()),
            _ => fail!(
                Unauthorized,
                "Send a valid token as `Authorization: Bearer TOKEN`."
            ),
        }
    }

    /// Where a request came from, unless that is a client on this machine.
    fn foreign_source(&self, request: &Parts) -> Option<String> {
        if is_proxied(&request.headers) {
            return Some("through a proxy".into());
        }
        if !self.published_on_loopback {
            return None;
        }
        match request.extensions.get::<Peer>() {
            Some(peer) if peer.is_host() => None,
            Some(peer) => Some(format!(
                "from {}, which is not the container's host",
                peer.remote.to_canonical()
            )),
            None => Some("from an unknown address".into()),
        }
    }
}

fn is_clip_link(request: &Parts) -> bool {
    request.uri.path().starts_with(CLIPS_PATH)
        && matches!(request.method, Method::GET | Method::HEAD)
}

fn is_public(request: &Parts) -> bool {
    let path = request.uri.path();
    path == HEALTH_PATH || (path == LOGIN_PATH && request.method == Method::POST)
}

/// A tunnel on the same machine connects from loopback. Only its headers give it away.
fn is_proxied(headers: &HeaderMap) -> bool {
    let is_proxys = |name: &str| PROXY_HEADERS.iter().any(|start| name.starts_with(start));
    headers.keys().any(|name| is_proxys(name.as_str()))
}
