//! Bearer tokens, and the cookie that stands for one in a browser.

use axum::http::{HeaderMap, header};
use subtle::{Choice, ConstantTimeEq};
use video_mcp_core::digest;

const COOKIE: &str = "video_mcp";

/// Holds each token's cookie. Comparing digests hides a token's length too.
pub struct Tokens(Vec<String>);

impl Tokens {
    pub fn new(tokens: &[String]) -> Self {
        Self(tokens.iter().map(|token| cookie_of(token)).collect())
    }

    pub fn accept(&self, headers: &HeaderMap) -> bool {
        let values = |name| {
            headers
                .get_all(name)
                .into_iter()
                .filter_map(|value| value.to_str().ok())
        };
        let bearer = values(header::AUTHORIZATION).filter_map(|value| value.split_once(' '));
        let mut bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let mut cookies = values(header::COOKIE)
            .flat_map(|value| value.split(';'))
            .filter_map(|pair| pair.trim().split_once('='));
        bearer.any(|(_, token)| self.knows(&cookie_of(token)))
            || cookies.any(|(name, value)| name == COOKIE && self.knows(value))
    }

    /// The `Set-Cookie` value that signs a browser in, if the token is right.
    pub fn sign_in(&self, token: &str, secure: bool) -> Option<String> {
        let (cookie, secure) = (cookie_of(token), if secure { "; Secure" } else { "" });
        self.knows(&cookie).then(|| {
            format!(
                "{COOKIE}={cookie}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Strict{secure}"
            )
        })
    }

    fn knows(&self, cookie: &str) -> bool {
        self.0
            .iter()
            .fold(Choice::from(0), |found, known| {
                found | known.as_bytes().ct_eq(cookie.as_bytes())
            })
            .into()
    }
}

fn cookie_of(token: &str) -> String {
    digest(format!("video-mcp cookie {}", token.trim()))
}
