//! Fetches byte ranges the way YouTube expects them to be asked for.

use backon::{ExponentialBuilder, Retryable};
use futures::future::BoxFuture;
use reqwest::{Response, StatusCode, header};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::Instant;
use video_mcp_core::{Error, Result, error, fail};

/// An outage up to this long is waited out here. A longer one is a transient error.
const RETRY_FOR: Duration = Duration::from_secs(15);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(2))
    .without_max_times();
/// These fail a connection as an outage does, but only the operator can mend them.
const MISCONFIGURED: [&str; 3] = ["certificate", "authorization", "credentials"];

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

pub struct Fetched {
    /// As much of the range as exists.
    pub bytes: Vec<u8>,
    pub stream_size: u64,
}

impl Fetcher {
    pub fn new(http: reqwest::Client, locate: Locate) -> Self {
        Self {
            http,
            locate,
            location: Default::default(),
        }
    }

    pub async fn get(&self, range: Range<u64>) -> Result<Fetched> {
        let location = self.location(None).await?;
        if let Some(fetched) = self.request_with_retries(&location, &range).await? {
            return Ok(fetched);
        }
        // Addresses expire, so a refusal earns one new address.
        let renewed = self.location(Some(&location.url)).await?;
        match self.request_with_retries(&renewed, &range).await? {
            Some(fetched) => Ok(fetched),
            None => fail!(
                DownloadFailed,
                "YouTube refused the download (403). The operator should upgrade yt-dlp, or \
                 supply cookies."
            ),
        }
    }

    async fn location(&self, refused: Option<&str>) -> Result<Arc<Location>> {
        let mut known = self.location.lock().await;
        match &*known {
            Some(location) if Some(&*location.url) != refused => Ok(location.clone()),
            _ => {
                let found = (self.locate)(refused.map(str::to_owned)).await?;
                Ok(known.insert(Arc::new(found)).clone())
            }
        }
    }

    /// `None` if the address was refused.
    async fn request_with_retries(
        &self,
        location: &Location,
        range: &Range<u64>,
    ) -> Result<Option<Fetched>> {
        let advert = location.available_at.duration_since(SystemTime::now());
        tokio::time::sleep(advert.unwrap_or_default()).await;
        // Bounded by time and not by count, since one attempt can last until its timeout.
        let mut first_failure = None;
        let mut is_brief = || first_failure.get_or_insert_with(Instant::now).elapsed() < RETRY_FOR;
        (|| self.request(location, range))
            .retry(BACKOFF)
            .when(|cause| cause.is_transient() && is_brief())
            .notify(|cause, _| tracing::debug!("fetching again: {}", cause.with_causes()))
            .await
    }

    async fn request(&self, location: &Location, range: &Range<u64>) -> Result<Option<Fetched>> {
        let bytes = format!("bytes={}-{}", range.start, range.end - 1);
        let request = self
            .http
            .get(&location.url)
            .headers(location.headers.clone())
            .header(header::RANGE, bytes);
        let response = request.send().await.map_err(request_failed)?;
        match response.status() {
            StatusCode::PARTIAL_CONTENT => read_range(response, range).await.map(Some),
            StatusCode::FORBIDDEN => Ok(None),
            StatusCode::TOO_MANY_REQUESTS => Err(crate::youtube::rate_limited()),
            status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                Err(failed(status).transient())
            }
            status => fail!(
                DownloadFailed,
                "YouTube answered the download with {status}. Try again later."
            ),
        }
    }
}

async fn read_range(mut response: Response, range: &Range<u64>) -> Result<Fetched> {
    let stream_size = stream_size(&response).ok_or_else(|| failed("its size is unknown"))?;
    let length = range.end.min(stream_size).saturating_sub(range.start) as usize;
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() <= length
        && let Some(chunk) = response.chunk().await.map_err(request_failed)?
    {
        bytes.extend_from_slice(&chunk);
    }
    if bytes.len() < length {
        return Err(failed("a reply was cut short").transient());
    }
    if bytes.len() > length || length == 0 {
        return Err(failed("a reply had the wrong length"));
    }
    Ok(Fetched { bytes, stream_size })
}

fn stream_size(response: &Response) -> Option<u64> {
    let content_range = response.headers().get(header::CONTENT_RANGE)?;
    content_range
        .to_str()
        .ok()?
        .rsplit_once('/')?
        .1
        .parse()
        .ok()
}

fn failed(reason: impl std::fmt::Display) -> Error {
    error!(
        DownloadFailed,
        "The download from YouTube failed ({reason}). Try again."
    )
}

fn request_failed(cause: reqwest::Error) -> Error {
    // Causes are logged, and the address is signed.
    let cause = cause.without_url();
    let is_networks = !cause.is_builder() && !cause.is_redirect();
    let error = failed(&cause).caused_by(cause);
    let causes = error.with_causes().to_lowercase();
    if is_networks && !MISCONFIGURED.iter().any(|word| causes.contains(word)) {
        error.transient()
    } else {
        error
    }
}
