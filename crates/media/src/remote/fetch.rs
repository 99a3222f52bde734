//! Fetches byte ranges the way YouTube expects them to be asked for.

use futures::future::BoxFuture;
use reqwest::{StatusCode, header};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use video_mcp_core::{Error, Result, error, fail};

const ATTEMPTS: u32 = 4;

/// Where a stream is. The address is signed, so it is never logged or returned.
pub struct Location {
    pub url: String,
    pub headers: header::HeaderMap,
    /// YouTube refuses the stream until an advert would have ended.
    pub available_at: SystemTime,
}

/// Finds the stream. Its argument is the address that was just refused, if any.
pub type Locate = Box<dyn Fn(Option<String>) -> BoxFuture<'static, Result<Location>> + Send + Sync>;

pub struct Fetcher {
    http: reqwest::Client,
    locate: Locate,
    location: tokio::sync::Mutex<Option<Arc<Location>>>,
}

enum Failure {
    Refused,
    Passing(String),
    Final(Error),
}

impl Fetcher {
    pub fn new(http: reqwest::Client, locate: Locate) -> Self {
        Self {
            http,
            locate,
            location: Default::default(),
        }
    }

    /// The bytes of `range` that exist, and the size of the whole stream.
    pub async fn get(&self, range: Range<u64>) -> Result<(Vec<u8>, u64)> {
        let mut location = self.location(None).await?;
        let (mut attempt, mut renewed) = (1, false);
        loop {
            tokio::time::sleep(
                location
                    .available_at
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
            .await;
            match self.request(&location, &range).await {
                Ok(fetched) => return Ok(fetched),
                Err(Failure::Final(error)) => return Err(error),
                // Addresses expire.
                Err(Failure::Refused) if !renewed => {
                    location = self.location(Some(&location.url)).await?;
                    renewed = true;
                }
                Err(Failure::Refused) => fail!(
                    DownloadFailed,
                    "YouTube refused the download (403). The operator should upgrade yt-dlp, or supply cookies."
                ),
                Err(Failure::Passing(_)) if attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(125 << attempt)).await;
                    attempt += 1;
                }
                Err(Failure::Passing(cause)) => {
                    fail!(
                        DownloadFailed,
                        "The download from YouTube failed ({cause}). Try again."
                    )
                }
            }
        }
    }

    async fn location(&self, refused: Option<&str>) -> Result<Arc<Location>> {
        let mut known = self.location.lock().await;
        if let Some(location) = known
            .as_ref()
            .filter(|location| Some(&*location.url) != refused)
        {
            return Ok(location.clone());
        }
        Ok(known
            .insert(Arc::new((self.locate)(refused.map(str::to_owned)).await?))
            .clone())
    }

    async fn request(
        &self,
        location: &Location,
        range: &Range<u64>,
    ) -> Result<(Vec<u8>, u64), Failure> {
        let passing = |cause: reqwest::Error| Failure::Passing(cause.without_url().to_string());
        let request = self
            .http
            .get(&location.url)
            .headers(location.headers.clone());
        let request = request.header(
            header::RANGE,
            format!("bytes={}-{}", range.start, range.end - 1),
        );
        let mut response = request.send().await.map_err(passing)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => {}
            StatusCode::FORBIDDEN => return Err(Failure::Refused),
            StatusCode::TOO_MANY_REQUESTS => {
                return Err(Failure::Final(crate::youtube::rate_limited()));
            }
            status if status.is_server_error() => return Err(Failure::Passing(status.to_string())),
            status => {
                return Err(Failure::Final(error!(
                    DownloadFailed,
                    "YouTube answered the download with {status}. Try again later."
                )));
            }
        }
        let content_range = response
            .headers()
            .get(header::CONTENT_RANGE)
            .and_then(|value| value.to_str().ok());
        let size = content_range.and_then(|value| value.rsplit_once('/')?.1.parse::<u64>().ok());
        let size = size.ok_or_else(|| Failure::Passing("its size is unknown".to_owned()))?;
        let length = range.end.min(size).saturating_sub(range.start) as usize;
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() <= length
            && let Some(chunk) = response.chunk().await.map_err(passing)?
        {
            bytes.extend_from_slice(&chunk);
        }
        if bytes.len() != length || length == 0 {
            return Err(Failure::Passing("a reply had the wrong length".to_owned()));
        }
        Ok((bytes, size))
    }
}
