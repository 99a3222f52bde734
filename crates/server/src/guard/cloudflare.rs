//! Verifies the JWT that Cloudflare Access adds to each request that it lets through.

use axum::http::HeaderMap;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use video_mcp_core::{Error, Result};

/// A key that Cloudflare has withdrawn is trusted for at most this long.
const KEYS_LAST: Duration = Duration::from_secs(3600);
/// Made-up key ids cannot make us fetch more often than this.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct AccessSettings {
    /// `https://TEAM.cloudflareaccess.com`
    pub issuer: String,
    pub audiences: Vec<String>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    kid: String,
    n: String,
    e: String,
}

pub struct Access {
    url: String,
    validation: Validation,
    http: reqwest::Client,
    keys: parking_lot::Mutex<HashMap<String, (DecodingKey, Instant)>>,
    last_fetch: tokio::sync::Mutex<Option<Instant>>,
}

impl Access {
    pub fn new(settings: AccessSettings) -> Result<Self> {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.set_issuer(&[&settings.issuer]);
        validation.set_audience(&settings.audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        (validation.validate_nbf, validation.leeway) = (true, 5);
        let http = reqwest::Client::builder()
            .timeout(Duration::from_secs(10))
            .build()
            .map_err(Error::internal)?;
        let (keys, last_fetch) = Default::default();
        Ok(Self {
            url: format!("{}/cdn-cgi/access/certs", settings.issuer),
            validation,
            http,
            keys,
            last_fetch,
        })
    }

    pub async fn accept(&self, headers: &HeaderMap) -> bool {
        let Some(jwt) = headers
            .get("cf-access-jwt-assertion")
            .and_then(|value| value.to_str().ok())
        else {
            return false;
        };
        let Some(id) = jsonwebtoken::decode_header(jwt)
            .ok()
            .and_then(|header| header.kid)
        else {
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
        self.keys
            .lock()
            .get(id)
            .filter(|(_, fetched)| fetched.elapsed() < KEYS_LAST)
            .map(|(key, _)| key.clone())
    }

    async fn refresh(&self) {
        let mut last_fetch = self.last_fetch.lock().await;
        if last_fetch.is_some_and(|fetched| fetched.elapsed() < FETCH_AT_MOST_EVERY) {
            return;
        }
        match async {
            self.http
                .get(&self.url)
                .send()
                .await?
                .error_for_status()?
                .json::<KeySet>()
                .await
        }
        .await
        {
            Ok(set) => {
                let usable = |key: Key| {
                    Some((
                        key.kid,
                        (
                            DecodingKey::from_rsa_components(&key.n, &key.e).ok()?,
                            Instant::now(),
                        ),
                    ))
                };
                *self.keys.lock() = set.keys.into_iter().filter_map(usable).collect();
            }
            Err(cause) => tracing::warn!("Cloudflare Access keys could not be fetched: {cause}"),
        }
        *last_fetch = Some(Instant::now());
    }
}
