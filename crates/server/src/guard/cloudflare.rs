//! Verifies the JWT that Cloudflare Access adds to each request that it lets through.

use axum::http::HeaderMap;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use std::time::{Duration, Instant};
use video_mcp_core::{Error, Result};

const JWT_HEADER: &str = "cf-access-jwt-assertion";
/// A key that Cloudflare has withdrawn is trusted for at most this long.
const KEYS_LAST: Duration = Duration::from_secs(3600);
/// Made-up key ids cannot make us fetch more often than this.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const CLOCK_SKEW_SECONDS: u64 = 5;

/// Which Cloudflare Access applications are trusted.
#[derive(Clone, Debug)]
pub struct AccessSettings {
    /// `https://TEAM.cloudflareaccess.com`
    pub issuer: String,
    pub audiences: Vec<String>,
}

struct FetchedKeys {
    set: JwkSet,
    at: Instant,
}

pub struct CloudflareAccess {
    keys_url: String,
    validation: Validation,
    http: reqwest::Client,
    keys: parking_lot::Mutex<Option<FetchedKeys>>,
    /// Held during a fetch, so that requests which wait for a new key share one.
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

impl CloudflareAccess {
    pub fn new(settings: AccessSettings) -> Result<Self> {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[&settings.issuer]);
        validation.set_audience(&settings.audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = CLOCK_SKEW_SECONDS;
        let http = reqwest::Client::builder().timeout(FETCH_TIMEOUT);
        Ok(Self {
            keys_url: format!("{}/cdn-cgi/access/certs", settings.issuer),
            validation,
            http: http.build().map_err(Error::internal)?,
            keys: Default::default(),
            last_attempt: Default::default(),
        })
    }

    /// Whether the request holds a JWT that the team signed for one of our audiences.
    pub async fn accept(&self, headers: &HeaderMap) -> bool {
        let Some(jwt) = headers.get(JWT_HEADER) else {
            return false;
        };
        let header = jsonwebtoken::decode_header(jwt);
        let Some(id) = header.ok().and_then(|header| header.kid) else {
            return false;
        };
        if self.key(&id).is_none() {
            self.refresh().await;
        }
        self.key(&id).is_some_and(|key| {
            jsonwebtoken::decode::<serde_json::Value>(jwt, &key, &self.validation).is_ok()
        })
    }

    fn key(&self, id: &str) -> Option<DecodingKey> {
        let keys = self.keys.lock();
        let fresh = keys.as_ref().filter(|keys| keys.at.elapsed() < KEYS_LAST)?;
        DecodingKey::from_jwk(fresh.set.find(id)?).ok()
    }

    async fn refresh(&self) {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_some_and(|at| at.elapsed() < FETCH_AT_MOST_EVERY) {
            return;
        }
        match self.fetch().await {
            Ok(keys) => *self.keys.lock() = Some(keys),
            Err(cause) => tracing::warn!("Cloudflare Access keys could not be fetched: {cause}"),
        }
        *last_attempt = Some(Instant::now());
    }

    async fn fetch(&self) -> reqwest::Result<FetchedKeys> {
        let response = self.http.get(&self.keys_url).send().await?;
        Ok(FetchedKeys {
            set: response.error_for_status()?.json().await?,
            at: Instant::now(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jsonwebtoken::{EncodingKey, Header};
    use serde_json::json;

    #[tokio::test]
    async fn only_rsa_signatures_count_whatever_else_is_published() {
        let settings = AccessSettings {
            issuer: "https://team.test".to_owned(),
            audiences: vec!["ours".to_owned()],
        };
        let access = CloudflareAccess::new(settings).unwrap();
        let published = json!({"public_certs": [], "keys": [
            {"kid": "rsa", "kty": "RSA", "alg": "RS256", "use": "sig", "e": "AQAB", "n": "AQAB"},
            {"kid": "future", "kty": "AKP", "alg": "ML-DSA-44", "pub": "AQAB"},
            {"kid": "shared", "kty": "oct", "k": "AQAB"},
        ]});
        *access.keys.lock() = Some(FetchedKeys {
            set: serde_json::from_value(published).unwrap(),
            at: Instant::now(),
        });
        assert!(access.key("rsa").is_some() && access.key("future").is_none());

        let claims = json!({"iss": "https://team.test", "aud": "ours", "exp": u32::MAX});
        let secret = EncodingKey::from_secret(&[1, 0, 1]).unwrap();
        // Both keys are known, so nothing is fetched.
        for id in ["rsa", "shared"] {
            let mut header = Header::new(Algorithm::HS256);
            header.kid = Some(id.to_owned());
            let jwt = jsonwebtoken::encode(&header, &claims, &secret).unwrap();
            let mut headers = HeaderMap::new();
            headers.insert(JWT_HEADER, jwt.parse().unwrap());
            assert!(!access.accept(&headers).await, "{id}");
        }
    }
}
