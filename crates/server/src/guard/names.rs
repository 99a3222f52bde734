//! The `Host` and `Origin` allow lists, which stop DNS rebinding and other sites' pages.

use axum::http::{Method, request::Parts, uri::Authority};
use video_mcp_core::{Result, error, fail, text::excerpt};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Clone, PartialEq)]
pub struct Name {
    /// `None` allows any.
    scheme: Option<String>,
    host: String,
    port: Option<u16>,
}

impl Name {
    /// `host`, `host:port`, `host:*`, or one of them as an address.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (scheme, rest) = text
            .split_once("://")
            .map_or((None, &*text), |(scheme, rest)| {
                (Some(scheme.to_owned()), rest)
            });
        let rest = rest.trim_end_matches('/').trim_end_matches(":*");
        let bracketed = rest
            .parse::<std::net::Ipv6Addr>()
            .map(|address| format!("[{address}]"));
        let authority: Authority = bracketed
            .as_deref()
            .unwrap_or(rest)
            .parse()
            .ok()
            .filter(|_| !rest.contains(['@', '*']))?;
        let is_whole = authority.port().is_some() || authority.host() == authority.as_str();
        is_whole.then(|| Self {
            scheme,
            host: authority.host().trim_end_matches('.').to_owned(),
            port: authority.port_u16(),
        })
    }

    fn allows(&self, other: &Self) -> bool {
        let usual_port = |port| other.port.is_none() && matches!(port, 80 | 443);
        self.host == other.host
            && self
                .port
                .is_none_or(|port| other.port == Some(port) || usual_port(port))
            && self
                .scheme
                .as_ref()
                .zip(other.scheme.as_ref())
                .is_none_or(|(own, theirs)| own == theirs)
    }
}

pub fn is_loopback(host: &str) -> bool {
    Name::parse(host).is_some_and(|name| LOOPBACK.contains(&&*name.host))
}

pub struct Names {
    hosts: Vec<Name>,
    origins: Vec<Name>,
}

impl Names {
    pub fn new(hosts: &[String], origins: &[String]) -> Result<Self> {
        let parse = |setting: &str, text: &str| {
            Name::parse(text).ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "{setting}: {text:?} is not a host name. Wildcards and paths are not allowed."
                )
            })
        };
        let hosts = LOOPBACK.into_iter().chain(hosts.iter().map(String::as_str));
        Ok(Self {
            hosts: hosts
                .map(|host| parse("PUBLIC_HOSTNAME or MCP_ALLOWED_HOSTS", host))
                .collect::<Result<_>>()?,
            origins: origins
                .iter()
                .map(|origin| parse("MCP_ALLOWED_ORIGINS", origin))
                .collect::<Result<_>>()?,
        })
    }

    pub fn check(&self, request: &Parts) -> Result<()> {
        let host = self.check_host(request)?;
        match header_text(request, "origin") {
            Some(origin) => self.check_origin(origin, &host, request.uri.path()),
            None => check_fetch_metadata(request),
        }
    }

    pub fn check_host(&self, request: &Parts) -> Result<Name> {
        let claimed = header_text(request, "host")
            .or(request.uri.authority().map(Authority::as_str))
            .unwrap_or_default();
        match Name::parse(claimed) {
            Some(host) if host.scheme.is_none() && is_listed(&self.hosts, &host) => Ok(host),
            _ => fail!(
                Forbidden,
                "The host {:?} is not allowed. The operator can add it to MCP_ALLOWED_HOSTS.",
                excerpt(claimed, 80)
            ),
        }
    }

    fn check_origin(&self, claimed: &str, host: &Name, path: &str) -> Result<()> {
        let is_allowed = |origin: &Name| {
            let is_own = origin.host == host.host && origin.port == host.port;
            // A page on another local port may speak MCP, which takes a preflight. It may not post
            // our forms.
            let speaks_mcp = path == "/mcp" && is_listed(&self.hosts, origin);
            is_own || speaks_mcp || is_listed(&self.origins, origin)
        };
        match Name::parse(claimed) {
            Some(origin) if origin.scheme.is_some() && is_allowed(&origin) => Ok(()),
            _ => fail!(
                Forbidden,
                "The origin {:?} is not allowed. The operator can add it to MCP_ALLOWED_ORIGINS.",
                excerpt(claimed, 80)
            ),
        }
    }
}

/// Browsers send no `Origin` when they load a picture or a script, but they do send these.
fn check_fetch_metadata(request: &Parts) -> Result<()> {
    let site = header_text(request, "sec-fetch-site");
    let mode = header_text(request, "sec-fetch-mode");
    let follows_link = request.method == Method::GET && mode == Some("navigate");
    if matches!(site, Some("cross-site" | "same-site")) && !follows_link {
        fail!(
            Forbidden,
            "Other sites may link here, but may not load anything from here."
        );
    }
    Ok(())
}

fn is_listed(list: &[Name], name: &Name) -> bool {
    list.iter().any(|listed| listed.allows(name))
}

/// A value that is not text is empty, which matches nothing.
fn header_text<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let value = request.headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

impl std::fmt::Display for Names {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let show = |name: &Name| {
            name.port
                .map_or(name.host.clone(), |port| format!("{}:{port}", name.host))
        };
        f.write_str(&self.hosts.iter().map(show).collect::<Vec<_>>().join(", "))
    }
}
